"""Fourier features."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from .... import native
from ....native import Array
from .block import Block, Inputs


@dataclass(frozen=True)
class FourierBlock(Block):
    """Pairs `(cos, sin)(2π frequency · warp(z))` of the standardised inputs z."""

    frequencies: Array
    amplitudes: Array
    """Their squares sum to 1."""
    knots: Array | None = None
    levels: Array | None = None
    rounded: bool = False
    """Whether Gram matrices use rounded features, and so the integer kernel."""
    columns_used: Array | None = None
    """The inputs that it has frequencies for, if not all."""

    @property
    def scales(self) -> Array:
        return np.repeat(self.amplitudes, 2)

    @property
    def is_learned(self) -> bool:
        return self.knots is not None

    def speeds(self, strengths: Array, columns: int) -> Array:
        """For each input, the mean squared frequency in radians, with each pair weighted by its strength."""
        speeds = np.zeros(columns)
        speeds[slice(None) if self.columns_used is None else self.columns_used] = (
            strengths @ (2 * np.pi * self.frequencies) ** 2
        )
        return speeds

    def warp(self, inputs: Inputs) -> Array:
        z = inputs.standardised if self.columns_used is None else inputs.standardised[:, self.columns_used]
        return z if self.knots is None or self.levels is None else native.warp(self.knots, self.levels, z)

    def columns(self, inputs: Inputs, weights: Array | None = None) -> Array:
        """Each row is multiplied by the root of its weight before it is rounded."""
        return native.features(self.frequencies, self.warp(inputs), weights, rounded=self.rounded)

    def predictor(self, weights: Array) -> Callable[[Inputs], Array]:
        # Each pair as one cosine, with an amplitude and a phase: half the work.
        cosines, sines = weights.reshape(-1, 2).T
        waves = np.column_stack([np.hypot(cosines, sines), -np.arctan2(sines, cosines) / (2 * np.pi)])
        return partial(self._sum_of_waves, waves)

    def _sum_of_waves(self, waves: Array, inputs: Inputs) -> Array:
        return native.predict_waves(self.frequencies, waves, self.warp(inputs))
