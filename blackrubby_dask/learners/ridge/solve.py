"""The last stage: solves the ridge on every row, and settles α and the formulas there."""

from dataclasses import dataclass

import numpy as np

from ...data import Folds, Rows, Table
from ...native import Array
from ...statistics.calibration import CALIBRATION_ROWS
from .features import Design
from .kernel.choice import Choice
from .leave_one_out import Judge, Walk
from .model import RidgeModel
from .problem import LEARNING_ROWS, Problem
from .solvers import CholeskyRidge, FoldedRidge, Ridge, gram, is_dual, on_rows
from .trends import with_trends

# Each scored row costs a triangular solve for each α.
_SCORED_ROWS = 2048
# Where the sample holds more rows than this for each unit, a row's twins outside it matter too.
_NOTABLE_REPEATS = 1.25
# With this many rows for each column and each scored row, the error on all of them is the better guide.
_AMPLE_ROWS = 4
# A plain kernel's α was screened at a smaller width, so it may be far off.
_PLAIN_WALK = Walk(steps_below=1, step=10, least_gain_downwards=0.003)
# A learned α falls only on strong evidence: too few rows are scored to show the rare wild ones.
_LEARNED_WALK = Walk(steps_below=0, step=4, least_gain_downwards=0.1)


@dataclass(frozen=True)
class Solution:
    model: RidgeModel
    alpha: float
    """For weights whose largest is 1."""
    places: Array
    """The scored rows of the sample."""
    left_out: Array
    """Their predictions by a fit that lacks their unit."""
    offered: Design
    """With every formula that the search offered."""
    triangle: Array | None
    """The Gram matrix of `offered`, unless the rows were too few to need one."""
    columns: list[int]
    """Where the model's columns stand in it."""


def solve(problem: Problem, table: Table, choice: Choice) -> Solution:
    survey, distinct = problem.survey, problem.distinct
    # The Gram matrix has the rows' own weights, as shares of the largest.
    shares = np.bincount(problem.places, survey.sample.rows.weights)
    rows, scored = distinct.weighted(shares), _scored_rows(problem, choice)
    ridge, triangle = _ridge(problem, table, choice.design, rows, scored)
    design, votes = ridge.design, distinct.weights[scored] / distinct.weights[scored].sum()
    units = problem.units / survey.share_of(problem.sample)
    is_ample = units > _AMPLE_ROWS * max(design.gram_width, len(scored)) and not isinstance(
        ridge, FoldedRidge
    )
    judge = Judge.of(problem, ridge, votes / shares[scored], is_ample)
    alpha = (problem.given_alpha or choice.alpha) * survey.mean_weight
    if problem.given_alpha or problem.is_explained:
        trial = judge.trial(alpha)
    else:
        trial = judge.settle(alpha, _LEARNED_WALK if design.fourier.is_learned else _PLAIN_WALK)
    kept, columns = design.keeping(trial.chosen)
    residuals = trial.residuals / np.sqrt(shares[scored])
    model = RidgeModel(kept, trial.weights)
    model = with_trends(
        model, rows.take(scored), residuals, problem.units if isinstance(ridge, FoldedRidge) else units
    )
    places = np.flatnonzero(np.isin(problem.places, scored))[-CALIBRATION_ROWS:]
    left_out = (rows.y[scored] - residuals * design.target.spreads[0])[problem.places[places] - scored[0]]
    return Solution(model, trial.alpha, places, left_out, design, triangle, columns)


def _ridge(
    problem: Problem, table: Table, design: Design, rows: Rows, scored: Array
) -> tuple[Ridge, Array | None]:
    """Also the Gram matrix, if it takes one."""
    survey = problem.survey
    if survey.is_whole and is_dual(len(rows), len(design.base_scales)):
        return on_rows(design.with_rounding(False), rows, scored), None
    is_repeated = not survey.is_whole and len(problem.sample) > _NOTABLE_REPEATS * problem.units
    folds = Folds.of(rows) if rows.groups is not None or is_repeated else None
    triangles = gram.of_table(table, design, survey.max_weight, problem.settings.batch_size, folds)
    if folds is None:
        return CholeskyRidge(design, triangles[0], rows.take(scored)), triangles[0]
    return FoldedRidge.of_grams(design, triangles, rows.take(scored), folds), triangles.sum(axis=0)


def _scored_rows(problem: Problem, choice: Choice) -> Array:
    """The last distinct rows; only those that shaped no kernel, if that matters or costs nothing."""
    is_free = not problem.survey.is_whole and problem.units > LEARNING_ROWS
    first = problem.training_count if choice.is_trained or is_free else 0
    return np.arange(first, len(problem.distinct))[-_SCORED_ROWS:]
