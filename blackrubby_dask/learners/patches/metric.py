"""Learns the patches' two Matérn kernels, by the likelihood of batches of neighbours."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ...data import Rows
from ...execution import raise_if_cancelled
from ...native import Array, lapack
from ..ridge.kernel.adam import Adam
from .tree import grow

_STEPS, _RATE, _BATCHES, _BATCH_ROWS = 144, 0.35, 4, 160
# Who is a neighbour changes with the metric.
_REFRESH_STEPS = 16
# Learning ends there, unless neighbours say so many nats a row about each other.
_VERDICT_STEP, _LEAST_NATS = 32, 0.002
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
    rng = np.random.default_rng(seed)
    count, rows = owners.max() + 1, replace(rows, y=np.clip(rows.y, -_WILD, _WILD))
    # About the spacing of the batches, in few dimensions; in many, the whole cloud is one neighbourhood.
    start = max(np.log(len(rows) / 1000) / count, 0) - np.log(max(count - 2, 1)) / 2 + 0.5
    process = Process(np.log([[1.0], [4.0]]) + start + hints, np.log([0.5, 0.5]), np.log([0.6]))
    adam = Adam(process._asdict(), dict.fromkeys(process._fields, _RATE), _STEPS)
    gains: list[float] = []
    for step in range(_STEPS):
        raise_if_cancelled()
        if step == _VERDICT_STEP and np.mean(gains[-_REFRESH_STEPS * _BATCHES // 2 :]) < _LEAST_NATS:
            return None
        if step % _REFRESH_STEPS == 0:
            cells = grow(rows.x, process.scales[owners], 2 * _BATCH_ROWS, rng, is_pruned=True).leaves
        batches = [
            rows.take(rng.permutation(cells[k])[:_BATCH_ROWS])
            for k in rng.integers(len(cells), size=_BATCHES)
        ]
        results = [gradients(process, owners, batch) for batch in batches]
        gains += [gain for gain, _ in results]
        adam.step(
            {
                name: np.sum([getattr(slopes, name) for _, slopes in results], axis=0)
                for name in process._fields
            }
        )
    return process


def gradients(process: Process, owners: Array, batch: Rows) -> tuple[float, Process]:
    """The nats a row that the process gains on white noise, and the slopes of its negative log likelihood."""
    count, noise = len(batch), 1 / np.maximum(batch.weights, 1e-9)
    covariance, centred, parts = (
        np.diag(process.noise_variance * noise),
        batch.x - batch.x.mean(axis=0, dtype=np.float64),
        [],
    )
    for inverse_lengths, variance in zip(
        process.inverse_lengths, np.exp(2 * process.amplitudes), strict=True
    ):
        points = centred * np.exp(inverse_lengths[owners])
        norms = np.einsum("ij,ij->i", points, points)
        distances = np.sqrt(np.abs(norms + norms[:, None] - 2 * points @ points.T.copy()))
        decay = variance * np.exp(-np.minimum(distances, 60))
        distances += 1
        distances *= decay
        covariance += distances
        parts.append((points, distances, decay))
    if not lapack.cholesky(covariance.T):
        return 0.0, Process(np.zeros_like(process.inverse_lengths), np.zeros(2), -np.ones(1))
    half_log_determinant = np.log(covariance.diagonal()).sum()
    q = lapack.invert(covariance.T)
    solved = q @ batch.y
    white = (np.log(noise).sum() + batch.y**2 @ (1 / noise)) / 2
    q -= np.outer(solved, solved)
    by_lengths = []
    for points, _, decay in parts:
        decay *= q
        by_column = np.einsum("ij,ij->j", points, decay @ points - decay.sum(axis=1)[:, None] * points)
        by_lengths.append(np.bincount(owners, by_column))
    by_amplitudes = np.array([np.vdot(q, curve) for _, curve, _ in parts])
    slopes = Process(np.array(by_lengths), by_amplitudes, np.exp(2 * process.noise) * (q.diagonal() @ noise))
    return (white - half_log_determinant - solved @ batch.y / 2) / count, slopes
