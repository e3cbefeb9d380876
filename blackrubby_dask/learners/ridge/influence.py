"""Resamples of a ridge model from one factorisation.

With the features and α fixed, drawing bucket k of the rows m times moves the weights by A⁻¹ Σ (m - 1) g,
where A is the ridge matrix and g is the bucket's sum of features times residuals.
Those moves show the noise alone. What the penalty and the choice of a model hide is added as a Gaussian
process's posterior would add it: by draws from the prior, passed through A⁻¹.
"""

import operator
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial

import numpy as np
import scipy.sparse

from ...data import Buckets, Rows, Survey, Table
from ...execution import run_each
from ...native import Array, lapack
from ...statistics.draws import Draws, count_units
from .features import Design
from .features.block import Inputs
from .link import Link
from .model import RidgeModel
from .solve import Solution
from .solvers import factorize, gram

# Drawing this many buckets in place of rows blurs a band's width by 3%.
_BUCKETS = 512
# A block's features are held in memory.
_BLOCK_ROWS, _TASK_ROWS = 1024, 2**17
# Up to here the fit absorbs enough of each bucket's noise to need an exact correction, part by part.
_FEW_ROWS, _PART_ROWS = 8192, 512
# Beyond, one mean correction serves, from this many rows.
_CORRECTION_ROWS = 256
_MEMBERS_AT_ONCE = 1024
# They place a band's width within 6%.
_PRIOR_DRAWS = 128
# The least share of a row's or a bucket's noise that residuals are taken to keep.
_LEAST_MEAN_SHARE, _LEAST_SHARE = 1e-4, 1e-6


@dataclass(frozen=True)
class RidgeEnsemble:
    design: Design
    weights: Array
    """A column for each member or, with `mixtures`, for each direction that members move in."""
    mixtures: Array | None = None
    """A column of small whole numbers for each member. Very many members take far less memory this way."""

    def __len__(self) -> int:
        return (self.weights if self.mixtures is None else self.mixtures).shape[1]

    def _of_members(self, values: Array) -> Array:
        if self.mixtures is None:
            return values
        starts = range(0, len(self), _MEMBERS_AT_ONCE)
        return np.hstack(
            [values @ self.mixtures[:, k : k + _MEMBERS_AT_ONCE].astype(np.float64) for k in starts]
        )

    def predict(self, x: Array) -> Array:
        return self.design.target.restore(self.design.averaged(self._members, x))

    def _members(self, inputs: Inputs) -> Array:
        return self._of_members(self._directions(inputs)) + np.reshape(self.design.beyond(inputs), (-1, 1))

    def _directions(self, inputs: Inputs) -> Array:
        design = self.design.with_rounding(False)
        waves = self.weights[design.span(design.fourier)]
        dense = design.dense(inputs) @ self.weights[design.dense_span]
        return design.fourier.columns(inputs) @ waves + dense

    def slopes(self, rows: Rows, link: Link | None) -> Array:
        """Of the plane that best fits each member on these rows: a row for each input."""
        design, factors = self.design, np.sqrt(rows.weights)[:, None]
        basis = np.hstack([design.inputs(rows.x), np.ones_like(factors)]) * factors
        values = self._directions(design.read(rows.x)) * design.target.spreads[0]
        if link:
            values = link.restore(self._of_members(values) + design.target.centres[0])
        slopes = np.linalg.lstsq(basis, values * factors)[0][:-1] / design.inputs.spreads[:, None]
        return slopes if link else self._of_members(slopes)


def resample(
    table: Table, survey: Survey, solution: Solution, draws: Draws, is_chosen: bool
) -> tuple[RidgeEnsemble, int]:
    """The ensemble, and how many buckets its members drew from. `is_chosen`: the data picked the model."""
    model, buckets = solution.model, draws.buckets(table, _BUCKETS)
    penalties, normal = solution.alpha * model.design.penalties, _normal_matrix(survey, solution)
    factor, scored = factorize(normal, penalties), survey.sample.rows.take(solution.places)
    rows = model.design.matrix(scored.take(slice(_CORRECTION_ROWS)))[:, :-1]
    if survey.count <= _FEW_ROWS:
        scores = _corrected_scores(table, model, buckets, survey.max_weight, factor, penalties)
    else:
        shared = model, buckets, survey.max_weight
        scores = table.reduce(
            "scores", _scores, operator.add, *shared, task_rows=_TASK_ROWS, block_rows=_BLOCK_ROWS
        )
        kept_share = _residual_covariance(rows, factor, penalties).diagonal().mean()
        scores[:, :-1] /= np.sqrt(max(kept_share, _LEAST_MEAN_SHARE))
    occupied, pulls = scores[:, -1] > 0, scores[:, :-1].T
    units, rng = count_units(occupied), np.random.default_rng(draws.seed)
    # Each member takes the fitted weights once, and each bucket's move as often as it is drawn beyond once.
    mixtures = np.ones((1 + len(occupied), draws.count), np.int8)
    for index in range(draws.count):
        mixtures[1:, index] = draws.counts(index, occupied) - occupied
    if is_chosen:
        penalties = _loosened(model.design, rows, solution.alpha, survey.count)
        factor = factorize(normal, penalties)
        noise = (
            np.mean(scored.weights * (scored.y - solution.left_out) ** 2)
            / model.design.target.spreads[0] ** 2
        )
        prior = np.sqrt(penalties * noise / _PRIOR_DRAWS)[:, None] * rng.standard_normal(
            (len(pulls), _PRIOR_DRAWS)
        )
        pulls = np.hstack([pulls, prior])
        signs = np.where(rng.random((draws.count, _PRIOR_DRAWS)) < 0.5, np.int8(-1), np.int8(1))
        mixtures = np.vstack([mixtures, signs.T])
    moves = lapack.solve_factor(factor, lapack.solve_factor(factor, pulls, transposed=True))
    directions = np.column_stack([model.weights, moves])
    if draws.count > len(mixtures):
        return RidgeEnsemble(model.design, directions, mixtures), units
    return RidgeEnsemble(model.design, directions @ mixtures), units


def _loosened(design: Design, rows: Array, alpha: float, count: int) -> Array:
    """Penalties that leave the base as much freer as the search was, in choosing the formulas' parts."""
    base, formulas = rows[:, design.base_span] * design.base_scales, design.formulas.formulas
    strengths = np.maximum(np.linalg.eigvalsh(base @ base.T), 0) * count / len(rows)
    alphas = alpha / 2.0 ** np.arange(40)
    freedoms = (strengths / (strengths + alphas[:, None])).sum(axis=1)
    wanted = freedoms[0] + sum(formula.size for formula in formulas)
    penalties = alphas[np.argmax(freedoms >= min(wanted, freedoms[-1] / 2))] * design.penalties
    # A formula ties its inputs' slopes together, which the data does not.
    used = [token.column for formula in formulas for token in formula.program if token.op == "variable"]
    slopes = penalties[design.span(design.linear)]
    slopes[used] = np.minimum(slopes[used], 1)
    return penalties


def _normal_matrix(survey: Survey, solution: Solution) -> Array:
    """The Gram matrix of the model's columns."""
    offered, triangle = solution.offered, solution.triangle
    upper = gram.unpack(gram.of_rows(survey.sample.rows, offered) if triangle is None else triangle, offered)
    return gram.mirrored(upper)[np.ix_(solution.columns, solution.columns)]


def _scores(blocks: Iterable[Rows], model: RidgeModel, buckets: Buckets, max_weight: float) -> Array:
    """For each bucket, its score and then its number of rows."""
    design, scores = model.design, np.zeros((buckets.count, model.design.gram_width))
    fourier, others = design.span(design.fourier), design.dense_span
    for block in filter(len, blocks):
        inputs = design.read(block.x)
        features, dense = design.fourier.columns(inputs), design.dense(inputs, block.y)
        fitted = (
            features @ model.weights[fourier].astype(features.dtype) + dense[:, :-1] @ model.weights[others]
        )
        pulls = (dense[:, -1] - fitted) * (block.weights / max_weight)
        labels = buckets.of(block)
        sums = scipy.sparse.csr_array((pulls, (labels, np.arange(len(block)))), (buckets.count, len(block)))
        scores[:, fourier] += sums.astype(features.dtype) @ features
        scores[:, others] += sums @ dense[:, :-1]
        scores[:, -1] += np.bincount(labels, minlength=buckets.count)
    return scores


def _residual_covariance(rows: Array, factor: Array, penalties: Array) -> Array:
    """The rows' block of (I - H)²: how the fit shrinks their noise in the residuals."""
    half = lapack.solve_factor(factor, rows.T, transposed=True)
    solved = lapack.solve_factor(factor, half) * np.sqrt(penalties)[:, None]
    return np.eye(len(rows)) - half.T @ half - solved.T @ solved


def _corrected_scores(
    table: Table, model: RidgeModel, buckets: Buckets, max_weight: float, factor: Array, penalties: Array
) -> Array:
    """Where rows are few, the fit absorbs much of each bucket's noise; this restores it."""
    block = table.collect()
    labels = buckets.of(block)
    order = np.argsort(labels, kind="stable")
    rows = block.weighted(block.weights / max_weight)
    parts = np.array_split(order, 1 + len(order) // _PART_ROWS)
    calls = [
        partial(_corrected_part, rows.take(part), labels[part], model, buckets.count, factor, penalties)
        for part in parts
    ]
    return np.sum(run_each("scores", calls, local=True), axis=0)


def _corrected_part(
    rows: Rows, labels: Array, model: RidgeModel, count: int, factor: Array, penalties: Array
) -> Array:
    matrix = model.design.matrix(rows)
    features, residuals = matrix[:, :-1], matrix[:, -1] - matrix[:, :-1] @ model.weights
    covariance = _residual_covariance(features, factor, penalties)
    scores = np.zeros((count, matrix.shape[1]))
    for label in np.unique(labels):
        members = np.flatnonzero(labels == label)
        values, vectors = np.linalg.eigh(covariance[np.ix_(members, members)])
        restored = vectors @ (vectors.T @ residuals[members] / np.sqrt(np.maximum(values, _LEAST_SHARE)))
        scores[label] = np.append(restored @ features[members], len(members))
    return scores
