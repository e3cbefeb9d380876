"""Carries a noise model from the rows that it was fitted on to all the others."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ..data import Rows
from ..native import Array
from .noise import Noise


@dataclass(frozen=True)
class Weighing:
    """Each row's weight under the noise around the leading formula."""

    unit: float
    """Of y, so that no square overflows."""
    max_weight: float = 1.0
    leader: Callable[[Array], Array] | None = None
    noise: Noise = Noise(1.0)
    least_size: float = 0.0
    precision_range: tuple[float, float] = (0.0, 1.0)
    """A weight, raised to the first and divided by the second, is what the noise was fitted with."""

    def __call__(self, block: Rows) -> Array:
        shares = block.weights / self.max_weight
        if self.leader is None or self.noise.is_plain:
            return shares
        prediction = self.leader(block.x)
        precisions = np.maximum(shares, self.precision_range[0]) / self.precision_range[1]
        # Where the leader fails, the row still counts against it.
        sizes = np.maximum(
            self.noise.size(np.where(np.isfinite(prediction), prediction, block.y)), self.least_size
        )
        is_outlier = np.abs(block.y - prediction) * np.sqrt(precisions) > self.noise.cutoff * sizes
        return shares * ~is_outlier * (self.unit / sizes) ** 2
