"""The second stage: chooses the kernel and the target's scale, on the sample."""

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
from .judging import FEWEST_TO_TRAIN, Choice, accept, judging_rows, score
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
# With so many rows at each value of a lone input, each value can have its own mean.
_ROWS_PER_LEVEL = 20
# Over the root of the judging rows, about three standard errors of a difference between scores.
_SCORE_DOUBT = 5
# On fewer rows, trained frequencies memorise some, which leaves the patches less to learn from, so doubt
# counts against them. On more it counts for them, as they go on gaining beyond the sample.
_EVEN_ROWS = 250_000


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
    if (
        settings.bandwidth
        or (columns == 1 and not _is_replicated(problem))
        or problem.units < max(_FEWEST_TO_LEARN, learned)
    ):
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
    drawn = None
    if is_led and not problem.given_alpha:
        proposal = process.random_features()
        drawn = score(problem, proposal, (1, _SILENCING_FACTOR))
        if drawn.alpha > _SILENCING_FACTOR**0.5 * proposal.alpha:
            return Chosen(drawn, screened.bandwidth, None, is_led)
    choice = _best_learned(problem, process, None if link else screened, drawn)
    return Chosen(choice, screened.bandwidth, link, is_led)


def _is_replicated(problem: Problem) -> bool:
    """Of one input. Patches add what its plain kernel is too smooth for, unless its values are few."""
    return problem.units > _ROWS_PER_LEVEL * len(np.unique(problem.sample.x))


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


def _best_learned(
    problem: Problem, process: LearnedProcess, screened: Screened | None, drawn: Choice | None = None
) -> Choice:
    """`drawn` has the process's random features, if they are scored already."""
    # Tuning a few numbers for each column flatters a learned kernel's score by about this much.
    flattery, plain = problem.sample.x.shape[1] / problem.units, None
    is_single = problem.sample.x.shape[1] == 1
    if screened and (is_single or flattery > _WIDE_SHARE or screened.error < _SMOOTH_ERROR):
        plain = score(problem, _plain(problem, screened.bandwidth, screened.alpha))
    may_train = problem.units >= FEWEST_TO_TRAIN
    best = drawn or (score if plain or may_train or not screened else accept)(
        problem, process.random_features()
    )
    if may_train:
        best = _best_trained(problem, process, best)
    return plain if plain and plain.score - flattery < best.score else best


def _best_trained(problem: Problem, process: LearnedProcess, drawn: Choice) -> Choice:
    """A few hundred trained frequencies show whether training the full width is worth it."""
    trained = process.trained_features(problem.training_count)
    doubt = _SCORE_DOUBT / judging_rows(problem) ** 0.5
    if not score(problem, trained).score < drawn.score + doubt * min(
        problem.survey.count / _EVEN_ROWS - 1, 1
    ):
        return drawn
    refined = score(problem, _refined(problem, process.widened(trained)))
    return refined if refined.score < drawn.score + doubt else drawn


def _refined(problem: Problem, proposal: Proposal) -> Proposal:
    """On every row at hand but those that will judge it."""
    plenty = problem.survey.plenty
    rows = problem.distinct.take(slice(problem.training_count))
    if plenty is not None:
        judges = problem.distinct.take(slice(problem.training_count, None))
        # Where the inputs take few values, the judges have them all.
        rows = max(plenty.take(~np.isin(keys_of(plenty), keys_of(judges))), rows, key=len)
    rows = rows.weighted(rows.weights / rows.weights.max())
    design = problem.design.with_kernel(proposal.kernel).with_rounding(True)
    # A label's effect differs by fold, and a kernel that resolved this would learn the folds by heart.
    kernel = descent.refine(
        design, proposal.alpha * rows.weights.mean(), rows, problem.schema.columns_of(EFFECT)
    )
    return Proposal(kernel, proposal.alpha, is_trained=True)
