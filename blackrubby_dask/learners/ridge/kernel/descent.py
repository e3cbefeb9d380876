"""Goes on training all the frequencies, together with their weights, on batches of many more rows."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from .... import native
from ....data import Rows
from ....execution import in_pairs, raise_if_cancelled
from ....native import Array
from ..features import Design, Kernel
from ..solvers import sampled

# A step takes two, one on each thread.
_BATCH_ROWS = 768
# The effort grows with the rows, up to about a second's work at the usual width.
_PASSES, _WORK_PER_PAIR = 16, 75_000
# A pair's cosine and sine cost as much as this many inputs.
_WAVE_WORK = 12
# In radians for a unit of input, and in shares of the typical weight.
_FREQUENCY_RATE, _WEIGHT_RATE = 0.056, 0.028
# Small weights are easier to train, so the start is a ridge on few rows with a raised α.
_STARTING_ROWS, _STARTING_ALPHA = 8192, 10
_MOMENTUM, _SMOOTHING, _WARMUP_STEPS = 0.82, 0.98, 25
# Of the mean square. A pair that training left idle may still serve the ridge.
_LEAST_VARIANCE = 0.3


def refine(design: Design, alpha: float, rows: Rows, held: Sequence[int]) -> Kernel:
    """`rows` are in random order, with a largest weight of 1. The frequencies in `held` columns stay."""
    fourier = design.fourier
    weights = sampled.pilot_weights(design, rows.take(slice(_STARTING_ROWS)), _STARTING_ALPHA * alpha)
    # Each step is even in all directions, once the inputs are scaled by how fast the kernel varies in them.
    reach = np.sqrt(fourier.amplitudes**2 @ fourier.frequencies**2) + 1e-300
    reach /= np.sqrt(np.mean(reach**2))
    is_trained = np.isin(np.arange(len(reach)), held, invert=True)
    pairs = np.hstack([weights[: fourier.width].reshape(-1, 2), fourier.frequencies / reach])
    x, left = np.empty((len(rows), len(reach))), np.empty(len(rows))
    for start in range(0, len(rows), _STARTING_ROWS):
        # A block at a time stays in the cache.
        block = slice(start, start + _STARTING_ROWS)
        inputs = design.read(rows.x[block])
        dense, x[block] = design.dense(inputs, rows.y[block]), fourier.warp(inputs) * reach
        left[block] = dense[:, -1] - dense[:, :-1] @ weights[design.dense_span]
    _descend(pairs, Rows(x, left, rows.weights), is_trained)
    variances = (pairs[:, :2] ** 2).sum(axis=1) + 1e-300
    variances += _LEAST_VARIANCE * variances.mean()
    amplitudes = np.sqrt(variances / variances.sum())
    return Kernel(replace(fourier, frequencies=pairs[:, 2:] * reach, amplitudes=amplitudes), design.linear)


def _descend(pairs: Array, rows: Rows, is_trained: Array) -> None:
    """Adam, in place. A row of `pairs` is two weights and a frequency, each of which has one step size."""
    visits = min(_PASSES * len(rows), _WORK_PER_PAIR * len(pairs) / (rows.x.shape[1] + _WAVE_WORK))
    steps = int(visits / (2 * _BATCH_ROWS))
    rates = np.array([_WEIGHT_RATE * np.sqrt(np.mean(pairs[:, :2] ** 2)), _FREQUENCY_RATE / (2 * np.pi)])
    parts, means, squares = (slice(2), slice(2, None)), np.zeros_like(pairs), np.zeros((2, len(pairs)))

    def pulls_of(batch: int) -> Array:
        start = batch * _BATCH_ROWS % max(len(rows) - _BATCH_ROWS, 1)
        x, y, weights = rows.take(slice(start, start + _BATCH_ROWS)).arrays
        waves = pairs[:, 2:], pairs[:, :2].ravel()
        return native.sweep(*waves, x, weights, y.copy(), rounded=True, by_frequency=True)

    with in_pairs() as both:
        for step in range(steps):
            raise_if_cancelled()
            pulls = np.add(*both(partial(pulls_of, 2 * step), partial(pulls_of, 2 * step + 1)))
            pulls[:, 2:] *= is_trained
            means *= _MOMENTUM
            means += pulls
            schedule = min((step + 1) / _WARMUP_STEPS, 1 - step / steps) * (1 - _MOMENTUM)
            for part, rate, square in zip(parts, rates, squares, strict=True):
                own = pulls[:, part]
                square += (1 - _SMOOTHING) * (np.einsum("ij,ij->i", own, own) / own.shape[1] - square)
                sizes = np.sqrt(square / (1 - _SMOOTHING ** (step + 1))) + 1e-300
                pairs[:, part] += means[:, part] * (schedule * rate / sizes)[:, None]
