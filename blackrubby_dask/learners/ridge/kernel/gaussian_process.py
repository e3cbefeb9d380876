"""Learns warps and length scales from an exact Gaussian process, on small batches of rows.

The covariance is a linear kernel plus two Matérn-5/2 kernels, each with a length scale for every input.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import gammaincinv

from ....data import Rows
from ....execution import raise_if_cancelled
from ....native import Array, lapack
from ..features import FourierBlock, Kernel, LinearBlock
from .adam import Adam
from .warps import Warps

# Enough for the logarithm of a length scale to travel about 6.
_STEPS, _RATE = 48, 0.18
# A step's cost grows with the cube of this.
_BATCH_ROWS = 384
# These keep the covariance positive definite and finite.
LEAST_NOISE, _LEAST_WEIGHT = 1e-6, 1e-9
# The prior on length scales grows with the columns for each row, up to a strength that few rows can overcome.
_PRIOR_PER_COLUMN, _STRONGEST_PRIOR = 20, 2

# With more noise than this share of the variance, single precision factors a covariance in half the time.
_ROUGH_NOISE = 1e-3
# A kernel is level from this distance on, at 3e-7. Smaller values would end as slow subnormal numbers.
_REACH = 20


class Process(NamedTuple):
    """Every field but the first is a logarithm."""

    warps: Array
    inverse_lengths: Array
    amplitudes: Array
    linear_scales: Array
    noise: Array
    shared_noise: Array
    """The size of each group's own offset."""

    def draw(self, pairs: int, rng: np.random.Generator) -> tuple[Array, Array]:
        """Frequencies in radians, and their amplitudes. Radii are stratified, with the tail oversampled."""
        frequencies, amplitudes = [], []
        for share, inverse_lengths, amplitude in zip(
            (pairs - pairs // 2, pairs // 2), self.inverse_lengths, self.amplitudes, strict=True
        ):
            quantiles = (np.arange(share) + 0.5) / max(share, 1)
            radii = np.sqrt(2.5 / gammaincinv(2.5, quantiles**3))
            frequencies.append(
                rng.standard_normal((share, len(inverse_lengths))) * radii[:, None] * np.exp(inverse_lengths)
            )
            amplitudes.append(np.exp(amplitude) * quantiles / np.linalg.norm(quantiles))
        return np.vstack(frequencies), np.concatenate(amplitudes)

    @property
    def noise_variance(self) -> float:
        return float(np.exp(2 * self.noise[0])) + LEAST_NOISE

    def kernel(self, warps: Warps, radians: Array, amplitudes: Array) -> tuple[Kernel, float]:
        """A kernel of unit variance, and the α that stands for the noise."""
        size = np.linalg.norm(amplitudes)
        linear_scales = np.exp(self.linear_scales) / size
        fourier = FourierBlock(
            radians / (2 * np.pi), amplitudes / size, warps.knots, warps.levels(self.warps)
        )
        return Kernel(fourier, LinearBlock(linear_scales)), (
            self.noise_variance + float(np.exp(2 * self.shared_noise[0]))
        ) / size**2


def draw_batch(rows: Rows, size: int, rng: np.random.Generator) -> Rows:
    return rows if len(rows) <= size else rows.take(rng.choice(len(rows), size, replace=False))


def fit(rows: Rows, warps: Warps, rng: np.random.Generator) -> Process:
    """`rows` are standardised. A row's weight divides its noise."""
    columns = rows.x.shape[1]
    # The start: a broad kernel that carries most of the variance, a fine one, weak slopes and some noise.
    process = Process(
        warps=warps.start(),
        inverse_lengths=np.log([[0.5], [2.0]]) - 0.5 * np.log(np.full(columns, columns)),
        amplitudes=np.log([1.0, 0.3]),
        linear_scales=np.full(columns, np.log(0.2 / columns**0.5)),
        noise=np.log([0.3]),
        shared_noise=np.array([-np.inf if rows.groups is None else np.log(0.3)]),
    )
    # Steps on few rows are cheap, and the more columns they have, the more a prior is needed.
    steps = _STEPS * (2 if len(rows) <= _BATCH_ROWS else 1)
    prior = min(_STRONGEST_PRIOR, _PRIOR_PER_COLUMN * columns / len(rows)) * min(1, _BATCH_ROWS / len(rows))
    adam = Adam(process._asdict(), dict.fromkeys(process._fields, _RATE), steps)
    # Until it has freed a larger block, glibc maps each step's matrices afresh, which doubles the time.
    np.empty(15 * _BATCH_ROWS**2)
    for _ in range(steps):
        raise_if_cancelled()
        slopes = gradients(process, warps, draw_batch(rows, _BATCH_ROWS, rng))
        for name in slopes.keys() & {"inverse_lengths", "linear_scales"}:
            # A heavy-tailed prior holds the inputs alike, until the data clearly tells one apart.
            values = getattr(process, name)
            apart = values - values.mean(axis=-1, keepdims=True)
            slopes[name] += prior * apart / (1 + apart**2 / 4)
        adam.step(slopes)
    return process


def gradients(process: Process, warps: Warps, batch: Rows) -> dict[str, Array]:
    """Of the negative log marginal likelihood, which is ½ tr(Q dK) with Q = K⁻¹ - K⁻¹y yᵀK⁻¹."""
    count = len(batch.y)
    warped, linear = warps(batch.x, process.warps), batch.x * np.exp(process.linear_scales)
    noise = 1 / np.maximum(batch.weights, _LEAST_WEIGHT)
    with_constant = np.hstack([linear, np.ones((count, 1))])
    total = np.exp(2 * process.amplitudes).sum() + np.vdot(with_constant, with_constant) / count
    dtype = np.float32 if process.noise_variance * noise.min() > _ROUGH_NOISE * total else np.float64
    # Two copies keep NumPy from its symmetric product, which is the slower one for so few columns.
    covariance = with_constant.astype(dtype) @ with_constant.T.astype(dtype)
    covariance.flat[:: count + 1] += process.noise_variance * noise
    is_shared = None if batch.groups is None else batch.groups[:, None] == batch.groups
    if is_shared is not None:
        covariance[is_shared] += np.exp(2 * process.shared_noise[0])
    parts = []
    for inverse_lengths, amplitude in zip(process.inverse_lengths, process.amplitudes, strict=True):
        points, variance = warped * np.exp(inverse_lengths), float(np.exp(2 * amplitude))
        curve, decay = _matern(points, dtype)
        covariance += variance * curve
        parts.append((points, variance, curve, decay))

    if not lapack.cholesky(covariance.T):
        return {"noise": -np.ones(1)}
    q = lapack.invert(covariance.T)
    solved = q @ batch.y.astype(dtype)
    q -= np.outer(solved, solved)

    by_points = []
    for points, variance, _, decay in parts:
        decay *= q
        # A point does not pull on itself, and that large term would cost digits.
        decay.flat[:: count + 1] = 0
        sums = decay @ np.hstack([points, np.ones((count, 1))], dtype=dtype)
        by_points.append(5 / 3 * variance * (sums[:, :-1] - sums[:, -1:] * points))
    by_warped = np.einsum("gij,gj->ij", by_points, np.exp(process.inverse_lengths))
    return {
        "warps": warps.gradient(batch.x, process.warps, by_warped),
        "inverse_lengths": np.array(
            [np.einsum("ij,ij->j", by, part[0]) for by, part in zip(by_points, parts, strict=True)]
        ),
        "amplitudes": np.array([variance * np.vdot(q, curve) for _, variance, curve, _ in parts]),
        "linear_scales": np.einsum("ij,ij->j", q @ linear.astype(dtype), linear),
        "noise": np.exp(2 * process.noise) * (q.diagonal() @ noise),
        "shared_noise": np.exp(2 * process.shared_noise) * (0 if is_shared is None else q[is_shared].sum()),
    }


def _matern(points: Array, dtype: type) -> tuple[Array, Array]:
    """`(1 + r + r²/3) exp(-r)` and `(1 + r) exp(-r)`, where r is √5 times the distance between two points."""
    norms, ones = np.einsum("ij,ij->i", points, points)[:, None], np.ones((len(points), 1))
    exact = np.hstack([points, norms, ones]) @ np.hstack([-10 * points, 5 * ones, 5 * norms]).T
    # In place where it can be, as each new matrix is another pass through memory.
    curve = exact.astype(dtype, copy=False)
    decay = np.sqrt(np.clip(curve, 0, _REACH**2, out=curve))
    fall = np.negative(decay)
    np.exp(fall, out=fall)
    decay += 1
    decay *= fall
    curve *= fall
    curve *= 1 / 3
    curve += decay
    return curve, decay
