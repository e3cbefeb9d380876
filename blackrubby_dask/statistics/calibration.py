"""Prediction intervals: a model of the noise's size, and the quantiles of residuals divided by it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from .. import native
from ..native import Array

CALIBRATION_ROWS = 4096
"""Enough to place a 90% interval's coverage within half a point."""

# The noise's size is a rough guide, so a few numbers describe it.
_SEGMENTS = 4
_MOST_INPUTS = 8
_STORED_SCORES = 1024
# In mean residuals. It keeps a residual that happens to be near zero from counting as an extreme.
_CUSHION = 0.1
# A row that a model fits by itself has no leave-one-out residual; this bounds the correction.
_LEAST_FREEDOM = 0.05


@dataclass(frozen=True)
class Calibration:
    columns: Array
    """The inputs that the noise depends on."""
    knots: Array
    levels: Array
    """The log of the noise's size is a sum of piecewise-linear maps: of the prediction, then of `columns`."""
    probabilities: Array
    scores: Array
    widening: float = 1.0
    """How much the scores understate those of new rows."""

    def noise_size(self, x: Array, prediction: Array) -> Array:
        drivers = np.column_stack([prediction, x[:, self.columns]])
        return np.exp(native.warp(self.knots, self.levels, drivers).sum(axis=1))

    def bounds(self, predict: Callable[[Array], Array], alpha: float) -> Callable[[Array], Array]:
        lower, middle, upper = np.interp([alpha / 2, 0.5, 1 - alpha / 2], self.probabilities, self.scores)
        return partial(self._bounds, predict, middle + self.widening * (np.array([lower, upper]) - middle))

    def _bounds(self, predict: Callable[[Array], Array], scores: Array, x: Array) -> Array:
        prediction = predict(x)
        return prediction[:, None] + self.noise_size(x, prediction)[:, None] * scores


def calibrate(x: Array, y: Array, residuals: Array) -> Calibration:
    """`residuals` must be out of sample: each from a model that its own row did not shape."""
    usable = np.isfinite(residuals)
    x, prediction, residuals = (
        (x, y - residuals, residuals)
        if usable.all()
        else (x[usable], (y - residuals)[usable], residuals[usable])
    )
    count = len(residuals)
    typical = np.abs(residuals).mean() if count else 0.0
    if typical == 0:
        return Calibration(
            np.zeros(0, np.intp), np.zeros((1, 1)), np.zeros((1, 1)), np.array([0.5]), np.zeros(1)
        )
    sizes = np.log(np.abs(residuals) / typical + _CUSHION)
    sizes -= sizes.mean()
    columns = _telling_columns(x, sizes)
    drivers = np.vstack([prediction, x[:, columns].T])
    knots = np.sort(drivers, axis=1)[
        :, np.linspace(0.02 * count, 0.98 * count - 0.5, _SEGMENTS + 1).astype(int)
    ]
    runs = np.diff(knots)
    ramps = np.clip(
        (drivers[:, None] - knots[:, :-1, None]) / np.where(runs > 0, runs, np.inf)[..., None], 0, 1
    )
    means = ramps.mean(axis=2)
    rises, left_out = _ridge((ramps - means[..., None]).reshape(-1, count), sizes)
    rises = rises.reshape(runs.shape)
    levels = np.hstack([np.zeros((len(rises), 1)), rises.cumsum(axis=1)]) - (rises * means).sum(
        axis=1, keepdims=True
    )
    ranks = np.unique(np.linspace(0, count - 1, _STORED_SCORES).round().astype(int))
    return Calibration(
        columns, knots, levels, (ranks + 1) / (count + 1), np.sort(residuals / np.exp(left_out))[ranks]
    )


def _telling_columns(x: Array, sizes: Array) -> Array:
    """The inputs along which, or away from whose centre, the residuals clearly grow."""
    centred = x.T - x.mean(axis=0)[:, None]
    centred /= np.maximum(np.abs(centred).max(axis=1, keepdims=True), 1e-300)
    distances = np.abs(centred)
    distances -= distances.mean(axis=1, keepdims=True)
    evidence: Any = sum(
        (v @ sizes) ** 2 / np.maximum(np.einsum("ij,ij->i", v, v) * sizes.var(), 1e-300)
        for v in (centred, distances)
    )
    best = np.argsort(-evidence)[:_MOST_INPUTS]
    return np.sort(best[evidence[best] > 4 + 2 * np.log(x.shape[1])])


def _ridge(features: Array, target: Array) -> tuple[Array, Array]:
    """The weights under the best penalty by leave-one-out, and the left-out fitted values."""
    values, vectors = np.linalg.eigh(features @ features.T)
    rotated = vectors.T @ features
    shrinks = 1 / (np.maximum(values, 0) + np.array([1e12, 100, 10, 1])[:, None])
    weights = shrinks * (rotated @ target)
    errors = (target - weights @ rotated) / (1 - shrinks @ rotated**2)
    best = np.einsum("ij,ij->i", errors, errors).argmin()
    return vectors @ weights[best], target - errors[best]


def left_out_residuals(residuals: Array, derivatives: Array, weights: Array, share: float) -> Array:
    """Leave-one-out residuals of a least-squares fit, of whose data these rows are the given share."""
    columns = derivatives * np.sqrt(weights)[:, None]
    if columns.shape[1] == 0 or not np.isfinite(columns).all():
        return residuals
    leverages = share * (np.linalg.qr(columns)[0] ** 2).sum(axis=1)
    return residuals / np.maximum(1 - leverages, _LEAST_FREEDOM)
