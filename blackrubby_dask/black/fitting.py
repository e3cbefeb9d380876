"""From a survey to a fitted model: choose a kernel on the sample, then solve on every row."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..data import Rows, Survey, Table, run_each
from ..intervals import CALIBRATION_ROWS
from ..native import Array
from . import gram
from .design import Columns, Design, Kernel, Scaler
from .model import FusedModel
from .proposals import Learner, Proposal, Screen
from .ridge import GramRidge, Ridge, SpectralRidge, on_rows
from .selection import Judge, rounding_share

_LEARNING_ROWS = 16_000
_JUDGING_ROWS = 1024
_SETTLING_ROWS = 2048
_FEWEST_TO_LEARN = 20
_FEWEST_TO_TRAIN = 600


@dataclass(frozen=True)
class Options:
    pairs: int
    alpha: float | None
    bandwidth: float | None
    most_columns: int
    select_rows: int
    select_pairs: int
    batch_size: int
    max_frequency: float
    seed: int


class Formulas(NamedTuple):
    """What the search offers: columns, the first of them its champion."""

    columns: Columns
    prices: Array
    loss: float
    """The champion's squared error, over the target's variance."""
    is_exact: bool


class Solution(NamedTuple):
    model: FusedModel
    alpha: float
    bandwidth: float
    scored: Rows
    residuals: Array
    """The leave-one-out residuals of `scored`."""
    normal_matrix: Callable[[], Array]
    """The Gram matrix of the model's columns."""
    penalties: Array


def sample_rows(columns: int, options: Options) -> int:
    """Wide data gets a smaller sample, to bound its memory."""
    return max(min(_LEARNING_ROWS + CALIBRATION_ROWS, 2**23 // columns), 2048, options.select_rows)


def fit(table: Table, survey: Survey, formulas: Formulas, options: Options) -> Solution:
    fitting = _Fitting(survey, formulas, options)
    proposal, design = fitting.choose_kernel()
    return fitting.solve(table, proposal, design)


class _Fitting:
    def __init__(self, survey: Survey, formulas: Formulas, options: Options) -> None:
        self.survey, self.formulas, self.options = survey, formulas, options
        sample = survey.sample
        self.everything = sample.head(len(sample))
        self.distinct = _distinct(self.everything)
        count = len(self.distinct)
        # The last rows of the sample shape no trained kernel, so they can judge it and calibrate intervals.
        self.training_count = count - min(max(count // 8, count - _LEARNING_ROWS), CALIBRATION_ROWS)
        self.mean_weight = survey.mean_weight
        x, y, weights = self.everything
        self.plain = partial(
            Kernel.plain, columns=x.shape[1], max_frequency=options.max_frequency, seed=options.seed
        )
        scalers = (
            Scaler.fit(x, weights, survey.x_ranges),
            Scaler.fit(y[:, None], weights, survey.ranges[:, -2:-1]),
        )
        self.design = Design(
            *scalers, self.plain(pairs=options.pairs, bandwidth=1.0), formulas.columns, rounded=False
        )
        # α as the user states it, in the unit that the learners use: a mean weight of 1.
        self.alpha = options.alpha and options.alpha / (survey.max_weight * self.mean_weight)

    def judge(self, ridge: Ridge, importance: Array, is_extrapolated: bool = False) -> Judge:
        # In the ridge's own objective, every row gives evidence but none is left out.
        evidence = (
            self.survey.count * self.mean_weight / 10 if is_extrapolated else np.count_nonzero(importance)
        )
        prices = self.formulas.prices / evidence
        is_plain = self.options.bandwidth is not None
        return Judge(ridge, importance, prices, self.options.most_columns, is_plain, is_extrapolated)

    def choose_kernel(self) -> tuple[Proposal, Design]:
        options = self.options
        if self.formulas.is_exact and not options.bandwidth:
            # Nothing is left for a kernel to fit.
            bandwidth = len(self.design.inputs.centres) ** 0.5
            return self.assess(partial(self.plain_proposal, bandwidth, 1e3 * self.survey.count))[:2]
        if options.bandwidth and self.alpha:
            return self.assess(partial(self.plain_proposal, options.bandwidth, self.alpha))[:2]
        rows = self.everything.take(self.distinct[: options.select_rows])
        screen = Screen(rows, min(options.select_pairs, options.pairs), self.plain, self.judge)
        bandwidth, screened = screen.run(self.design, options.bandwidth)
        plain = partial(self.plain_proposal, bandwidth, screened.alpha)
        if options.bandwidth or rows.x.shape[1] == 1 or len(self.distinct) < _FEWEST_TO_LEARN:
            return self.assess(plain)[:2]

        # Where one formula carries nearly everything, the kernel's job is what that formula misses.
        is_led = self.formulas.loss < 1.1 * screened.error
        learner = run_each("learn-kernel", [partial(self.learn, is_led)])[0]
        if is_led and not self.alpha:
            proposal, design, _ = self.assess(learner.random_features, factors=(1, 100))
            if proposal.alpha > 10 * learner.random_features().alpha:
                # The kernel is best left out: what the formula misses is noise.
                return proposal._replace(bandwidth=bandwidth), design
        makers: list[Callable[[], Proposal]] = [learner.random_features]
        if len(self.distinct) >= _FEWEST_TO_TRAIN:
            makers.insert(0, partial(learner.trained_features, self.training_count))
        # Tuning a few numbers for each column flatters a learned kernel by about this much.
        flattery = rows.x.shape[1] / len(self.distinct)
        # The plain kernel can win only where that is large, or on smooth and nearly noise-free data.
        if flattery > 0.02 or screened.error < 3e-3:
            makers.append(plain)
        factors = (1, 8) if len(makers) > 1 else ()
        assessed = run_each("judge-kernel", [partial(self.assess, maker, factors) for maker in makers])
        proposal, design, _ = min(
            assessed, key=lambda result: result[2] - flattery * (result[0].kernel.knots is None)
        )
        return proposal._replace(bandwidth=bandwidth), design

    def plain_proposal(self, bandwidth: float, alpha: float) -> Proposal:
        return Proposal(self.plain(pairs=self.options.pairs, bandwidth=bandwidth), alpha, bandwidth)

    def learn(self, on_residuals: bool) -> Learner:
        x, y, weights = self.everything.take(self.distinct[:_LEARNING_ROWS])
        target = self.design.target(y[:, None])
        if on_residuals:
            champion = self.design.columns(x)[:, :1]
            target -= champion * np.average(champion * target, axis=0, weights=weights)
            target = Scaler.fit(target, weights)(target)
        rows = Rows(self.design.inputs(x), target[:, 0], weights)
        return Learner.fit(
            rows, self.design.inputs(self.survey.x_ranges), self.options.pairs, self.options.seed
        )

    def assess(
        self, make: Callable[[], Proposal], factors: Sequence[float] = ()
    ) -> tuple[Proposal, Design, float]:
        """Settles a kernel's precision on the sample. Given `factors` for its α, scores it too."""
        is_contested = bool(factors)
        proposal = make()
        design = replace(self.design, kernel=proposal.kernel)
        design = replace(design, rounded=could_round(design, self.survey))
        if not (is_contested or design.rounded):
            return proposal, design, 0.0
        rows = self.everything.take(self.distinct if is_contested else self.distinct[-8000:])
        heaviest = rows.weights.max()
        rows = rows._replace(weights=rows.weights / heaviest)
        held = (
            len(self.distinct) - self.training_count
            if len(self.distinct) >= _FEWEST_TO_TRAIN
            else len(rows.y)
        )
        scored = slice(-min(held, _JUDGING_ROWS if is_contested else 128), None)
        importance = np.full(len(rows.y[scored]), 1 / rows.weights[scored].sum())
        alpha = (self.alpha or proposal.alpha) / heaviest
        alphas = (
            [alpha]
            if self.alpha or proposal.is_trained or not is_contested
            else [alpha * factor for factor in factors]
        )
        judge = self.judge(on_rows(design, rows, scored), importance)
        trial = judge.best(alphas)
        if design.rounded:
            # All the rows will weigh α as the sample weighs this smaller one.
            share = len(rows.y) / self.survey.count
            probe = trial if share > 0.3 else judge.trial(trial.alpha * share)
            if rounding_share(probe, self.options.pairs, 1 / self.mean_weight) > (
                0.01 if self.alpha else 0.003
            ):
                design = design.exact()
                if is_contested and proposal.kernel.knots is None:
                    trial = self.judge(on_rows(design, rows, scored), importance).best(alphas)
        return proposal._replace(alpha=trial.alpha * heaviest), design, trial.score

    def solve(self, table: Table, proposal: Proposal, design: Design) -> Solution:
        survey, sample = self.survey, self.survey.sample
        first = self.training_count if proposal.is_trained or len(sample) < survey.count else 0
        scored = np.arange(self.distinct[first] if first < len(self.distinct) else 0, len(sample))[
            -_SETTLING_ROWS:
        ]
        rows = sample.rows.take(scored)
        ridge: Ridge
        triangle = None
        if survey.count == len(sample) <= SpectralRidge.LARGEST:
            design = design.exact()
            ridge = SpectralRidge(design, sample.rows, scored)
        else:
            triangle = gram.of_table(table, design, survey.max_weight, self.options.batch_size)
            ridge = GramRidge(design, triangle, rows)
        # A row with a copy would vote for interpolation: leaving it out leaves the copy in.
        votes = self.everything.weights[scored] * _unrepeated(self.everything)[scored]
        votes = (
            votes
            if votes.sum() > 0.3 * self.everything.weights[scored].sum()
            else self.everything.weights[scored]
        )
        judge = self.judge(
            ridge, votes / votes.sum() / rows.weights, survey.count > 4 * max(design.width, len(scored))
        )
        alpha = (self.alpha or proposal.alpha) * self.mean_weight
        is_settled = self.alpha or (self.formulas.is_exact and not self.options.bandwidth)
        # A learned α falls only on strong evidence: too few rows are scored to show the rare wild ones.
        walk = (alpha / 10, 10, 0.003) if design.kernel.knots is None else (alpha, 4, 0.1)
        trial = judge.trial(alpha) if is_settled else judge.settle(*walk)
        model = FusedModel(replace(design, columns=design.columns.take(trial.chosen)), trial.weights)
        residuals = trial.residuals / np.sqrt(rows.weights) * design.target.spreads[0]
        chosen_alpha = self.options.alpha or trial.alpha * survey.max_weight
        used = [*range(design.base_width + 1), *(design.base_width + 1 + k for k in trial.chosen)]

        def normal_matrix() -> Array:
            upper = gram.unpack(
                gram.of_rows(sample.rows, design) if triangle is None else triangle, design.width
            )
            return (upper + np.triu(upper, 1).T)[np.ix_(used, used)]

        penalties = np.concatenate(
            [design.kernel.scales**-2, [0], np.full(len(trial.chosen), float(judge.penalises_columns))]
        )
        return Solution(
            model, chosen_alpha, proposal.bandwidth, rows, residuals, normal_matrix, trial.alpha * penalties
        )


def could_round(design: Design, survey: Survey) -> bool:
    """Whether the integer kernel would save time, and single precision would resolve the phases."""
    warped = design.kernel.warp(design.inputs(survey.sample.rows.x[:256]))
    turns = np.abs(design.kernel.frequencies) @ np.abs(warped).mean(axis=0)
    is_large = survey.count * (2 * len(turns)) ** 2 > 1e10
    return bool(is_large and turns.max() < 300 and survey.mean_weight > 0.01)


def _row_keys(rows: Rows) -> pd.Series:
    return pd.util.hash_pandas_object(pd.DataFrame(np.column_stack([rows.x, rows.y])), index=False)


def _distinct(rows: Rows) -> Array:
    """The first of each set of identical rows, unless repeats are the rule, as they are on a few levels."""
    first = np.flatnonzero(~_row_keys(rows).duplicated().to_numpy())
    return first if len(first) > 0.5 * len(rows.y) else np.arange(len(rows.y))


def _unrepeated(rows: Rows) -> Array:
    return ~_row_keys(rows).duplicated(keep=False).to_numpy()
