"""A monotone piecewise-linear map of each input, with a parameter for the log of each segment's rise."""

import numpy as np

from .... import native
from ....native import Array

SEGMENTS = 16
# Holds each segment's rise within about a third of its start, until the rows say otherwise.
_PRIOR_STRENGTH = 10.0
# A warp of standardised values that spreads less than this is of a constant column.
_LEAST_SPREAD = 1e-9


class Warps:
    """At zero, a warp lies halfway between its column's values and their ranks, with unit variance."""

    def __init__(self, z: Array, ranges: Array) -> None:
        ordered = np.sort(z, axis=0).T
        self.knots = np.array(
            [_knots(column, low, high) for column, low, high in zip(ordered, *ranges, strict=True)]
        )
        ranks = np.array(
            [c.searchsorted(k) + c.searchsorted(k, "right") for c, k in zip(ordered, self.knots, strict=True)]
        )
        self._rises = np.diff(ranks) / (2 * len(z)) * 12**0.5 + np.diff(self.knots)
        self._steps = np.broadcast_to(np.arange(SEGMENTS + 1.0), self.knots.shape)
        self._mean_ramps = np.zeros_like(self._rises)
        self._mean_ramps = self._ramp_sums(z, np.full(z.shape, 1 / len(z)))
        spreads = self(z, np.zeros_like(self._rises)).std(axis=0)
        self._rises /= np.where(spreads > _LEAST_SPREAD, spreads, 1)[:, None]
        self._rows = len(z)

    def start(self) -> Array:
        return np.zeros_like(self._rises)

    def levels(self, parameters: Array) -> Array:
        rises = self._rises * np.exp(parameters)
        levels = np.hstack([np.zeros((len(rises), 1)), rises.cumsum(axis=1)])
        return levels - (rises * self._mean_ramps).sum(axis=1, keepdims=True)

    def __call__(self, z: Array, parameters: Array) -> Array:
        return native.warp(self.knots, self.levels(parameters), z)

    def gradient(self, z: Array, parameters: Array, by_warped: Array) -> Array:
        """From a batch's gradient by its warped values, with that batch's share of the prior."""
        by_rise = self._ramp_sums(z, by_warped) - self._mean_ramps * by_warped.sum(axis=0)[:, None]
        return by_rise * self._rises * np.exp(parameters) + _PRIOR_STRENGTH * len(z) / self._rows * parameters

    def _ramp_sums(self, z: Array, values: Array) -> Array:
        """For each column and segment, the sum of `values` times the share of it that z has passed."""
        positions = native.warp(self.knots, self._steps, z).T
        segments = np.minimum(positions.astype(np.intp), SEGMENTS - 1)
        cells = (segments + SEGMENTS * np.arange(len(positions))[:, None]).ravel()
        whole, part = (
            np.bincount(cells, weights.ravel(), self._rises.size).reshape(self._rises.shape)
            for weights in (values.T, values.T * (positions - segments))
        )
        return whole[:, ::-1].cumsum(axis=1)[:, ::-1] - whole + part


def _knots(ordered: Array, low: float, high: float) -> Array:
    """Quantiles, with the last repeated if there are too few."""
    distinct = ordered[np.append(True, np.diff(ordered) > 0)]
    knots = distinct if len(distinct) > 1 else np.unique([low, high])
    if len(knots) > SEGMENTS + 1:
        knots = np.unique(_spaced(ordered, SEGMENTS + 1))
        if len(knots) < SEGMENTS // 2:
            knots = np.union1d(knots, _spaced(distinct, SEGMENTS + 2 - len(knots)))
    return np.pad(knots, (0, SEGMENTS + 1 - len(knots)), mode="edge")


def _spaced(ordered: Array, count: int) -> Array:
    return ordered[np.linspace(0, len(ordered) - 1, count).round().astype(np.intp)]
