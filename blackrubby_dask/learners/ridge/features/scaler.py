"""Standardised columns."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from .... import native
from ....data import varies
from ....native import Array

# As a share of a column's range. A smaller spread is rounding error: the sample is constant.
_LEAST_SPREAD = 1e-12


@dataclass(frozen=True)
class Scaler:
    centres: Array
    spreads: Array

    @classmethod
    def fit(cls, values: Array, weights: Array, ranges: Array | None = None) -> Self:
        """A column that is constant here, but not within `ranges`, is scaled by its range."""
        low, high = native.ranges(values) if ranges is None else ranges
        span = np.where(varies(np.array([low, high])), high - low, np.maximum(np.abs(low), 1.0))
        unit = (values - low) / span
        centres = np.average(unit, axis=0, weights=weights)
        spreads = np.sqrt(np.average((unit - centres) ** 2, axis=0, weights=weights))
        return cls(low + span * centres, span * np.where(spreads > _LEAST_SPREAD, spreads, 1.0))

    def __call__(self, values: Array) -> Array:
        # One new array, column by column: NumPy is slow along a short last axis.
        scaled = np.subtract(values, self.centres, order="F")
        scaled /= self.spreads
        return scaled

    def restore(self, scaled: Array) -> Array:
        """The inverse, for a scaler of one column."""
        return scaled * self.spreads[0] + self.centres[0]
