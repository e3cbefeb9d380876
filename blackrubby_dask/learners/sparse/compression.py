"""Stands a small matrix in for all the rows.

If [library | y] = QR, every least-squares problem on the library's columns has the same solution and the
same residual sum on the columns of R. R comes from one pass: a sample's R factor whitens the columns,
which makes their Gram matrix well conditioned, and Gram matrices add up over blocks and buckets.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import scipy.linalg

from ... import native
from ...data import Buckets, Rows, Table
from ...native import Array, Programs
from ...statistics.dependence import design_effect
from .basis import Basis, pack
from .hazards import hazards_of

# Keeps the whitening bounded where the sample's columns are dependent.
_RIDGE = 1e-7
# The squares of a larger value could overflow a sum.
_LARGEST = 1e140
# Rows for each column, and at least so many, make the whitened columns nearly orthogonal.
ROWS_PER_COLUMN, _FEWEST_ROWS = 3, 192
# A made-up row at an extreme only has to bound its column, not to shape it.
_EXTREME_FACTOR = 0.01
# A spike this many times a column's norm costs the Gram matrix half its digits. Lesser ones go with it.
_DROWNING_SPIKE, _NOTABLE_SPIKE = 3e3, 30


class Compressed(NamedTuple):
    """Squared norms are weighted means over the rows, so the constant's column has norm 1."""

    library: Sequence[Basis]
    log_rivals: Array
    columns: Array
    target: Array
    rows: float
    """How many equally weighted rows the data is worth."""
    rounding: float = 1e-27
    """The share of the target's mean square that is rounding error."""

    @property
    def plain(self) -> int:
        """How many leading basis functions are the constant and bare inputs."""
        return next((k for k, basis in enumerate(self.library) if len(basis.program) > 1), 0)

    def centred(self, column: Array) -> Array:
        return column - self.columns[:, 0] * (self.columns[:, 0] @ column)

    @property
    def floor(self) -> float:
        """The mean squared error that rounding alone explains."""
        return self.rounding * float(self.target @ self.target) + 1e-300


class _Whitening(NamedTuple):
    programs: Programs
    """In pivot order, which grades the triangle and so makes its inverse safe to multiply by."""
    forward: Array
    backward: Array
    """From whitened columns to the library's, in its own order, and y."""
    order: Array
    norms: Array


@dataclass(frozen=True)
class Statistics:
    library: Sequence[Basis]
    log_rivals: Array
    backward: Array
    grams: Array
    weights: Array
    """For each bucket, the sums of the weights and of their squares."""
    design_effect: float = 1.0

    def compress(self, counts: Array) -> Compressed:
        """For the rows that take each bucket `counts` times."""
        weight, squared_weight = self.weights @ counts
        if not weight > 0:
            raise ValueError("No rows are left to fit.")
        gram = (counts @ self.grams.reshape(len(counts), -1)).reshape(self.grams.shape[1:]) / weight
        gram.flat[:: len(gram) + 1] = gram.diagonal() * (1 + 1e-14 * len(gram)) + 1e-300
        factor = np.linalg.cholesky(gram).T @ self.backward
        return Compressed(
            self.library,
            self.log_rivals,
            np.asfortranarray(factor[:, :-1]),
            factor[:, -1].copy(),
            weight**2 / squared_weight / self.design_effect,
        )


def usable(values: Array) -> Array:
    return np.abs(native.ranges(values)).max(axis=0) < _LARGEST


def _whitening(library: Sequence[Basis], sample: Rows, ranges: Array, spikes: Array) -> _Whitening:
    """`spikes` are parts of the columns' norms that lie in rows outside the sample."""
    x, y, weights = sample.take(slice(max(_FEWEST_ROWS, ROWS_PER_COLUMN * len(library)))).arrays
    factors = np.sqrt(weights / weights.sum())
    count, width = len(y), len(library)
    # Rows at each column's extremes, which a sample of heavy-tailed data would miss by far.
    used = (
        np.arange(x.shape[1])
        if x.shape[1] < width
        else np.unique([t.column for b in library for t in b.program])
    )
    extremes = np.tile(x[0], (2, len(used), 1))
    extremes[:, np.arange(len(used)), used] = ranges[:, used]
    x, factors = np.vstack([x, *extremes]), np.append(factors, np.full(2 * len(used), _EXTREME_FACTOR))
    values = pack(library).evaluate(x)
    values[~(np.abs(values) < _LARGEST)] = 0
    values *= factors[:, None]
    norms = np.sqrt(np.einsum("ij,ij->j", values, values) + spikes**2)
    norms[norms == 0] = 1
    stacked = np.vstack([values / norms, np.diag(_RIDGE + spikes / norms)])
    triangle, order = scipy.linalg.qr(stacked, mode="r", pivoting=True, check_finite=False)
    triangle = triangle[:width] * norms[order]
    inverse = np.triu(np.linalg.inv(triangle))

    # y is whitened to its residual, so that an exact fit shows as one. The made-up rows have no y.
    whitened, target = values[:count, order] @ inverse, y * factors[:count]
    loadings = np.linalg.solve(whitened.T @ whitened + 1e-9 * np.eye(width), whitened.T @ target)
    size = np.abs(target).max() or 1.0
    forward, backward = np.zeros((2, width + 1, width + 1))
    forward[:-1, :-1], forward[:-1, -1], forward[-1, -1] = inverse, -inverse @ loadings / size, 1 / size
    backward[:-1, order], backward[:-1, -1], backward[-1, -1] = triangle, loadings, size
    return _Whitening(pack(library[k] for k in order), forward, backward, order, norms)


Sums = tuple[Array, Array, Array]


def _accumulate(
    blocks: Iterable[Rows], whitening: _Whitening, buckets: Buckets | None, max_weight: float
) -> Sums:
    width, count = len(whitening.forward), buckets.count if buckets else 1
    grams, weights, peaks = np.zeros((count, width, width)), np.zeros((2, count)), np.zeros(width)
    for block in blocks:
        labels: Any = buckets.of(block) if buckets else None
        shares = block.shares(max_weight)
        native.library_grams(
            grams, peaks, whitening.programs, whitening.forward, (block.x, block.y, shares), labels
        )
        for total, values in zip(weights, (shares, None if shares is None else shares**2), strict=True):
            if buckets:
                total += np.bincount(labels, values, count)
            else:
                total += len(block) if values is None else values.sum()
    return grams, weights, peaks


def _merge(a: Sums, b: Sums) -> Sums:
    return a[0] + b[0], a[1] + b[1], np.maximum(a[2], b[2])


def _statistics(
    library: Sequence[Basis], sample: Rows, ranges: Array, accumulate: Callable[[_Whitening], Sums]
) -> Statistics:
    # A function of one input that fails at an end of its range, as exp(x) often does, is spared the pass.
    is_usable = usable(pack(library).evaluate(ranges))
    library = [
        basis
        for basis, works in zip(library, is_usable, strict=True)
        if works or sum(token.op == "variable" for token in basis.program) > 1
    ]
    whitening = _whitening(library, sample, ranges, np.zeros(len(library)))
    grams, weights, peaks = accumulate(whitening)
    peaks = peaks[np.argsort(whitening.order)]
    kept = np.flatnonzero(np.isfinite(peaks))
    finite, spikes = [library[k] for k in kept.tolist()], peaks[kept] / np.sqrt(weights[0].sum() or 1)
    whitened = grams.sum(axis=0).diagonal()[:-1] / (weights[0].sum() or 1)
    is_drowned = len(kept) < len(library) and not whitened.max() < _DROWNING_SPIKE**2
    if is_drowned or (spikes > _DROWNING_SPIKE * whitening.norms[kept]).any():
        # A row unlike any in the sample, as near a pole, has drowned the other columns.
        spikes *= spikes > _NOTABLE_SPIKE * whitening.norms[kept]
        whitening, kept = _whitening(finite, sample, ranges, spikes), np.arange(len(kept))
        grams, weights, _ = accumulate(whitening)
    log_rivals = np.array([basis.log_rivals(sample.x.shape[1]) for basis in finite])
    log_rivals += hazards_of(finite, sample)
    return Statistics(finite, log_rivals, whitening.backward[:, [*kept, -1]], grams, weights)


def of_table(
    table: Table,
    library: Sequence[Basis],
    sample: Rows,
    ranges: Array,
    max_weight: float,
    buckets: Buckets | None,
) -> Statistics:
    """One pass, as a rule. Basis functions that are not finite on every row are left out."""
    # About 20 ms of work for each task. Buckets need long blocks, to get many rows at once.
    task_rows = max(int(4e8 / (len(library) + 24) ** 2), 256 * buckets.count if buckets else 0)

    def accumulate(whitening: _Whitening) -> Sums:
        shared = whitening, buckets, max_weight
        return table.reduce(
            "library",
            _accumulate,
            _merge,
            *shared,
            task_rows=task_rows,
            block_rows=task_rows if buckets else None,
        )

    return _statistics(library, sample, ranges, accumulate)


def of_rows(rows: Rows, library: Sequence[Basis]) -> Compressed:
    accumulate = partial(_accumulate, [rows], buckets=None, max_weight=1.0)
    statistics = _statistics(library, rows, native.ranges(rows.x), accumulate)
    return replace(statistics, design_effect=design_effect(rows, 1.0)).compress(np.ones(1))
