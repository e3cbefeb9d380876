"""Learns the Gaussian process on the target's own scale or on a log-like one, whichever predicts better."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from ....execution import run_each
from ....native import Array
from ..link import Link
from ..problem import Problem
from .judging import solve_on
from .learning import LearnedProcess, learn_process

# Enough to show which scale suits, in a tenth of a second.
_PAIRS, _ROWS, _SCORED_ROWS = 384, 8192, 4096


class Scaled(NamedTuple):
    problem: Problem
    process: LearnedProcess
    link: Link | None


def choose_scale(problem: Problem, is_led: bool) -> Scaled:
    is_free = not (is_led or problem.given_alpha)
    link = Link.suiting(problem.sample, problem.survey.y_range[:, 0]) if is_free else None
    if link is None:
        return Scaled(problem, learn_process(problem, is_led), None)
    calls = [partial(_try, problem, None), partial(_try, problem.retargeted(link.levels), link)]
    (plain, predictions), (linked, levels) = run_each("scale", calls, local=True)
    _, y, weights = problem.distinct.take(slice(-len(levels), None)).arrays
    step = np.average(link.steps(y, levels), weights=weights * link.slopes(levels) ** 2)
    plain_error, linked_error = (
        weights @ ((y - each) / link.unit) ** 2 for each in (predictions, link.restore(levels, step))
    )
    return linked if linked_error < plain_error else plain


def _try(problem: Problem, link: Link | None) -> tuple[Scaled, Array]:
    """Also the left-out predictions of the last distinct rows."""
    process = learn_process(problem, on_residuals=False)
    proposal = replace(process, pairs=min(process.pairs, _PAIRS)).random_features()
    design, rows = problem.design.with_kernel(proposal.kernel), problem.distinct.take(slice(-_ROWS, None))
    scored = rows.take(slice(-_SCORED_ROWS, None))
    _, trial = solve_on(problem, design, rows, len(scored), proposal.alpha, (1,))
    residuals = trial.residuals / np.sqrt(scored.weights / rows.weights.max())
    return Scaled(problem, process, link), scored.y - residuals * design.target.spreads[0]
