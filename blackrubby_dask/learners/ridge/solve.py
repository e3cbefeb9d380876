"""The last stage: solves the ridge on every row, and settles α and the formulas there."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ...data import Folds, Rows, Table
from ...native import Array
from ...statistics.calibration import CALIBRATION_ROWS
from .features import Design
from .kernel.judging import Choice
from .leave_one_out import Judge, Walk
from .model import RidgeModel
from .problem import LEARNING_ROWS, Problem
from .solvers import CholeskyRidge, FoldedRidge, Ridge, gram, is_dual, on_rows, sampled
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
    training_error: float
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
    survey, design = problem.survey, choice.design
    # The Gram matrix has the rows' own weights, as shares of the largest.
    rows = problem.distinct.weighted(np.bincount(problem.places, survey.sample.rows.weights))
    alpha = (problem.given_alpha or choice.alpha) * survey.mean_weight
    solver = _Solver(problem, rows, _scored_rows(problem, choice), alpha)
    if survey.is_whole and is_dual(len(rows), len(design.base_scales)):
        return solver.solve(on_rows(design.with_rounding(False), rows, solver.scored), None)
    is_repeated = not survey.is_whole and len(problem.sample) > _NOTABLE_REPEATS * problem.units
    folds = Folds.of(rows) if rows.groups is not None or is_repeated else None
    if stand_in := sampled.stand_in(table, design, survey, alpha, folds):
        solution = solver.from_grams(design, stand_in.triangles, folds)
        if stand_in.is_faithful(solution.training_error):
            return solution
    triangles = gram.of_table(table, design, survey.max_weight, problem.settings.batch_size, folds)
    return solver.from_grams(design, triangles, folds)


class _Solver(NamedTuple):
    problem: Problem
    rows: Rows
    scored: Array
    alpha: float
    """The user's, or a first guess."""

    def from_grams(self, design: Design, triangles: Array, folds: Folds | None) -> Solution:
        scored = self.rows.take(self.scored)
        if folds is None:
            return self.solve(CholeskyRidge(design, triangles[0], scored), triangles[0])
        return self.solve(FoldedRidge.of_grams(design, triangles, scored, folds), triangles.sum(axis=0))

    def solve(self, ridge: Ridge, triangle: Array | None) -> Solution:
        problem, rows, scored, alpha = self
        design, is_folded, shares = ridge.design, isinstance(ridge, FoldedRidge), rows.weights[scored]
        votes = problem.distinct.weights[scored] / problem.distinct.weights[scored].sum()
        units = problem.units / problem.survey.share_of(problem.sample)
        is_ample = units > _AMPLE_ROWS * max(design.gram_width, len(scored)) and not is_folded
        judge = Judge.of(problem, ridge, votes / shares, is_ample)
        if problem.given_alpha or problem.is_explained:
            trial = judge.trial(alpha)
        else:
            trial = judge.settle(alpha, _LEARNED_WALK if design.fourier.is_learned else _PLAIN_WALK)
        kept, columns = design.keeping(trial.chosen)
        residuals = trial.residuals / np.sqrt(shares)
        model = RidgeModel(kept, trial.weights)
        model = with_trends(model, rows.take(scored), residuals, problem.units if is_folded else units)
        places = np.flatnonzero(np.isin(problem.places, scored))[-CALIBRATION_ROWS:]
        left_out = (rows.y[scored] - residuals * design.target.spreads[0])[problem.places[places] - scored[0]]
        return Solution(model, trial.alpha, trial.training_error, places, left_out, design, triangle, columns)


def _scored_rows(problem: Problem, choice: Choice) -> Array:
    """The last distinct rows; only those that shaped no kernel, if that matters or costs nothing."""
    is_free = not problem.survey.is_whole and problem.units > LEARNING_ROWS
    first = problem.training_count if choice.is_trained or is_free else 0
    return np.arange(first, len(problem.distinct))[-_SCORED_ROWS:]
