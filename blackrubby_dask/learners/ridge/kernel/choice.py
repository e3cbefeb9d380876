"""The second stage: chooses the kernel, and the precision of its Gram matrix, on the sample."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from ....data import Rows
from ....execution import run_each
from ..features import Design
from ..leave_one_out import Judge, Trial
from ..precision import could_round, is_rounding_harmful
from ..problem import Problem
from ..solvers import on_rows
from .learning import Proposal, learn_process
from .screening import Screened, kernel_at, screen

# With fewer distinct rows, or fewer than columns, length scales for each input are guesses.
_FEWEST_TO_LEARN = 20
# With fewer, hundreds of trained frequencies only memorise the rows.
_FEWEST_TO_TRAIN = 600
# An α, for each row, at which the kernel contributes nothing.
_SILENCING_ALPHA = 1e3
# A formula leads if its error is within this factor of the best plain kernel's, formulas and all.
_LEADING_ERROR = 1.1
# If a hundredfold α does better, the kernel is fitting noise.
_SILENCING_FACTOR = 100
# The plain kernel can win only with more columns than this for each row,
_WIDE_SHARE = 0.02
# or on data so smooth and clean that it leaves less than this share of the variance.
_SMOOTH_ERROR = 3e-3
# Kernels are compared on the same rows, so this many tell them apart.
_JUDGING_ROWS = 1024
# The effect of rounding shows in the size of the weights, which needs no more rows, and few to be scored.
_PRECISION_ROWS, _PRECISION_SCORED_ROWS = 8000, 128


class Choice(NamedTuple):
    design: Design
    alpha: float
    """A first guess, for weights of mean 1."""
    is_trained: bool


class _Scored(NamedTuple):
    choice: Choice
    score: float


def choose_kernel(problem: Problem) -> tuple[Choice, float]:
    """The choice, and the bandwidth of the best plain kernel."""
    settings, columns = problem.settings, problem.sample.x.shape[1]
    if problem.is_explained:
        bandwidth = columns**0.5
        return _accept(
            problem, _plain(problem, bandwidth, _SILENCING_ALPHA * problem.survey.count)
        ), bandwidth
    if settings.bandwidth and problem.given_alpha:
        return _accept(problem, _plain(problem, settings.bandwidth, problem.given_alpha)), settings.bandwidth
    screened = screen(problem)
    if settings.bandwidth or columns == 1 or problem.units < max(_FEWEST_TO_LEARN, columns):
        return _accept(problem, _plain(problem, screened.bandwidth, screened.alpha)), screened.bandwidth
    return _best_learned(problem, screened), screened.bandwidth


def _best_learned(problem: Problem, screened: Screened) -> Choice:
    # Where one formula carries nearly everything, the kernel's job is what that formula misses.
    is_led = problem.offer.loss < _LEADING_ERROR * screened.error
    process = learn_process(problem, is_led)
    if is_led and not problem.given_alpha:
        drawn = process.random_features()
        quiet = _score(problem, lambda: drawn, (1, _SILENCING_FACTOR)).choice
        if quiet.alpha > _SILENCING_FACTOR**0.5 * drawn.alpha:
            return quiet

    rivals: list[Callable[[], Proposal]] = [process.random_features]
    if problem.units >= _FEWEST_TO_TRAIN:
        rivals.insert(0, partial(process.trained_features, problem.training_count))
    # Tuning a few numbers for each column flatters a learned kernel's score by about this much.
    flattery = problem.sample.x.shape[1] / problem.units
    if flattery > _WIDE_SHARE or screened.error < _SMOOTH_ERROR:
        rivals.append(partial(_plain, problem, screened.bandwidth, screened.alpha))
    if len(rivals) == 1:
        return _accept(problem, rivals[0]())
    results = run_each("judge-kernel", [partial(_score, problem, rival) for rival in rivals], local=True)
    return min(results, key=lambda r: r.score - flattery * (not r.choice.design.fourier.is_learned)).choice


def _plain(problem: Problem, bandwidth: float, alpha: float) -> Proposal:
    return Proposal(kernel_at(problem, bandwidth, problem.settings.pairs), alpha)


def _quickest_design(problem: Problem, proposal: Proposal) -> Design:
    design = problem.design.with_kernel(proposal.kernel)
    return design.with_rounding(could_round(design, problem.survey))


def _accept(problem: Problem, proposal: Proposal) -> Choice:
    """A kernel without rivals needs only its precision settled."""
    design, alpha = _quickest_design(problem, proposal), problem.given_alpha or proposal.alpha
    if design.fourier.rounded:
        rows = problem.distinct.take(slice(-_PRECISION_ROWS, None))
        judge, trial = _solve(problem, design, rows, _PRECISION_SCORED_ROWS, alpha, (1,))
        design = design.with_rounding(not is_rounding_harmful(problem, judge, trial, len(rows)))
        alpha = trial.alpha * rows.weights.max()
    return Choice(design, alpha, proposal.is_trained)


def _score(problem: Problem, propose: Callable[[], Proposal], factors: Sequence[float] = (1,)) -> _Scored:
    """A kernel's leave-one-out score on the sample, at the best of `factors` times its α."""
    proposal, rows = propose(), problem.distinct
    design, alpha = _quickest_design(problem, proposal), problem.given_alpha or proposal.alpha
    judge, trial = _solve(problem, design, rows, _JUDGING_ROWS, alpha, factors)
    if design.fourier.rounded and is_rounding_harmful(problem, judge, trial, len(rows)):
        design = design.with_rounding(False)
        # A plain kernel competes on clean data, where rounding would also hide its merit.
        if not design.fourier.is_learned:
            _, trial = _solve(problem, design, rows, _JUDGING_ROWS, alpha, factors)
    return _Scored(Choice(design, trial.alpha * rows.weights.max(), proposal.is_trained), trial.score)


def _solve(
    problem: Problem, design: Design, rows: Rows, most_scored: int, alpha: float, factors: Sequence[float]
) -> tuple[Judge, Trial]:
    """The ridge on `rows`, scored on the last of them, which no kernel was trained on."""
    heaviest, count = rows.weights.max(), len(problem.distinct)
    rows = rows.weighted(rows.weights / heaviest)
    held = count - problem.training_count if problem.units >= _FEWEST_TO_TRAIN else len(rows)
    scored = slice(-min(held, most_scored), None)
    votes = np.full(len(rows.y[scored]), 1 / rows.weights[scored].sum())
    judge = Judge.of(problem, on_rows(design, rows, scored), votes)
    return judge, judge.best(alpha / heaviest * factor for factor in factors)
