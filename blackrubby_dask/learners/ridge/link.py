"""A log-like scale for a skewed target, on which effects multiply."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from ...data import Rows
from ...native import Array
from .model import RidgeModel

# A target that is less skewed has too little to gain.
_LEAST_SKEWNESS = 0.5


@dataclass(frozen=True)
class Link:
    """`log(1 + (y - origin) / unit)`.

    Beyond the rows' levels, from 0 to `top`, its inverse goes on straight.
    """

    origin: float
    unit: float
    top: float

    @classmethod
    def suiting(cls, rows: Rows, ends: Array) -> Self | None:
        """`ends` are the least and the largest target."""
        shares = (rows.y - ends[0]) / (np.ptp(ends) or 1)
        mean = np.average(shares, weights=rows.weights)
        variance, lean = (np.average((shares - mean) ** power, weights=rows.weights) for power in (2, 3))
        if not abs(lean) > _LEAST_SKEWNESS * variance**1.5:
            return None
        # From the target's near end to its mean, the scale is close to linear.
        near, far = (ends if lean > 0 else ends[::-1]).tolist()
        unit = float(mean if lean > 0 else 1 - mean) * (far - near)
        return cls(near, unit, float(np.log1p((far - near) / unit)))

    def levels(self, rows: Rows) -> Array:
        return np.log1p((rows.y - self.origin) / self.unit)

    def slopes(self, levels: Array) -> Array:
        return self.unit * np.exp(np.clip(levels, 0, self.top))

    def restore(self, levels: Array, steps: Array | float = 0.0) -> Array:
        """The targets, after steps along the tangents."""
        beyond = levels - np.clip(levels, 0, self.top)
        return self.origin - self.unit + self.slopes(levels) * (1 + beyond + steps)

    def steps(self, y: Array, levels: Array) -> Array:
        """Those that lead to `y`."""
        return (y - self.restore(levels)) / self.slopes(levels)

    def tangent_targets(self, model: RidgeModel, sample: Rows) -> Callable[[Rows], Array]:
        """Least squares on these is a Newton step from `model` to the mean's level, not the mean level."""
        # The step starts from the right total, or it would overshoot.
        step = np.average(self.steps(sample.y, model.predict(sample.x)), weights=sample.weights)
        return partial(self._on_tangents, model, float(np.log1p(max(step, 0))))

    def _on_tangents(self, model: RidgeModel, rise: float, rows: Rows) -> Array:
        levels = model.predict(rows.x) + rise
        return levels + self.steps(rows.y, levels)
