"""The first pass: validates the rows, finds their ranges, and draws a sample."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import NamedTuple

import numpy as np

from .. import native
from ..native import Array
from .rows import Rows
from .table import Table

# The squares of y, summed over any number of rows, stay within float64.
_LARGEST_TARGET = 1e140
_ROUNDING = 8 * np.finfo(float).eps
# Rows below such a gap in the weights stay out of the sample, unless those above it are a few anchors.
_SWITCHING_RATIO, _LEAST_HEAVY_SHARE = 1e4, 0.2


class NoRowsError(ValueError):
    """Every row was left out."""


class GapsError(ValueError):
    """The inputs have missing values, and must be encoded first."""


@dataclass(frozen=True)
class Sample:
    """A priority sample: rows in order of a uniform draw divided by their weight.

    Every prefix is itself a sample, in which heavy rows are all but sure to appear.
    """

    rows: Rows
    """With their own weights, as shares of the largest in the data."""
    priorities: Array
    """One more than there are rows: the last belongs to the first row that was left out."""

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def total_weight(self) -> float:
        """An unbiased estimate for all the data."""
        return float(np.maximum(self.rows.weights, 1 / self.priorities[-1]).sum())

    def head(self, count: int) -> Rows:
        """The first rows, with weights of mean 1 that make them stand for all the data."""
        rows = self.rows.take(slice(count))
        weights = np.maximum(rows.weights, 1 / self.priorities[len(rows)])
        # Rounding hides the last bits, which depend on the unit of the weights.
        weights = np.maximum(weights / weights.max(), 1e-30).astype(np.float32).astype(np.float64)
        return rows.weighted(weights / weights.mean())

    def weight_rule(self, count: int) -> tuple[float, float]:
        """`head(count)` raises each weight to the first of these, and divides it by the second."""
        least = 1 / self.priorities[min(count, len(self))]
        return least, float(np.maximum(self.rows.weights[:count], least).mean())

    def led_by(self, rows: Rows) -> "Sample":
        """With these rows first, as ordinary members."""
        ordinary = Rows(rows.x, rows.y, np.full(len(rows), np.median(self.rows.weights)), groups=rows.groups)
        return Sample(Rows.join([ordinary, self.rows]), np.pad(self.priorities, (len(rows), 0), "edge"))

    def whole(self) -> Rows:
        """Every row, weighted as by `head`."""
        return self.head(len(self))


@dataclass(frozen=True)
class Survey:
    """Only what no chunking can change: counts, extremes, and rows chosen by their position."""

    count: int
    omitted: int
    ranges: Array
    """The minima and maxima of the columns of X, then y, then the weights: shape (2, columns + 2)."""
    sample: Sample

    @property
    def x_ranges(self) -> Array:
        return self.ranges[:, :-2]

    @property
    def is_whole(self) -> bool:
        """Whether the sample holds every row that matters."""
        return bool(np.isinf(self.sample.priorities[-1]))

    def share_of(self, rows: Rows) -> float:
        """How much of the data these rows of the sample are."""
        return len(rows) / (len(self.sample) if self.is_whole else self.count)

    @property
    def y_range(self) -> Array:
        return self.ranges[:, -2:-1]

    @property
    def max_weight(self) -> float:
        return float(self.ranges[1, -1])

    @property
    def mean_weight(self) -> float:
        """As a share of the largest. It is estimated from the sample, so that chunks cannot change it."""
        return min(self.sample.total_weight / self.count, 1.0) if self.is_weighted else 1.0

    @property
    def is_weighted(self) -> bool:
        return bool(self.ranges[0, -1] < self.ranges[1, -1])


class _Partial(NamedTuple):
    kept: int
    omitted: int
    ranges: Array
    block: Rows
    priorities: Array


def _priorities(block: Rows, seed: int) -> Array:
    uniform = ((native.hashes(block.positions, seed) >> np.uint64(11)).view(np.int64) + 1) * 2.0**-53
    return uniform / block.weights if block.is_weighted else uniform


def _lowest(priorities: Array, size: int) -> Array | slice:
    if len(priorities) <= size:
        return slice(None)
    return np.flatnonzero(priorities <= np.partition(priorities, size - 1)[size - 1])


def _summarize(blocks: Iterable[Rows], size: int, seed: int) -> _Partial:
    parts = []
    cutoff = np.inf
    for block in blocks:
        priorities = _priorities(block, seed)
        hopeful = np.flatnonzero(priorities <= cutoff)
        chosen = hopeful[_lowest(priorities[hopeful], size)]
        if len(chosen) >= size:
            cutoff = priorities[chosen].max()
        weights = block.weights if block.is_weighted else block.weights[:1]
        ranges = np.hstack([native.ranges(values) for values in (block.x, block.y, weights)])
        parts.append(_Partial(len(block), block.omitted, ranges, block.take(chosen), priorities[chosen]))
    return _merge(size, *parts)


def _merge(size: int, *parts: _Partial) -> _Partial:
    priorities = np.concatenate([part.priorities for part in parts])
    chosen = _lowest(priorities, size)
    low = reduce(np.minimum, [part.ranges[0] for part in parts])
    high = reduce(np.maximum, [part.ranges[1] for part in parts])
    return _Partial(
        sum(part.kept for part in parts),
        sum(part.omitted for part in parts),
        np.array([low, high]),
        Rows.join([part.block for part in parts]).take(chosen),
        priorities[chosen],
    )


def _matters(weights: Array) -> Array:
    """False for rows that a tiny weight was meant to switch off.

    Weights that merely span decades have no gap.
    """
    logs = np.sort(np.log(weights))[: len(weights) - int(_LEAST_HEAVY_SHARE * len(weights))]
    gaps = np.flatnonzero(np.diff(logs) > np.log(_SWITCHING_RATIO))
    return np.log(weights) > (logs[gaps[-1]] if len(gaps) else -np.inf)


def survey(table: Table, sample_rows: int, seed: int, allows_gaps: bool = False) -> Survey:
    size = sample_rows + 1
    count, omitted, ranges, block, priorities = table.reduce(
        "survey", _summarize, partial(_merge, size), size, seed
    )
    if count == 0:
        cause = "lacks a target or has non-finite values" if omitted else "has a sample_weight of zero"
        raise NoRowsError(f"No rows are left to fit: every row {cause}.")
    if not (allows_gaps or np.isfinite(ranges).all()):
        raise GapsError
    low, high = ranges[:, -2]
    if max(-low, high) > _LARGEST_TARGET or 0 < high - low < 1 / _LARGEST_TARGET:
        raise ValueError(
            f"y runs from {low:g} to {high:g}, so its squares do not fit in float64. Rescale it."
        )
    if count < size:
        # Drawn again by rank, so that rows which were left out leave no trace at all.
        block = block.take(np.argsort(block.positions))
        block = replace(block, positions=np.arange(count))
        priorities = _priorities(block, seed)
    order = np.argsort(priorities)
    order = order[_matters(block.weights[order])] if block.is_weighted else order
    max_weight = ranges[1, -1]
    rows = Rows(block.x, block.y, block.weights / max_weight, groups=block.groups).take(order[:sample_rows])
    sample = Sample(rows, np.append(priorities[order] * max_weight, np.inf)[:size])
    return Survey(count, omitted, ranges, sample)


def subsample(table: Table, size: int, seed: int) -> tuple[Table, int]:
    """An in-memory table of at most `size` rows, whose weights stand for the rest and keep the data's mean.

    Also the number of rows that were omitted from the whole.
    """
    count, omitted, ranges, block, priorities = table.reduce(
        "sample", _summarize, partial(_merge, size + 1), size + 1, seed
    )
    if count and not np.isfinite(ranges).all():
        raise GapsError
    order = np.argsort(priorities)
    block = block.take(order[:size])
    if block.is_weighted and count > size:
        block = replace(block, weights=np.maximum(block.weights, 1 / priorities[order[size]]) * size / count)
    return Table.of_rows(table.schema, block.take(np.argsort(block.positions))), omitted


def varies(ranges: Array) -> Array:
    """For each column, whether its extremes differ by more than 0.3 and 0.1 + 0.2 do."""
    return np.abs(ranges[1] / 2 - ranges[0] / 2) > _ROUNDING * np.abs(ranges).max(axis=0)
