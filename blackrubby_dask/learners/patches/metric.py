"""Learns the patches' two Matérn kernels, by the likelihood of batches of neighbours."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from ...data import Rows
from ...execution import raise_if_cancelled, run_each
from ...native import Array
from ...native import patches as kernels
from ..ridge.kernel.adam import Adam


class _Plan(NamedTuple):
    steps: int
    rate: float
    refreshes: tuple[int, ...]
    """The steps at which neighbours are found again, as they change with the metric."""


_COLD, _WARM = _Plan(144, 0.35, (0, 12, 32, 72)), _Plan(48, 0.2, (0,))
_BATCHES, _BATCH_ROWS = 4, 256
_MOST_OWNERS = 32
# The squared slopes by a kernel's lengths, over the last few steps, say how much it links rows.
_FORGETTING, _DEAD_SHARE = 0.25, 0.003
# A coordinate is dropped if this many of its deviations are less than a length scale.
_FLAT_DEVIATIONS = 8
# A process counts if, in its last steps, neighbours said so many nats a row about each other,
_JUDGED_STEPS, _LEAST_NATS = 40, 0.002
# and this share of what they said under the best one.
_LEAST_SHARE = 0.25
# So many rows, sorted along a coordinate, must agree with the next by so many standard errors.
_SORTED_ROWS, _LEAST_ERRORS = 2**15, 4
# The logarithm of an inverse length scale at which a coordinate hardly counts.
_FLAT = -2.0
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

    def keeping(self, is_kept: Array) -> "Process":
        return self._replace(inverse_lengths=self.inverse_lengths[:, is_kept])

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


def learn(rows: Rows, owners: Array, hints: Array, seed: Sequence[int]) -> list[Process]:
    """The processes that different starts lead to, the most telling first. Rows of weight 0 are not seen."""
    count, seen = owners.max() + 1, rows.take(np.flatnonzero(rows.weights)[:_SORTED_ROWS])
    # About the spacing of the batches, in few dimensions; in many, the whole cloud is one neighbourhood.
    even = np.full(count, max(np.log(len(rows) / 1000) / count, 0) - np.log(max(count - 2, 1)) / 2 + 0.5)
    # Any start can end in a poor optimum.
    scales = [even + hints, even, *_along_one(seen, owners, len(rows))]
    starts = [Process(np.log([[1.0], [4.0]]) + each, np.log([0.5, 0.5]), np.log([0.6])) for each in scales]
    return _telling(rows, owners, starts, _COLD, seed)


def adapt(rows: Rows, owners: Array, starts: Sequence[Process], seed: Sequence[int]) -> list[Process]:
    """As `learn`, from processes that suit a sample of all the rows."""
    return _telling(rows, owners, starts, _WARM, seed)


def _telling(
    rows: Rows, owners: Array, starts: Sequence[Process], plan: _Plan, seed: Sequence[int]
) -> list[Process]:
    y = np.clip(rows.y, -_WILD, _WILD)
    deviation = np.sqrt(rows.weights @ y**2 / np.count_nonzero(rows.weights))
    if not deviation > 0:
        return []
    calls = [partial(_descend, start, plan, [*seed, k]) for k, start in enumerate(starts)]
    found = run_each("metric", calls, replace(rows, y=y / deviation), owners, local=True)
    found.sort(key=lambda each: -each[0])
    return [
        each._replace(amplitudes=each.amplitudes + np.log(deviation), noise=each.noise + np.log(deviation))
        for gain, each in found
        if gain > max(_LEAST_NATS, _LEAST_SHARE * found[0][0])
    ]


def worthwhile(processes: Sequence[Process]) -> Array:
    """Which owners are worth their coordinates."""
    scales = np.max([process.scales for process in processes], axis=0)
    return scales >= max(min(1 / _FLAT_DEVIATIONS, scales.max()), np.sort(scales)[-_MOST_OWNERS:][0])


def _along_one(rows: Rows, owners: Array, count: int) -> list[Array]:
    """A start for residuals that go together along one coordinate, as those of one day do."""
    scaled = np.clip(rows.y, -_WILD, _WILD) * np.sqrt(rows.weights)
    firsts = np.unique(owners, return_index=True)[1]
    ordered = (scaled[np.argsort(rows.x[:, column])] for column in firsts)
    evidence = np.array([each[1:] @ each[:-1] for each in ordered]) * len(rows) ** 0.5
    if len(firsts) == 1 or not evidence.max() > _LEAST_ERRORS * (scaled @ scaled):
        return []
    return [np.where(np.arange(len(firsts)) == evidence.argmax(), np.log(count / _BATCH_ROWS), _FLAT)]


def _descend(
    start: Process, plan: _Plan, seed: Sequence[int], rows: Rows, owners: Array
) -> tuple[float, Process]:
    """Also the nats a row that it gained in its last steps."""
    rng, members = np.random.default_rng(seed), np.flatnonzero(rows.weights)
    process = Process(*map(np.copy, start))
    adam = Adam(process._asdict(), dict.fromkeys(process._fields, plan.rate), plan.steps)
    gains: list[float] = []
    information = np.zeros(2)
    for step in range(plan.steps):
        raise_if_cancelled()
        if step in plan.refreshes:
            _revive(process, information)
            information[:] = 0
            batches = _batches(kernels.partition(rows.x, members, process.scales[owners], _BATCH_ROWS, rng))
        gain, slopes = gradients(process, owners, rows, batches[rng.integers(len(batches), size=_BATCHES)])
        gains.append(gain)
        information += (slopes.inverse_lengths**2).sum(axis=1) - _FORGETTING * information
        adam.step(slopes._asdict())
    _revive(process, information)
    return float(np.mean(gains[-_JUDGED_STEPS:])), process


def _revive(process: Process, information: Array) -> None:
    """A kernel too short to link any rows is only noise, and blurs who is a neighbour. It starts anew."""
    dead, live = np.argsort(information)
    if information[dead] < _DEAD_SHARE * information[live]:
        process.noise[0] = np.logaddexp(2 * process.noise[0], 2 * process.amplitudes[dead]) / 2
        process.inverse_lengths[dead] = process.inverse_lengths[live] + 1
        process.amplitudes[dead] = process.amplitudes[live] - 2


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
