"""Resamples of a ridge model from one factorisation.

With the features and α fixed, drawing bucket k of the rows m times moves the weights by A⁻¹ Σ (m - 1) g,
where A is the ridge matrix and g is the bucket's sum of features times residuals.
"""

import operator
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial

import numpy as np
import scipy.sparse

from .. import native
from ..data import Block, Buckets, Rows, Survey, Table, run_each
from ..ensembles import Draws
from ..native import Array, lapack
from .design import Design
from .fitting import Solution
from .model import FusedModel
from .ridge import factorize

_BUCKETS = 512
_BLOCK_ROWS = 1024
_FEW_ROWS = 8192


@dataclass(frozen=True)
class RidgeEnsemble:
    design: Design
    weights: Array
    """A column for each member."""

    def __len__(self) -> int:
        return self.weights.shape[1]

    def predict(self, x: Array) -> Array:
        warped, dense = self.design.prepare(x, np.zeros(len(x)))
        features = native.features(self.design.kernel.frequencies, warped, rounded=False)
        values = (
            features @ self.weights[: features.shape[1]] + dense[:, :-1] @ self.weights[features.shape[1] :]
        )
        return values * self.design.target.spreads[0] + self.design.target.centres[0]

    def coefficients(self, names: tuple[str, ...]) -> dict[str, Array]:
        """Of the linear and symbolic columns, in the data's units."""
        design, base = self.design, self.design.base_width
        weights = self.weights * design.target.spreads[0]
        result = dict(
            zip(names, weights[base - len(names) : base] / design.inputs.spreads[:, None], strict=True)
        )
        for formula, values, spread in zip(
            design.columns.formulas, weights[base + 1 :], design.columns.scaler.spreads, strict=True
        ):
            result[str(formula)] = result.get(str(formula), 0) + values / spread
        return result


def resample(table: Table, survey: Survey, solution: Solution, draws: Draws) -> RidgeEnsemble:
    model, buckets = solution.model, draws.buckets(table, _BUCKETS)
    factor = factorize(solution.normal_matrix(), solution.penalties)
    if survey.count <= _FEW_ROWS:
        scores = _corrected_scores(table, model, buckets, survey.max_weight, factor, solution.penalties)
    else:
        scores = table.reduce(
            "scores",
            _scores,
            operator.add,
            model,
            buckets,
            survey.max_weight,
            task_rows=2**17,
            block_rows=_BLOCK_ROWS,
        )
        rows = model.design.matrix(solution.scored.take(slice(256)))[:, :-1]
        scores[:, :-1] /= np.sqrt(
            max(_residual_covariance(rows, factor, solution.penalties).diagonal().mean(), 1e-4)
        )
    occupied = scores[:, -1] > 0
    moves = lapack.solve_factor(factor, lapack.solve_factor(factor, scores[:, :-1].T, transposed=True))
    extra_draws = np.array([draws.counts(index, occupied) - occupied for index in range(draws.count)])
    return RidgeEnsemble(model.design, model.weights[:, None] + moves @ extra_draws.T)


def _scores(blocks: Iterable[Block], model: FusedModel, buckets: Buckets, max_weight: float) -> Array:
    """For each bucket, its score and then its number of rows."""
    design, scores = model.design, np.zeros((buckets.count, model.design.width))
    fourier = 2 * len(design.kernel.frequencies)
    for block in filter(len, blocks):
        warped, dense = design.prepare(block.x, block.y)
        features = native.features(design.kernel.frequencies, warped, rounded=design.rounded)
        fitted = (
            features @ model.weights[:fourier].astype(features.dtype)
            + dense[:, :-1] @ model.weights[fourier:]
        )
        pulls = (dense[:, -1] - fitted) * (1 if block.weights is None else block.weights / max_weight)
        labels = buckets.of(block)
        sums = scipy.sparse.csr_array((pulls, (labels, np.arange(len(block)))), (buckets.count, len(block)))
        scores[:, :fourier] += sums.astype(features.dtype) @ features
        scores[:, fourier:-1] += sums @ dense[:, :-1]
        scores[:, -1] += np.bincount(labels, minlength=buckets.count)
    return scores


def _residual_covariance(rows: Array, factor: Array, penalties: Array) -> Array:
    """The rows' block of (I - H)²: how the fit shrinks their noise in the residuals."""
    half = lapack.solve_factor(factor, rows.T, transposed=True)
    solved = lapack.solve_factor(factor, half) * np.sqrt(penalties)[:, None]
    return np.eye(len(rows)) - half.T @ half - solved.T @ solved


def _corrected_scores(
    table: Table, model: FusedModel, buckets: Buckets, max_weight: float, factor: Array, penalties: Array
) -> Array:
    """Where rows are few, the fit absorbs much of each bucket's noise; this restores it."""
    block = table.collect()
    labels = buckets.of(block)
    order = np.argsort(labels, kind="stable")
    weights = block.row_weights / max_weight
    rows = Rows(block.x, block.y, weights)
    parts = np.array_split(order, 1 + len(order) // 512)
    calls = [
        partial(_corrected_part, rows.take(part), labels[part], model, buckets.count, factor, penalties)
        for part in parts
    ]
    return np.sum(run_each("scores", calls, local=True), axis=0)


def _corrected_part(
    rows: Rows, labels: Array, model: FusedModel, count: int, factor: Array, penalties: Array
) -> Array:
    matrix = model.design.matrix(rows)
    features, residuals = matrix[:, :-1], matrix[:, -1] - matrix[:, :-1] @ model.weights
    covariance = _residual_covariance(features, factor, penalties)
    scores = np.zeros((count, matrix.shape[1]))
    for label in np.unique(labels):
        members = np.flatnonzero(labels == label)
        values, vectors = np.linalg.eigh(covariance[np.ix_(members, members)])
        restored = vectors @ (vectors.T @ residuals[members] / np.sqrt(np.maximum(values, 1e-6)))
        scores[label] = np.append(restored @ features[members], len(members))
    return scores
