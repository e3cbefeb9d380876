"""Each label's shrunken effect on the target, in at most one pass. No row sees its own target in it."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from ... import native
from ...data import Rows, Survey, Table
from ...data.encoder import IDENTITY, Effects, Encoder
from ...native import Array
from .baseline import fit_baseline

EFFECTS = 2
"""On the target, and on what the other columns leave of it."""

_FOLDS = 5
# Of the size of y: less is rounding.
_LEAST_SPREAD = 1e-12
# One row hardly moves the effect of a label with so many, and folds would only blur it. A group may, though.
_AMPLE_ROWS = 100
# A column keeps the labels of its sample, and at most so many with the lowest codes: at most 340 MB of sums.
_MOST_LABELS = 2**21
# Their sums stay in the cache.
_MERGED_AT_ONCE = 4096
# Weights and standardised targets are rounded to whole numbers of these, so that sums are exact in any order.
_WEIGHT_STEPS, _TARGET_STEPS = 2.0**10, 2.0**10
# Where one value of y holds a larger share of the rows, equal rows are no copies.
_COMMON_SHARE = 0.02


class _Sums(NamedTuple):
    """Only for the folds that a label occurs in, which for a rare one are few."""

    cells: Array
    """Sorted: the label's code times `_FOLDS`, plus the fold."""
    totals: Array
    """The weight, and the weighted sum of each target."""

    def labels(self) -> tuple[Array, Array]:
        """The distinct codes, and each cell's place among them."""
        codes = self.cells // _FOLDS
        is_first = np.diff(codes, prepend=-1) > 0
        return codes[is_first].astype(np.float64), is_first.cumsum() - 1

    def by_label(self) -> tuple[Array, Array]:
        """The distinct codes, and the totals for each of them and each fold."""
        codes, places = self.labels()
        totals = np.zeros((len(codes), _FOLDS, self.totals.shape[1]))
        totals[places, self.cells % _FOLDS] = self.totals
        return codes, totals


@dataclass(frozen=True)
class _Tally:
    """What the pass needs."""

    columns: Sequence[int]
    frequent: Sequence[Array]
    baseline: Callable[[Array], Array]
    centre: float
    spreads: Array
    max_weight: float
    folds_by_content: bool

    def folds(self, block: Rows) -> Array:
        """A group shares a fold, and so do a row's copies."""
        keys = block.groups
        if keys is None:
            keys = (block.y + 0.0).view(np.uint64) if self.folds_by_content else block.positions
        return (native.hashes(keys, 1) % np.uint64(_FOLDS)).astype(np.intp)

    def targets(self, rows: Rows) -> Array:
        return np.array([rows.y - self.centre, rows.y - self.baseline(rows.x)]) / self.spreads[:, None]


@dataclass(frozen=True)
class _Training:
    """Encodes a training row with the effects of the other folds."""

    encoder: Encoder
    tally: _Tally
    held_out: Sequence[Array]

    def __call__(self, block: Rows) -> Array:
        folds = self.tally.folds(block)
        looked_up = [
            values.reshape(-1, EFFECTS).take(each.places(block.x[:, each.column]) * _FOLDS + folds, axis=0)
            for each, values in zip(self.encoder.effects, self.held_out, strict=True)
        ]
        return self.encoder(block.x, looked_up)


def with_effects(table: Table, overview: Survey, encoder: Encoder) -> tuple[Encoder, Callable[[Rows], Array]]:
    """The finished encoder, and the one for the training rows."""
    columns = sorted({feature.column for feature in encoder.features if feature.kind == "effect"})
    if not columns:
        return encoder, encoder.of_rows
    rows = overview.sample.whole()
    baseline = fit_baseline(
        replace(encoder, features=tuple(f for f in encoder.features if f.kind not in ("effect", IDENTITY))),
        rows,
    )
    centre = np.average(rows.y, weights=rows.weights)
    is_spread = np.unique(rows.y, return_counts=True)[1].max() <= max(_COMMON_SHARE * len(rows), 2)
    frequent = [np.unique(rows.x[:, column]) for column in columns]
    tally = _Tally(
        columns, frequent, baseline, centre, np.ones(EFFECTS), overview.max_weight, bool(is_spread)
    )
    tally = replace(
        tally,
        spreads=np.maximum(
            tally.targets(rows).std(axis=1), _LEAST_SPREAD * np.abs(overview.y_range).max() or 1
        ),
    )
    if at_hand := _enough_rows(overview, columns):
        sums = _add_up([at_hand.weighted(at_hand.weights * overview.max_weight)], tally)
    else:
        sums = table.reduce("effects", _add_up, partial(_merge_each, tally), tally)
    unit = _WEIGHT_STEPS * overview.mean_weight
    ample_rows = np.inf if rows.groups is not None else _AMPLE_ROWS
    effects, held_out = [], []
    for column in columns:
        codes, totals = sums.pop(0).by_label()
        whole, by_fold = _shrunken(totals, unit, ample_rows)
        effects.append(Effects(column, codes, whole))
        held_out.append(by_fold)
    encoder = replace(encoder, effects=tuple(effects))
    return encoder, _Training(encoder, tally, held_out)


def _enough_rows(overview: Survey, columns: list[int]) -> Rows | None:
    """The survey's rows spare a pass if they are all, or hold each of their labels amply."""
    rows = overview.plenty or replace(overview.sample.rows, positions=overview.sample.positions)
    if len(rows) == overview.count:
        return rows
    return rows if all(pd.Series(rows.x[:, k]).value_counts().min() >= _AMPLE_ROWS for k in columns) else None


def _add_up(blocks: Iterable[Rows], tally: _Tally) -> list[_Sums]:
    codes, folds, parts = [], [], []
    for block in blocks:
        weights = np.ceil(block.weights / tally.max_weight * _WEIGHT_STEPS)
        parts.append(np.vstack([weights, weights * np.round(tally.targets(block) * _TARGET_STEPS)]))
        codes.append(block.x[:, tally.columns])
        folds.append(tally.folds(block))
    values, fold, sums = np.hstack(parts), np.concatenate(folds), []
    for column in np.vstack(codes).T:
        places, cells = pd.factorize(column.astype(np.int64) * _FOLDS + fold, sort=True)
        sums.append(_Sums(cells, np.column_stack([np.bincount(places, each) for each in values])))
    return sums


def _merge_each(tally: _Tally, first: list[_Sums], second: list[_Sums]) -> list[_Sums]:
    return list(map(_merge, first, second, tally.frequent))


def _merge(a: _Sums, b: _Sums, frequent: Array) -> _Sums:
    # A stable sort merges two sorted runs in one sweep.
    cells = np.append(a.cells, b.cells)
    cells.sort(kind="stable")
    cells = cells[np.append(True, cells[1:] > cells[:-1])[: len(cells)]]
    merged = _Sums(cells, np.zeros((len(cells), a.totals.shape[1])))
    for each in (a, b):
        for start in range(0, len(each.cells), _MERGED_AT_ONCE):
            part = slice(start, start + _MERGED_AT_ONCE)
            places = cells.searchsorted(each.cells[part])
            merged.totals[places] = merged.totals.take(places, axis=0) + each.totals[part]
    if len(cells) <= _MOST_LABELS:
        return merged
    codes, places = merged.labels()
    kept = ((np.arange(len(codes)) < _MOST_LABELS) | np.isin(codes, frequent))[places]
    return merged if kept.all() else _Sums(cells[kept], merged.totals[kept])


def _shrunken(totals: Array, unit: float, ample_rows: float) -> tuple[Array, Array]:
    """The effects from all the folds, and without each. A last row of zeros serves unknown labels."""
    whole = totals.sum(axis=1)
    counts, sums = whole[:, :1] / unit, whole[:, 1:] / (unit * _TARGET_STEPS)
    means, rows = sums.sum(axis=0) / counts.sum(), counts.sum()
    # One-way analysis of variance, for targets of variance 1.
    between = ((sums - counts * means) ** 2 / counts).sum(axis=0)
    within = np.clip((rows - between) / max(rows - len(counts), 1), 0.01, 1)
    variances = (between - (len(counts) - 1) * within) / max(rows - (counts**2).sum() / rows, 1)
    priors = within / np.maximum(variances, 1e-4)

    def effects(part: Array) -> Array:
        weights = part[:, :1] / unit
        sums = part[:, 1:] / (unit * _TARGET_STEPS)
        values = (sums - weights * sums.sum(axis=0) / max(weights.sum(), 1e-9)) / (weights + priors)
        return np.vstack([values, np.zeros(EFFECTS)]).astype(np.float32)

    final = effects(whole)
    # Without a fold that holds most of the rows, as one large group does, effects would be another feature.
    is_major = totals[..., 0].sum(axis=0) > whole[:, 0].sum() / 2
    held_out = np.stack(
        [final if is_major[k] else effects(whole - totals[:, k]) for k in range(_FOLDS)], axis=1
    )
    is_ample = np.flatnonzero(counts >= ample_rows)
    held_out[is_ample] = final[is_ample, None]
    return final, held_out
