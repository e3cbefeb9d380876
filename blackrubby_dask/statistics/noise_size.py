"""How large the residuals are, as a function of the prediction and of a few inputs."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from .. import native
from ..native import Array

# The size is a rough guide, so a few numbers describe it.
_SEGMENTS = 4
_MOST_INPUTS = 8
# In mean residuals. It keeps a residual that happens to be near zero from counting as an extreme.
_CUSHION = 0.1
_PENALTIES = np.array([1e12, 100, 10, 1])[:, None]
# In twice nats: what a size that varies must gain on an even one.
_LEAST_GAIN = 4


@dataclass(frozen=True)
class NoiseSize:
    """Its log is a sum of piecewise-linear maps: of the prediction, then of the inputs in `columns`."""

    columns: Array
    knots: Array
    levels: Array

    @classmethod
    def even(cls) -> Self:
        return cls(np.zeros(0, np.intp), np.zeros((1, 1)), np.zeros((1, 1)))

    @classmethod
    def fit(
        cls, x: Array, prediction: Array, residuals: Array, blur: float, units: Array | None
    ) -> tuple[Self, Array]:
        """Also the residuals over sizes that their own rows did not shape."""
        logs = np.log(np.abs(residuals) / np.abs(residuals).mean() + _CUSHION)
        logs -= logs.mean()
        # One row speaks for each unit.
        voting = slice(None) if units is None else np.unique(units, return_index=True)[1]
        columns = _telling_columns(x[voting], logs[voting])
        drivers = np.vstack([prediction, x[:, columns].T])
        places = np.linspace(0.02 * len(x), 0.98 * len(x) - 0.5, _SEGMENTS + 1).astype(int)
        knots, spacing = np.sort(drivers, axis=1)[:, places], blur * np.arange(_SEGMENTS + 1)
        knots[0] = np.maximum.accumulate(np.maximum.accumulate(knots[0] - spacing) + spacing)
        runs = np.diff(knots)
        ramps = (drivers[:, None] - knots[:, :-1, None]) / np.where(runs > 0, runs, np.inf)[..., None]
        ramps = np.clip(ramps, 0, 1)
        means = ramps.mean(axis=2)
        features = (ramps - means[..., None]).reshape(-1, len(x))
        rises, own_pulls = _ridge(features[:, voting], logs[voting])
        left_out = rises @ features - (own_pulls if units is None else own_pulls[units])
        rises = rises.reshape(runs.shape)
        levels = np.hstack([np.zeros((len(rises), 1)), rises.cumsum(axis=1)])
        levels -= (rises * means).sum(axis=1, keepdims=True)
        return cls(columns, knots, levels), residuals / np.exp(left_out)

    def __call__(self, x: Array, prediction: Array) -> Array:
        drivers = np.column_stack([prediction, x[:, self.columns]])
        return np.exp(native.warp(self.knots, self.levels, drivers).sum(axis=1))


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
    return np.sort(best[evidence[best] > _LEAST_GAIN + 2 * np.log(x.shape[1])])


def _ridge(features: Array, target: Array) -> tuple[Array, Array]:
    """The weights under the best penalty by leave-one-out, and what each row adds to its own fitted value."""
    values, vectors = np.linalg.eigh(features @ features.T)
    rotated = vectors.T @ features
    shrinks = 1 / (np.maximum(values, 0) + _PENALTIES)
    weights = shrinks * (rotated @ target)
    residuals = target - weights @ rotated
    errors = residuals / (1 - shrinks @ rotated**2)
    totals = np.einsum("ij,ij->i", errors, errors)
    totals[1:] *= 1 + _LEAST_GAIN / len(target)
    best = totals.argmin()
    return vectors @ weights[best], errors[best] - residuals[best]
