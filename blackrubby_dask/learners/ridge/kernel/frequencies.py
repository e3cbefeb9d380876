"""Trains the frequencies themselves: solve each batch's ridge exactly, then take one step on the map."""

import copy
from dataclasses import replace
from functools import partial

import numpy as np

from .... import native
from ....data import Rows
from ....execution import in_pairs, raise_if_cancelled
from ....native import Array, lapack
from ..features import Kernel, LinearBlock
from .adam import Adam
from .gaussian_process import LEAST_NOISE, Process, draw_batch
from .warps import Warps

# A step solves a ridge of twice this many columns, on twice as many rows again.
_TRAINED_PAIRS, _BATCH_ROWS = 256, 1024
_STEPS, _WARMUP_STEPS = 100, 5
_RATES = {
    "warps": 0.03,
    "directions": 0.2,
    "mixing": 0.02,
    "amplitudes": 0.03,
    "noise": 0.1,
}
# The posterior's diagonal is dear, and changes slowly.
_REFRESH_STEPS = 5
# The mixing matrix grows with the square of the columns.
_MOST_MIXED_COLUMNS = 256
# A copy lies about half the frequencies' spread from its parent, and starts weaker, as it is untrained.
_COPY_JITTER, _COPY_AMPLITUDE = 0.5, 0.4
# In logarithms. Training starts with ample noise, as random frequencies miss much;
_LEAST_STARTING_NOISE, _STARTING_NOISE_RISE = np.log(0.1), 0.3
# and the full width on all rows leaves less than a batch does.
_FINAL_NOISE_FALL = 0.35
# Keeps a single-precision Gram matrix positive definite.
_JITTER = 3e-5


def train(
    rows: Rows, warps: Warps, process: Process, pairs: int, rng: np.random.Generator
) -> tuple[Kernel, float]:
    """A kernel of at most `pairs` pairs, and its α."""
    trainer = _Trainer(warps, process, *process.draw(min(pairs, _TRAINED_PAIRS), rng))
    values = trainer.values
    adam = Adam(values, _RATES, _STEPS, warmup=_WARMUP_STEPS, by_row="directions")
    # Two trainers share the values. The second's gradient is one step stale, which momentum hides.
    trainers = trainer, copy.copy(trainer)
    with in_pairs() as both:
        for turn in range(_STEPS // 2):
            raise_if_cancelled()
            refresh = turn % _REFRESH_STEPS == 0
            steps = (
                partial(each.gradients, draw_batch(rows, _BATCH_ROWS, rng), refresh) for each in trainers
            )
            for gradients in both(*steps):
                adam.step(gradients)
    trained = process._replace(warps=values["warps"], noise=values["noise"] - _FINAL_NOISE_FALL)
    return trained.kernel(warps, trainer.radians(), np.exp(values["amplitudes"]))


def widened(kernel: Kernel, alpha: float, pairs: int, rng: np.random.Generator) -> tuple[Kernel, float]:
    """Jittered copies fill the width, so that the model keeps gaining from rows beyond the sample."""
    frequencies, amplitudes = kernel.fourier.frequencies, kernel.fourier.amplitudes
    parents = np.arange(pairs - len(amplitudes)) % len(amplitudes)
    jitter = rng.standard_normal((len(parents), len(amplitudes))) @ (frequencies * amplitudes[:, None])
    amplitudes = np.append(amplitudes, _COPY_AMPLITUDE * amplitudes[parents])
    size = float(np.linalg.norm(amplitudes))
    fourier = replace(
        kernel.fourier,
        frequencies=np.vstack([frequencies, frequencies[parents] + _COPY_JITTER * jitter]),
        amplitudes=amplitudes / size,
    )
    return Kernel(fourier, LinearBlock(kernel.linear.slopes / size)), alpha / size**2


class _Trainer:
    """Amplitudes and noise follow the marginal likelihood; frequencies and warps, its data term alone."""

    def __init__(self, warps: Warps, process: Process, radians: Array, amplitudes: Array) -> None:
        self._warps, self._linear_scales = warps, np.exp(process.linear_scales)
        self._reach = np.sqrt(np.exp(2 * process.amplitudes) @ np.exp(2 * process.inverse_lengths))
        self.values = {
            "warps": process.warps.copy(),
            "directions": radians / self._reach,
            "amplitudes": np.log(amplitudes),
            "noise": np.maximum(process.noise, _LEAST_STARTING_NOISE) + _STARTING_NOISE_RISE,
        }
        if len(self._reach) <= _MOST_MIXED_COLUMNS:
            self.values["mixing"] = np.eye(len(self._reach))
        self._width = 2 * len(radians) + len(self._reach) + 1
        # How far the data, rather than the prior, decides each weight.
        self._determined = np.zeros(self._width)

    def radians(self) -> Array:
        directions = self.values["directions"]
        return (directions @ self.values["mixing"] if "mixing" in self.values else directions) * self._reach

    def gradients(self, batch: Rows, refresh: bool) -> dict[str, Array]:
        values, radians, heaviest = self.values, self.radians(), batch.weights.max()
        turns, weights, fourier = radians / (2 * np.pi), batch.weights / heaviest, slice(2 * len(radians))
        noise = (np.exp(2 * values["noise"][0]) + LEAST_NOISE) / heaviest
        scales = np.concatenate([np.repeat(np.exp(values["amplitudes"]), 2), self._linear_scales, [1.0]])
        warped = self._warps(batch.x, values["warps"])
        dense = np.column_stack([batch.x, np.ones(len(weights)), batch.y])
        gram = np.zeros((self._width + 1, self._width + 1))
        native.accumulate(gram, turns, warped, dense, weights, rounded=True)
        solution = self._solve(gram, noise / scales**2, refresh)
        if solution is None:
            return {"noise": -np.ones(1)}

        features = native.features(turns, warped, weights, rounded=True)
        residuals = (
            np.sqrt(weights) * (batch.y - dense[:, :-1] @ solution[fourier.stop :])
            - features @ solution[fourier]
        )
        # A pair's derivative by its phase is the pair itself, weighted by its coefficients turned a quarter.
        turned = (solution[fourier].reshape(-1, 2)[:, ::-1] * np.array([1, -1], np.float32)).reshape(-1, 1)
        pull = (-residuals / noise).astype(np.float32)[:, None]
        by_features = ((pull * warped.astype(np.float32)).T @ features).T * turned
        by_radians = (by_features[::2] + by_features[1::2]) * self._reach
        by_warped = pull * (features @ (turned * np.repeat(radians, 2, axis=0).astype(np.float32)))
        gradients = {
            "warps": self._warps.gradient(batch.x, values["warps"], by_warped),
            "directions": by_radians @ values["mixing"].T if "mixing" in values else by_radians,
            "amplitudes": (self._determined - (solution / scales) ** 2)[fourier].reshape(-1, 2).sum(axis=1),
            "noise": np.array([len(weights) - self._determined.sum() - residuals @ residuals / noise]),
        }
        return gradients | ({"mixing": values["directions"].T @ by_radians} if "mixing" in values else {})

    def _solve(self, gram: Array, penalties: Array, refresh: bool) -> Array | None:
        factor = gram[:-1, :-1].astype(np.float32).T
        factor.flat[:: self._width + 1] = gram.diagonal()[:-1] * (1 + _JITTER) + penalties
        if not lapack.cholesky(factor):
            return None
        solution = lapack.solve_factor(factor, lapack.solve_factor(factor, gram[-1, :-1], transposed=True))
        if refresh:
            inverse = lapack.invert_factor(factor)
            self._determined = 1 - penalties * np.einsum("ij,ij->i", inverse, inverse)
        return solution
