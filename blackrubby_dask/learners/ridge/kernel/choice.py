"""The second stage: chooses the kernel and the target's scale, on the sample."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from ....data import Rows, keys_of
from ....data.encoder import EFFECT
from ....execution import run_each
from ....native import Array
from ..features import Kernel, LinearBlock
from ..focus import usual_slope
from ..link import Link
from ..problem import Problem
from . import descent
from .judging import FEWEST_TO_TRAIN, Choice, accept, score
from .learning import LearnedProcess, Proposal, learn_process
from .scale import choose_scale
from .screening import Screened, kernel_at, screen

# With fewer distinct rows, or fewer than columns, length scales for each input are guesses.
_FEWEST_TO_LEARN = 20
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


class Chosen(NamedTuple):
    choice: Choice
    bandwidth: float
    """That of the best plain kernel."""
    link: Link | None = None
    """If set, the choice is for the target's levels."""
    is_led: bool = False
    """Whether one formula carries nearly everything. The kernel's job is then what that misses."""


def choose_kernel(problem: Problem) -> Chosen:
    settings, columns = problem.settings, problem.sample.x.shape[1]
    if problem.is_explained:
        return _as_plain(problem, columns**0.5, _SILENCING_ALPHA * problem.survey.count)
    if settings.bandwidth and problem.given_alpha:
        return _as_plain(problem, settings.bandwidth, problem.given_alpha)
    screened = screen(problem)
    is_led = problem.offer.loss < _LEADING_ERROR * screened.error
    learned = columns if problem.focus is None else len(problem.focus)
    if settings.bandwidth or columns == 1 or problem.units < max(_FEWEST_TO_LEARN, learned):
        return _as_plain(problem, screened.bandwidth, screened.alpha)._replace(is_led=is_led)
    if problem.focus is not None:
        rivals = [_focused(problem, problem.focus), _plain(problem, screened.bandwidth, screened.alpha)]
        choices = run_each("judge-kernel", [partial(score, problem, each) for each in rivals], local=True)
        # The columns were picked on the rows that judge them.
        flattery = learned / problem.units
        return Chosen(
            choices[int(choices[1].score - flattery < choices[0].score)], screened.bandwidth, None, is_led
        )
    problem, process, link = choose_scale(problem, is_led)
    if is_led and not problem.given_alpha:
        drawn = process.random_features()
        quiet = score(problem, drawn, (1, _SILENCING_FACTOR))
        if quiet.alpha > _SILENCING_FACTOR**0.5 * drawn.alpha:
            return Chosen(quiet, screened.bandwidth, None, is_led)
    return Chosen(
        _best_learned(problem, process, None if link else screened), screened.bandwidth, link, is_led
    )


def _focused(problem: Problem, focus: Array) -> Proposal:
    """A kernel learned on a few columns, and a small slope for each of the others."""
    narrow = problem.narrowed(focus)
    choice = _best_learned(narrow, learn_process(narrow, on_residuals=False), None)
    assert choice.model is not None
    design, (x, y, weights) = problem.design, problem.sample.arrays
    left = Rows(design.inputs(x), (y - choice.model.predict(x[:, focus])) / design.target.spreads[0], weights)
    # The kernel has variance 1, and the noise α.
    noise = float(np.average(left.y**2, weights=weights))
    slopes = np.full(x.shape[1], usual_slope(left, noise) * (choice.alpha / (noise or 1)) ** 0.5 + 1e-9)
    slopes[focus] = choice.design.linear.slopes
    fourier = replace(choice.design.fourier, columns_used=focus)
    return Proposal(Kernel(fourier, LinearBlock(slopes)), choice.alpha, choice.is_trained)


def _as_plain(problem: Problem, bandwidth: float, alpha: float) -> Chosen:
    return Chosen(accept(problem, _plain(problem, bandwidth, alpha)), bandwidth)


def _plain(problem: Problem, bandwidth: float, alpha: float) -> Proposal:
    return Proposal(kernel_at(problem, bandwidth, problem.settings.pairs), alpha)


def _best_learned(problem: Problem, process: LearnedProcess, screened: Screened | None) -> Choice:
    rivals: list[Callable[[], Proposal]] = [process.random_features]
    if problem.units >= FEWEST_TO_TRAIN:
        trained = partial(process.trained_features, problem.training_count)
        rivals = [partial(_refined, problem, trained), *rivals]
    # Tuning a few numbers for each column flatters a learned kernel's score by about this much.
    flattery = problem.sample.x.shape[1] / problem.units
    if screened and (flattery > _WIDE_SHARE or screened.error < _SMOOTH_ERROR):
        rivals.append(partial(_plain, problem, screened.bandwidth, screened.alpha))
    if screened and len(rivals) == 1:
        return accept(problem, rivals[0]())
    calls = [partial(_judged, propose) for propose in rivals]
    choices = run_each("judge-kernel", calls, problem, local=True)
    return min(choices, key=lambda each: each.score - flattery * (not each.design.fourier.is_learned))


def _judged(propose: Callable[[], Proposal], problem: Problem) -> Choice:
    return score(problem, propose())


def _refined(problem: Problem, propose: Callable[[], Proposal]) -> Proposal:
    """On every row at hand but those that will judge it."""
    proposal, plenty = propose(), problem.survey.plenty
    rows = problem.distinct.take(slice(problem.training_count))
    if plenty is not None:
        judges = problem.distinct.take(slice(problem.training_count, None))
        rows = plenty.take(~np.isin(keys_of(plenty), keys_of(judges)))
    rows = rows.weighted(rows.weights / rows.weights.max())
    design = problem.design.with_kernel(proposal.kernel).with_rounding(True)
    # A label's effect differs by fold, and a kernel that resolved this would learn the folds by heart.
    kernel = descent.refine(
        design, proposal.alpha * rows.weights.mean(), rows, problem.schema.columns_of(EFFECT)
    )
    return Proposal(kernel, proposal.alpha, is_trained=True)
