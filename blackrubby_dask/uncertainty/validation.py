"""Splits the rows, fits on one part, and scores on another. Copies of a row stay together."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from .. import native
from ..data import Rows, Table, keys_of, survey
from ..learners.learner import Fit
from ..native import Array
from ..statistics import scores
from ..statistics.calibration import USUAL_ALPHA

COLUMNS = ("r2", "rmse", "mae", "coverage")
# They place a fold's edge within a third of a percent of the rows.
_SAMPLE_ROWS, _SAMPLE_CELLS = 2**15, 2**23


@dataclass(frozen=True)
class Split:
    """Gives each row a number, and cuts these into parts of about the wanted shares."""

    kind: str
    """`rows`, `groups` or `order`."""
    seed: int
    edges: Array

    @classmethod
    def of(cls, table: Table, shares: Array, seed: int) -> "Split":
        """`shares` are cumulative, and lack the last part's."""
        kind = next((role for role in ("order", "groups") if role in table.inputs), "rows")
        split = cls(kind, seed, np.zeros(0))
        size = min(_SAMPLE_ROWS, _SAMPLE_CELLS // len(table.schema.names))
        numbers = survey(table.retargeted(split._numbers), size, seed, allows_gaps=True).sample.rows.y
        distinct, counts = np.unique(numbers, return_counts=True)
        if len(distinct) <= len(shares):
            what = {"rows": "distinct rows", "groups": "groups", "order": "distinct values of order"}[kind]
            raise ValueError(f"There are {len(distinct)} {what}, but the split needs {len(shares) + 1}.")
        ends = np.abs(counts.cumsum()[:, None] - shares * len(numbers)).argmin(axis=0)
        # Every part gets at least one value.
        steps = np.arange(len(shares))
        ends = steps + np.minimum(
            np.maximum.accumulate(np.maximum(ends - steps, 0)), len(distinct) - len(shares) - 1
        )
        return replace(split, edges=distinct[ends])

    def _numbers(self, block: Rows) -> Array:
        if self.kind == "order":
            assert block.order is not None
            return block.order
        keys = keys_of(
            block if self.kind == "groups" else replace(block, x=np.column_stack([block.x, block.y]))
        )
        return native.hashes(keys, self.seed) / 2.0**64

    def keeping(self, parts: Iterable[int]) -> Callable[[Rows], Array]:
        return partial(self._is_among, list(parts))

    def _is_among(self, parts: list[int], block: Rows) -> Array:
        return np.isin(self.edges.searchsorted(self._numbers(block)), parts)


class _Sums(NamedTuple):
    scores: scores.Scores
    absolute_error: float
    covered: float
    rows: int


def assess(table: Table, fit: Fit[Any]) -> dict[str, float]:
    """`COLUMNS`, all weighted, and the number of `rows`."""
    total = table.reduce("score", _sums, _merge, fit)
    if total.rows == 0:
        raise ValueError("No rows are left to score: all are non-finite or have a sample_weight of zero.")
    weight = total.scores.weight
    values = (
        total.scores.r2 if total.rows > 1 else np.nan,
        total.scores.squared_error**0.5,
        total.absolute_error / weight,
        total.covered / weight,
    )
    return dict(zip(COLUMNS, map(float, values), strict=True)) | {"rows": total.rows}


def _sums(blocks: Iterable[Rows], fit: Fit[Any]) -> _Sums:
    total = _Sums(scores.Scores(), 0.0, 0.0, 0)
    for block in filter(len, blocks):
        prediction, bounds = fit.with_bounds(USUAL_ALPHA, block.x)
        own = scores.of_rows(replace(block, x=prediction), np.asarray)
        is_covered = (bounds[:, 0] <= block.y) & (block.y <= bounds[:, 1])
        absolute_error = float(block.weights @ np.abs(block.y - prediction))
        total = _merge(total, _Sums(own, absolute_error, float(block.weights @ is_covered), len(block)))
    return total


def _merge(a: _Sums, b: _Sums) -> _Sums:
    return _Sums(
        scores.merge(a.scores, b.scores),
        a.absolute_error + b.absolute_error,
        a.covered + b.covered,
        a.rows + b.rows,
    )
