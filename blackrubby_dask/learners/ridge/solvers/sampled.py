"""A stand-in for the Gram matrix of many rows, from one pass that is linear in the features.

The ridge's squared error is a quadratic in the weights. The pass finds its exact value and slope at a pilot's
weights, and its curvature from a sample of rows. The stand-in is the Gram matrix of that quadratic. Rows are
sampled by their leverage on the pilot's rows, which overstates their leverage on all, so that an outlying
row or a rare subgroup is kept whole.
"""

import operator
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.linalg import blas

from .... import native
from ....data import Folds, Rows, Survey, Table
from ....native import Array, lapack
from ..features import Design
from . import gram
from .cholesky import factorize

# Times the root of rows by columns. The fit then misses a share of columns over sampled rows of its gain on
# the pilot.
_SAMPLING = 2.5
# With a larger share of the rows, sampling saves too little.
_MOST_SHARE = 0.3
# Of the squared error. It moves the root of the test error by a quarter of a percent.
_HARMLESS_SHARE = 0.005
# For a standardised target, a Gram matrix resolves no smaller squared error.
_RESOLVED_ERROR = 1e-14
# A leverage is the mean square of so many random projections. As that may be low, half the draws are even.
_PROJECTIONS, _EVEN_SHARE = 4, 0.5
# For each unit of weight. It keeps small the pilot's weights on formulas that repeat each other.
_LEAST_PENALTY = 1e-12
_LEVERAGE_ROWS, _TASK_ROWS, _FEWEST_TASKS = 4096, 2**18, 4


class StandIn(NamedTuple):
    triangles: Array
    """One for each fold."""
    pilot_error: float
    missed_share: float

    def is_faithful(self, error: float) -> bool:
        """Whether a fit with this training error is as good as the exact one."""
        return (self.pilot_error - error) * self.missed_share <= max(_HARMLESS_SHARE * error, _RESOLVED_ERROR)


@dataclass(frozen=True)
class _Pilot:
    design: Design
    probes: Array
    """The weights, and then the projections, as columns."""
    max_weight: float = 1.0
    even_rate: float = 1.0
    leverage_rate: float = 0.0
    """A row's chance is its weight times the first, plus its leverage times the second."""

    def sweep(self, rows: Rows) -> tuple[Array, Array, Array]:
        """The residuals, the leverages for a weight of 1, and the residuals' pull on each column."""
        design, weights = self.design, rows.shares(self.max_weight)
        inputs, fourier = design.read(rows.x), design.fourier
        dense = design.dense(inputs, rows.y)
        values = -dense[:, :-1] @ self.probes[design.dense_span]
        values[:, 0] += dense[:, -1]
        waves = fourier.frequencies, self.probes[: fourier.width], fourier.warp(inputs)
        pulls = native.sweep(*waves, weights, values, rounded=fourier.rounded)
        residuals, projected = values[:, 0], values[:, 1:]
        by_dense = (residuals if weights is None else weights * residuals) @ dense[:, :-1]
        return residuals, np.einsum("ij,ij->i", projected, projected), np.append(pulls, by_dense)


def stand_in(
    table: Table, design: Design, survey: Survey, alpha: float, folds: Folds | None
) -> StandIn | None:
    """`None` if the rows are too few to gain by one."""
    sampled = _SAMPLING * (design.gram_width * survey.count) ** 0.5
    if sampled > _MOST_SHARE * survey.count:
        return None
    pilot, total_weight = _pilot(design, survey.sample.rows, alpha), survey.count * survey.mean_weight
    typical = survey.sample.head(_LEVERAGE_ROWS)
    leverages = pilot.sweep(replace(typical, is_weighted=False))[1]
    pilot = replace(
        pilot,
        max_weight=survey.max_weight,
        even_rate=min(_EVEN_SHARE * sampled / total_weight, 1),
        leverage_rate=(1 - _EVEN_SHARE)
        * sampled
        / total_weight
        / np.average(leverages, weights=typical.weights),
    )
    task_rows = min(len(table) // _FEWEST_TASKS + 1, _TASK_ROWS)
    sums = table.reduce("gram", _by_fold, operator.add, pilot, folds, task_rows=task_rows)
    triangles = np.array([_with_target(each, pilot) for each in sums])
    return StandIn(triangles, sums[:, -1].sum() / total_weight, design.gram_width / sampled)


def pilot_weights(design: Design, rows: Rows, alpha: float) -> Array:
    return _pilot(design, rows, alpha).probes[:, 0]


def _pilot(design: Design, rows: Rows, alpha: float) -> _Pilot:
    upper = gram.unpack(gram.of_rows(rows, design), design)
    factor = factorize(upper[:-1, :-1], alpha * design.penalties + _LEAST_PENALTY * rows.weights.sum())
    draws = np.random.default_rng(0).standard_normal((len(factor), _PROJECTIONS))
    half = np.column_stack([lapack.solve_factor(factor, upper[:-1, -1], transposed=True), draws])
    return _Pilot(design, lapack.solve_factor(factor, half))


def _by_fold(blocks: Iterable[Rows], pilot: _Pilot, folds: Folds | None) -> Array:
    """For each fold, a triangle whose last column holds the pulls, and then the sum of squared residuals."""
    width = pilot.design.gram_width
    lasts, chosen = np.zeros((len(folds or [0]), width)), []
    for block in blocks:
        places = None if folds is None else folds(block)
        for fold, last in enumerate(lasts):
            rows = block if places is None else block.take(places == fold)
            residuals, leverages, pulls = pilot.sweep(rows)
            weights = rows.weights / pilot.max_weight
            last += np.append(pulls, weights @ residuals**2)
            chances = np.minimum(weights * (pilot.even_rate + pilot.leverage_rate * leverages), 1)
            is_chosen = native.hashes(rows.positions, 3) / 2.0**64 < chances
            shares = np.minimum(pilot.even_rate * weights[is_chosen] / chances[is_chosen], 1)
            chosen.append(rows.take(is_chosen).weighted(shares))
    triangles = gram.by_fold([Rows.join(chosen)], pilot.design, 1.0, folds)
    triangles /= pilot.even_rate
    triangles[:, -width:] = lasts
    return triangles


def _with_target(triangle: Array, pilot: _Pilot) -> Array:
    """From the products of the residuals to those of the target."""
    width, weights = pilot.design.gram_width, pilot.probes[:, 0]
    pulls, squares = triangle[-width:-1], triangle[-1]
    fitted = blas.dspmv(width - 1, 1.0, triangle[:-width], weights)
    return np.concatenate([triangle[:-width], fitted + pulls, [squares + weights @ (fitted + 2 * pulls)]])
