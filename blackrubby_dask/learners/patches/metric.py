"""Learns the patches' two Matérn kernels, by the likelihood of batches of neighbours."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ...data import Rows
from ...execution import raise_if_cancelled
from ...native import Array
from ...native import patches as kernels
from ..ridge.kernel.adam import Adam

_STEPS, _RATE, _BATCHES, _BATCH_ROWS = 144, 0.35, 4, 256
# Who is a neighbour changes with the metric, most of all at first.
_REFRESH_STEPS = (0, 12, 32, 72)
# Learning ends there, unless in the last steps neighbours said so many nats a row about each other.
_VERDICT_STEP, _JUDGED_STEPS, _LEAST_NATS = 96, 24, 0.002
# In deviations. A wilder residual would swing its whole batch.
_WILD = 4
# Of the residuals' variance. It keeps the covariance positive definite.
_LEAST_NOISE = 1e-3


class Process(NamedTuple):
    """Logarithms, for residuals of variance 1."""

    inverse_lengths: Array
    """For each kernel and owner."""
    amplitudes: Array
    noise: Array

    def metric(self, owners: Array) -> Array:
        """As the core takes it."""
        return np.exp(2 * np.column_stack([self.inverse_lengths[:, owners], self.amplitudes]))

    @property
    def noise_variance(self) -> float:
        return float(np.exp(2 * self.noise[0])) + _LEAST_NOISE

    @property
    def scales(self) -> Array:
        """For each owner, one over a length scale that stands for both kernels'."""
        return np.sqrt(np.average(np.exp(2 * self.inverse_lengths), 0, np.exp(2 * self.amplitudes)))


def learn(rows: Rows, owners: Array, hints: Array, seed: list[int]) -> Process | None:
    """`None` if neighbours' residuals have nothing in common."""
    rng, members = np.random.default_rng(seed), np.flatnonzero(rows.weights)
    count, rows = owners.max() + 1, replace(rows, y=np.clip(rows.y, -_WILD, _WILD))
    deviation = np.sqrt(np.average(rows.weights[members] * rows.y[members] ** 2))
    if not deviation > 0:
        return None
    rows = replace(rows, y=rows.y / deviation)
    # About the spacing of the batches, in few dimensions; in many, the whole cloud is one neighbourhood.
    start = max(np.log(len(rows) / 1000) / count, 0) - np.log(max(count - 2, 1)) / 2 + 0.5
    process = Process(np.log([[1.0], [4.0]]) + start + hints, np.log([0.5, 0.5]), np.log([0.6]))
    adam = Adam(process._asdict(), dict.fromkeys(process._fields, _RATE), _STEPS)
    gains: list[float] = []
    for step in range(_STEPS):
        raise_if_cancelled()
        if step == _VERDICT_STEP and np.mean(gains[-_JUDGED_STEPS:]) < _LEAST_NATS:
            return None
        if step in _REFRESH_STEPS:
            tree = kernels.partition(rows.x, members, process.scales[owners], _BATCH_ROWS, rng)
            batches = _batches(tree)
        gain, slopes = gradients(process, owners, rows, batches[rng.integers(len(batches), size=_BATCHES)])
        gains.append(gain)
        adam.step(slopes._asdict())
    return process._replace(
        amplitudes=process.amplitudes + np.log(deviation), noise=process.noise + np.log(deviation)
    )


def _batches(tree: kernels.Tree) -> Array:
    """The rows of each leaf, padded with its first."""
    starts = np.append(0, tree.ends[:-1])[:, None]
    places = starts + np.arange(_BATCH_ROWS)
    return tree.order[np.where(places < tree.ends[:, None], places, starts)]


def gradients(process: Process, owners: Array, rows: Rows, batches: Array) -> tuple[float, Process]:
    """The nats a row that the process gains on white noise, and the slopes of its negative log likelihood."""
    sums = kernels.slopes(
        kernels.Residuals(process.metric(owners), process.noise_variance, *rows.arrays), batches
    )
    by_noise, gain = sums[:, -1]
    slopes = Process(
        np.array([np.bincount(owners, by_column) for by_column in sums[:, :-2]]),
        sums[:, -2],
        by_noise * np.exp(2 * process.noise) / process.noise_variance,
    )
    return gain / (np.count_nonzero(batches != batches[:, :1]) + len(batches)), slopes
