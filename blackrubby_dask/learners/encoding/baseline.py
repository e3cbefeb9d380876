"""A quick additive model of the sample, so that a label is not credited with what other columns do."""

from collections.abc import Callable
from functools import partial

import numpy as np

from ... import native
from ...data import Rows
from ...data.encoder import Encoder
from ...native import Array

_SEGMENTS = 4
_ROWS = 8192
# In rows' worth of a ramp from 0 to 1.
_PENALTY = 3.0
# The solve grows with the cube of this.
_MOST_FEATURES = 400


def fit_baseline(encoder: Encoder, sample: Rows) -> Callable[[Array], Array]:
    rows = sample.take(slice(_ROWS))
    mean = float(np.average(rows.y, weights=rows.weights))
    if not 0 < len(encoder.features) <= _MOST_FEATURES:
        return partial(_constant, mean)
    x = encoder(rows.x)
    knots = np.quantile(x, np.linspace(0, 1, _SEGMENTS + 1), axis=0, method="nearest").T
    runs = np.diff(knots)
    ramps = np.clip((x[:, :, None] - knots[:, :-1]) / np.where(runs > 0, runs, np.inf), 0, 1)[:, runs > 0]
    means = np.average(ramps, axis=0, weights=rows.weights)
    weighted = (ramps - means) * rows.weights[:, None]
    rises = np.zeros_like(runs)
    rises[runs > 0] = np.linalg.solve(weighted.T @ ramps + _PENALTY * np.eye(len(means)), weighted.T @ rows.y)
    levels = np.hstack([np.zeros((len(rises), 1)), rises.cumsum(axis=1)])
    return partial(_additive, encoder, knots, levels, mean - float(means @ rises[runs > 0]))


def _constant(value: float, codes: Array) -> Array:
    return np.full(len(codes), value)


def _additive(encoder: Encoder, knots: Array, levels: Array, offset: float, codes: Array) -> Array:
    return native.warp(knots, levels, encoder(codes)).sum(axis=1) + offset
