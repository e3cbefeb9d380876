"""Kernels learned from the sample, each with a first guess at α."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ....data import Rows
from ..features import Kernel, Scaler
from ..problem import LEARNING_ROWS, Problem
from . import frequencies, gaussian_process
from .warps import Warps


class Proposal(NamedTuple):
    kernel: Kernel
    alpha: float
    """For weights of mean 1."""
    is_trained: bool = False
    """Whether the kernel has so many parameters that only held-out rows can judge it."""


@dataclass(frozen=True)
class LearnedProcess:
    rows: Rows
    """Standardised."""
    warps: Warps
    process: gaussian_process.Process
    pairs: int
    seed: int
    mean_weight: float
    """Above 1 where rows are merged."""

    def random_features(self) -> Proposal:
        drawn = self.process.draw(self.pairs, np.random.default_rng([self.seed, 2]))
        kernel, alpha = self.process.kernel(self.warps, *drawn)
        return Proposal(kernel, alpha * self.mean_weight)

    def trained_features(self, count: int) -> Proposal:
        """A few hundred, from the first `count` rows."""
        rows, rng = self.rows.take(slice(count)), np.random.default_rng([self.seed, 3])
        kernel, alpha = frequencies.train(rows, self.warps, self.process, self.pairs, rng)
        return Proposal(kernel, alpha * self.mean_weight, is_trained=True)

    def widened(self, trained: Proposal) -> Proposal:
        rng = np.random.default_rng([self.seed, 7])
        return Proposal(*frequencies.widened(trained.kernel, trained.alpha, self.pairs, rng), is_trained=True)


def learn_process(problem: Problem, on_residuals: bool) -> LearnedProcess:
    """A Gaussian process for the target, or for what the champion leaves of it."""
    design, settings = problem.design, problem.settings
    given = problem.distinct.take(slice(LEARNING_ROWS))
    x, y, weights = given.arrays
    inputs, target = design.read(x), design.target(y[:, None])
    if on_residuals:
        champion = design.formulas.columns(inputs)[:, :1]
        target -= champion * np.average(champion * target, axis=0, weights=weights)
        target = Scaler.fit(target, weights)(target)
    rows = Rows(inputs.standardised, target[:, 0], weights / weights.mean(), groups=given.groups)
    warps = Warps(rows.x, design.inputs(problem.survey.x_ranges))
    process = gaussian_process.fit(rows, warps, np.random.default_rng([settings.seed, 1]))
    return LearnedProcess(rows, warps, process, settings.pairs, settings.seed, float(weights.mean()))
