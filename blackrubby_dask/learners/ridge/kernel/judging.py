"""Scores a proposed kernel on the sample, and settles the precision of its Gram matrix."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ....data import Rows
from ..features import Design
from ..leave_one_out import Judge, Trial
from ..model import RidgeModel
from ..precision import could_round, is_rounding_harmful
from ..problem import Problem
from ..solvers import on_rows
from .learning import Proposal

FEWEST_TO_TRAIN = 600
"""With fewer units, hundreds of trained frequencies only memorise the rows."""

# Kernels are compared on the same rows, so this many tell them apart.
_JUDGING_ROWS = 2048
# The effect of rounding shows in the size of the weights, which needs no more rows, and few to be scored.
_PRECISION_ROWS, _PRECISION_SCORED_ROWS = 8000, 128


class Choice(NamedTuple):
    design: Design
    alpha: float
    """A first guess, for weights of mean 1."""
    is_trained: bool
    score: float = np.inf
    model: RidgeModel | None = None
    """Fitted on the sample, if the kernel was scored."""


def _quickest_design(problem: Problem, proposal: Proposal) -> Design:
    design = problem.design.with_kernel(proposal.kernel)
    return design.with_rounding(could_round(design, problem.survey))


def accept(problem: Problem, proposal: Proposal) -> Choice:
    """A kernel without rivals needs only its precision settled."""
    design, alpha = _quickest_design(problem, proposal), problem.given_alpha or proposal.alpha
    if design.fourier.rounded:
        rows = problem.distinct.take(slice(-_PRECISION_ROWS, None))
        judge, trial = solve_on(
            problem, design, rows, judging_rows(problem, _PRECISION_SCORED_ROWS), alpha, (1,)
        )
        design = design.with_rounding(not is_rounding_harmful(problem, judge, trial, len(rows)))
        alpha = trial.alpha * rows.weights.max()
    return Choice(design, alpha, proposal.is_trained)


def score(problem: Problem, proposal: Proposal, factors: Sequence[float] = (1,)) -> Choice:
    """A kernel's leave-one-out score on the sample, at the best of `factors` times its α."""
    design, alpha = _quickest_design(problem, proposal), problem.given_alpha or proposal.alpha
    rows, scored = problem.distinct, judging_rows(problem)
    judge, trial = solve_on(problem, design, rows, scored, alpha, factors)
    if design.fourier.rounded and is_rounding_harmful(problem, judge, trial, len(rows)):
        design = design.with_rounding(False)
        # A plain kernel competes on clean data, where rounding would also hide its merit.
        if not design.fourier.is_learned:
            _, trial = solve_on(problem, design, rows, scored, alpha, factors)
    model = RidgeModel(design.keeping(trial.chosen)[0], trial.weights)
    return Choice(design, trial.alpha * rows.weights.max(), proposal.is_trained, trial.score, model)


def judging_rows(problem: Problem, most: int = _JUDGING_ROWS) -> int:
    """How many of the last rows no kernel was trained on."""
    count = len(problem.distinct)
    return min(count - problem.training_count if problem.units >= FEWEST_TO_TRAIN else count, most)


def solve_on(
    problem: Problem, design: Design, rows: Rows, scored_rows: int, alpha: float, factors: Sequence[float]
) -> tuple[Judge, Trial]:
    """The ridge on `rows`, scored on the last of them."""
    heaviest, scored = rows.weights.max(), slice(-scored_rows, None)
    rows = rows.weighted(rows.weights / heaviest)
    votes = np.full(len(rows.y[scored]), 1 / rows.weights[scored].sum())
    judge = Judge.of(problem, on_rows(design, rows, scored), votes)
    return judge, judge.best(alpha / heaviest * factor for factor in factors)
