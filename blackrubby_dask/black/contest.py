"""Chooses the kernel, and the precision of its Gram matrix, on the sample."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from ..data import Rows, Survey, run_each
from .design import Design, Scaler
from .proposals import Learner, Proposal, Screen
from .ridge import on_rows
from .selection import rounding_share
from .setting import LEARNING_ROWS, Setting

_JUDGING_ROWS = 1024
_FEWEST_TO_LEARN = 20
_FEWEST_TO_TRAIN = 600


class Contest(Setting):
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
            drawn = learner.random_features()
            proposal, design, _ = self.assess(lambda: drawn, factors=(1, 100))
            if proposal.alpha > 10 * drawn.alpha:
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
        x, y, weights = self.everything.take(self.distinct[:LEARNING_ROWS])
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


def could_round(design: Design, survey: Survey) -> bool:
    """Whether the integer kernel would save time, and single precision would resolve the phases."""
    warped = design.kernel.warp(design.inputs(survey.sample.rows.x[:256]))
    turns = np.abs(design.kernel.frequencies) @ np.abs(warped).mean(axis=0)
    is_large = survey.count * (2 * len(turns)) ** 2 > 1e10
    return bool(is_large and turns.max() < 300 and survey.mean_weight > 0.01)
