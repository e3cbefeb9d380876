"""The kernels that compete to be the model's, each with a first guess at α."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from ..data import Rows, run_each
from ..native import Array
from . import frequencies, gaussian_process
from .design import Design, Kernel
from .ridge import on_rows
from .selection import Judge, Trial
from .warps import Warps

_BANDWIDTHS = 2.0 ** np.arange(-2, 4)
_ALPHAS_PER_ROW = 10.0 ** np.arange(-12, 2)


class Proposal(NamedTuple):
    kernel: Kernel
    alpha: float
    """For weights of mean 1."""
    bandwidth: float = 0.0
    """Of the best plain kernel."""
    is_trained: bool = False
    """Whether the kernel has so many parameters that only held-out rows can judge it."""


@dataclass(frozen=True)
class Screen:
    """Exact leave-one-out over bandwidths and α, at a reduced width."""

    rows: Rows
    pairs: int
    plain: Callable[..., Kernel]
    judge: Callable[..., Judge]

    def run(self, design: Design, bandwidth: float | None) -> tuple[float, Trial]:
        columns = self.rows.x.shape[1]
        grid = _BANDWIDTHS * columns**0.5 if columns > 1 else 4 * _BANDWIDTHS
        widths = [bandwidth] if bandwidth else grid.tolist()
        trials = run_each("screen", [partial(self._trial, design, width) for width in widths], local=True)
        return min(zip(widths, trials, strict=True), key=lambda pair: pair[1].score)

    def _trial(self, design: Design, bandwidth: float) -> Trial:
        kernel = self.plain(pairs=self.pairs, bandwidth=bandwidth)
        rows = self.rows._replace(weights=self.rows.weights / self.rows.weights.max())
        ridge = on_rows(replace(design, kernel=kernel, rounded=False), rows, slice(None))
        trial = self.judge(ridge, np.full(len(rows.y), 1 / ridge.total_weight)).best(
            _ALPHAS_PER_ROW * ridge.total_weight
        )
        return trial._replace(alpha=trial.alpha * self.rows.weights.max())


@dataclass(frozen=True)
class Learner:
    """Learns kernels from standardised rows."""

    rows: Rows
    warps: Warps
    process: gaussian_process.Process
    pairs: int
    seed: int

    @classmethod
    def fit(cls, rows: Rows, ranges: Array, pairs: int, seed: int) -> "Learner":
        warps = Warps(rows.x, ranges)
        return cls(
            rows, warps, gaussian_process.fit(rows, warps, np.random.default_rng([seed, 1])), pairs, seed
        )

    def random_features(self) -> Proposal:
        drawn = self.process.draw(self.pairs, np.random.default_rng([self.seed, 2]))
        kernel, alpha = self.process.kernel(self.warps, *drawn)
        return Proposal(kernel, alpha * max(1, 1e-3 / self.process.noise_variance))

    def trained_features(self, count: int) -> Proposal:
        """From the first `count` rows."""
        train = partial(frequencies.train, self.rows.take(slice(count)), self.warps, self.process)
        return Proposal(*train(self.pairs, np.random.default_rng([self.seed, 3])), is_trained=True)
