"""The first pass: validates the rows, finds their ranges, and draws a sample."""

from collections.abc import Callable, Iterable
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
# 64 MB, and about as many rows as a second of training can see a few times.
_PLENTY_CELLS, _PLENTY_ROWS = 2**23, 2**19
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
    positions: Array | None = None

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
    has_gaps: bool = False
    plenty: Rows | None = None
    """If asked for, many more rows than the sample: drawn evenly, in random order, weights as shares."""

    def limited(self, count: int) -> "Survey":
        """With a sample of at most so many rows."""
        rows, priorities = self.sample.rows.take(slice(count)), self.sample.priorities[: count + 1]
        return replace(self, sample=Sample(rows, priorities))

    def encoded(self, encode: Callable[[Rows], Array], as_new: Callable[[Array], Array]) -> "Survey":
        """With other columns. Their ranges are those of the sample, and of the old columns' extremes."""
        rows = replace(self.sample.rows, x=encode(replace(self.sample.rows, positions=self.sample.positions)))
        ranges = np.hstack([native.ranges(np.vstack([rows.x, as_new(self.x_ranges)])), self.ranges[:, -2:]])
        plenty = self.plenty and self.plenty.take(slice(_PLENTY_CELLS // rows.x.shape[1]))
        plenty = plenty and replace(plenty, x=encode(plenty))
        return Survey(self.count, self.omitted, ranges, replace(self.sample, rows=rows), plenty=plenty)

    def narrowed(self, columns: Array) -> "Survey":
        rows = replace(self.sample.rows, x=self.sample.rows.x[:, columns])
        plenty = self.plenty and replace(self.plenty, x=self.plenty.x[:, columns])
        ranges = np.hstack([self.x_ranges[:, columns], self.ranges[:, -2:]])
        return replace(self, ranges=ranges, sample=replace(self.sample, rows=rows), plenty=plenty)

    def retargeted(self, targets: Callable[[Rows], Array]) -> "Survey":
        """With other targets, whose range is that of the sample."""
        rows = replace(self.sample.rows, y=targets(self.sample.rows))
        ranges = np.hstack([self.x_ranges, native.ranges(rows.y), self.ranges[:, -1:]])
        plenty = self.plenty and replace(self.plenty, y=targets(self.plenty))
        return replace(self, ranges=ranges, sample=replace(self.sample, rows=rows), plenty=plenty)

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
    has_gaps: bool
    plenty: list[Rows]


def _draws(block: Rows, seed: int) -> Array:
    return ((native.hashes(block.positions, seed) >> np.uint64(11)).view(np.int64) + 1) * 2.0**-53


def _priorities(block: Rows, seed: int) -> Array:
    return _draws(block, seed) / block.weights if block.is_weighted else _draws(block, seed)


def _lowest(priorities: Array, size: int) -> Array | slice:
    if len(priorities) <= size:
        return slice(None)
    return np.flatnonzero(priorities <= np.partition(priorities, size - 1)[size - 1])


def _summarize(blocks: Iterable[Rows], size: int, seed: int, plenty_share: float = 0.0) -> _Partial:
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
        if has_gaps := bool(np.isnan(ranges).any()):
            ranges[:, :-2] = np.fmin.reduce(block.x), np.fmax.reduce(block.x)
        plenty = [block.take(_draws(block, seed) <= plenty_share)] if plenty_share else []
        kept = block.take(chosen), priorities[chosen]
        parts.append(_Partial(len(block), block.omitted, ranges, *kept, has_gaps, plenty))
    return _merge(size, *parts)


def _merge(size: int, *parts: _Partial) -> _Partial:
    priorities = np.concatenate([part.priorities for part in parts])
    chosen = _lowest(priorities, size)
    low = reduce(np.fmin, [part.ranges[0] for part in parts])
    high = reduce(np.fmax, [part.ranges[1] for part in parts])
    return _Partial(
        sum(part.kept for part in parts),
        sum(part.omitted for part in parts),
        np.array([low, high]),
        Rows.join([part.block for part in parts]).take(chosen),
        priorities[chosen],
        any(part.has_gaps for part in parts),
        [rows for part in parts for rows in part.plenty],
    )


def _matters(weights: Array) -> Array:
    """False for rows that a tiny weight was meant to switch off.

    Weights that merely span decades have no gap.
    """
    logs = np.sort(np.log(weights))[: len(weights) - int(_LEAST_HEAVY_SHARE * len(weights))]
    gaps = np.flatnonzero(np.diff(logs) > np.log(_SWITCHING_RATIO))
    return np.log(weights) > (logs[gaps[-1]] if len(gaps) else -np.inf)


def survey(
    table: Table, sample_rows: int, seed: int, allows_gaps: bool = False, with_plenty: bool = False
) -> Survey:
    size, most = sample_rows + 1, min(_PLENTY_ROWS, _PLENTY_CELLS // len(table.schema.names))
    share = most / len(table) if with_plenty and min(most, len(table)) > size else 0.0
    count, omitted, ranges, block, priorities, has_gaps, parts = table.reduce(
        "survey", _summarize, partial(_merge, size), size, seed, share
    )
    if count == 0:
        cause = "lacks a target or has non-finite values" if omitted else "has a sample_weight of zero"
        raise NoRowsError(f"{table.reader.target_title} has no rows left to fit: every row {cause}.")
    if has_gaps and not allows_gaps:
        raise GapsError
    low, high = ranges[:, -2]
    if max(-low, high) > _LARGEST_TARGET or 0 < high - low < 1 / _LARGEST_TARGET:
        raise ValueError(
            f"{table.reader.target_title} runs from {low:g} to {high:g}, "
            "so its squares do not fit in float64. Rescale it."
        )
    if count < size:
        # Drawn again by rank, so that rows which were left out leave no trace at all.
        block = block.take(np.argsort(block.positions))
        priorities = _priorities(replace(block, positions=np.arange(count)), seed)
    order = np.argsort(priorities)
    order = order[_matters(block.weights[order])] if block.is_weighted else order
    max_weight = ranges[1, -1]
    rows = Rows(block.x, block.y, block.weights / max_weight, groups=block.groups).take(order[:sample_rows])
    sample = Sample(
        rows, np.append(priorities[order] * max_weight, np.inf)[:size], block.positions[order[:sample_rows]]
    )
    if count < size or not parts:
        return Survey(count, omitted, ranges, sample, has_gaps)
    plenty = Rows.join(parts)
    plenty = plenty.take(np.argsort(_draws(plenty, seed)))
    return Survey(
        count, omitted, ranges, sample, has_gaps, replace(plenty, weights=plenty.weights / max_weight)
    )


def subsample(table: Table, size: int, seed: int) -> tuple[Table, int]:
    """An in-memory table of at most `size` rows, whose weights stand for the rest and keep the data's mean.

    Also the number of rows that were omitted from the whole.
    """
    count, omitted, ranges, block, priorities, has_gaps, _ = table.reduce(
        "sample", _summarize, partial(_merge, size + 1), size + 1, seed
    )
    if has_gaps:
        raise GapsError
    order = np.argsort(priorities)
    block = block.take(order[:size])
    if block.is_weighted and count > size:
        block = replace(block, weights=np.maximum(block.weights, 1 / priorities[order[size]]) * size / count)
    return Table.of_rows(table.schema, block.take(np.argsort(block.positions))), omitted


def varies(ranges: Array) -> Array:
    """For each column, whether its extremes differ by more than 0.3 and 0.1 + 0.2 do."""
    return np.abs(ranges[1] / 2 - ranges[0] / 2) > _ROUNDING * np.abs(ranges).max(axis=0)
