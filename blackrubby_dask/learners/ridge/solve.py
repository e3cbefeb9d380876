"""The last stage: solves the ridge on every row, and settles α and the formulas there."""

from dataclasses import dataclass

import numpy as np

from ...data import Rows, Table
from ...native import Array
from .features import Design
from .kernel.choice import Choice
from .leave_one_out import Judge, Walk
from .model import RidgeModel
from .problem import Problem
from .solvers import CholeskyRidge, Ridge, SpectralRidge, gram, is_dual

# Each scored row costs a triangular solve for each α.
_SCORED_ROWS = 2048
# If rows without a copy hold less of the weight than this, they are no fair sample, and all rows vote.
_LEAST_UNREPEATED_SHARE = 0.3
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
    scored: Rows
    places: Array
    """Of `scored`, in the sample."""
    residuals: Array
    """The leave-one-out residuals of `scored`."""
    offered: Design
    """With every formula that the search offered."""
    triangle: Array | None
    """The Gram matrix of `offered`, unless the rows were too few to need one."""
    columns: list[int]
    """Where the model's columns stand in it."""


def solve(problem: Problem, table: Table, choice: Choice) -> Solution:
    survey, design, scored = problem.survey, choice.design, _scored_rows(problem, choice)
    rows, triangle = survey.sample.rows.take(scored), None
    ridge: Ridge
    if survey.count == len(survey.sample) and is_dual(survey.count, design.gram_width):
        design = design.with_rounding(False)
        ridge = SpectralRidge(design, survey.sample.rows, scored)
    else:
        triangle = gram.of_table(table, design, survey.max_weight, problem.settings.batch_size)
        ridge = CholeskyRidge(design, triangle, rows)
    is_ample = survey.count > _AMPLE_ROWS * max(design.gram_width, len(scored))
    judge = Judge.of(problem, ridge, _votes(problem, scored) / rows.weights, is_ample)
    alpha = (problem.given_alpha or choice.alpha) * survey.mean_weight
    if problem.given_alpha or problem.is_explained:
        trial = judge.trial(alpha)
    else:
        trial = judge.settle(alpha, _LEARNED_WALK if design.fourier.is_learned else _PLAIN_WALK)
    kept, columns = design.keeping(trial.chosen)
    residuals = trial.residuals / np.sqrt(rows.weights) * design.target.spreads[0]
    return Solution(
        RidgeModel(kept, trial.weights), trial.alpha, rows, scored, residuals, design, triangle, columns
    )


def _scored_rows(problem: Problem, choice: Choice) -> Array:
    """The sample's last rows; only those that shaped no kernel, if that matters or costs nothing."""
    size = len(problem.sample)
    first = problem.training_count if choice.is_trained or size < problem.survey.count else 0
    return np.arange(problem.distinct[first] if first < len(problem.distinct) else 0, size)[-_SCORED_ROWS:]


def _votes(problem: Problem, scored: Array) -> Array:
    """A row with a copy would vote for interpolation: leaving it out leaves the copy in."""
    weights = problem.sample.weights[scored]
    votes = weights * problem.is_unrepeated[scored]
    votes = votes if votes.sum() > _LEAST_UNREPEATED_SHARE * weights.sum() else weights
    return votes / votes.sum()
