"""The feature map: [Fourier features | standardised inputs | 1 | symbolic columns], and the target."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from .. import native
from ..data import Rows
from ..formula import Formula
from ..native import Array, Programs


@dataclass(frozen=True)
class Scaler:
    centres: Array
    spreads: Array

    @classmethod
    def fit(cls, values: Array, weights: Array, ranges: Array | None = None) -> Self:
        """A column that is constant here, but not within `ranges`, is scaled by its range."""
        low, high = native.ranges(values) if ranges is None else ranges
        span = np.where(high > low, high - low, 1.0)
        unit = (values - low) / span
        centres = np.average(unit, axis=0, weights=weights)
        spreads = np.sqrt(np.average((unit - centres) ** 2, axis=0, weights=weights))
        return cls(low + span * centres, span * np.where(spreads > 1e-12, spreads, 1.0))

    def __call__(self, values: Array) -> Array:
        # One new array, column by column: NumPy is slow along a short last axis.
        scaled = np.subtract(values, self.centres, order="F")
        scaled /= self.spreads
        return scaled


@dataclass(frozen=True)
class Kernel:
    """Features `amplitude * (cos, sin)(2π frequency · warp(z))` of standardised inputs z."""

    frequencies: Array
    amplitudes: Array
    """Their squares sum to 1."""
    linear_scales: Array
    knots: Array | None = None
    levels: Array | None = None

    @classmethod
    def plain(cls, pairs: int, columns: int, bandwidth: float, max_frequency: float, seed: int) -> Self:
        """A Gaussian kernel's random features or, for one input, a log-spaced grid of frequencies."""
        if columns == 1:
            radians = max_frequency * np.exp(np.linspace(0, -8, pairs))[:, None]
        else:
            radians = np.random.default_rng(seed).standard_normal((pairs, columns))
        return cls(radians / (2 * np.pi * bandwidth), np.full(pairs, pairs**-0.5), np.ones(columns))

    def warp(self, z: Array) -> Array:
        return z if self.knots is None or self.levels is None else native.warp(self.knots, self.levels, z)

    @property
    def scales(self) -> Array:
        """What multiplies each Fourier and linear column, so that one penalty serves them all."""
        return np.concatenate([np.repeat(self.amplitudes, 2), self.linear_scales])


@dataclass(frozen=True)
class Columns:
    """Formulas as standardised columns, which are finite on every row.

    A column is clipped to its bounds, and is 0, its mean, outside its formula's domain.
    """

    formulas: tuple[Formula, ...]
    scaler: Scaler
    bounds: Array

    @classmethod
    def fit(cls, formulas: Sequence[Formula], rows: Rows, margin: float) -> Self:
        """Keeps the formulas that vary and are finite on `rows`. Bounds lie `margin` ranges beyond them."""
        values = Programs.pack(formula.program for formula in formulas).evaluate(rows.x)
        low, high = native.ranges(values)
        kept = np.flatnonzero((high > low) & (np.maximum(-low, high) < 1e150))
        low, high = low[kept], high[kept]
        bounds = np.array([low - margin * (high - low), high + margin * (high - low)])
        return cls(
            tuple(formulas[k] for k in kept.tolist()), Scaler.fit(values[:, kept], rows.weights), bounds
        )

    def take(self, chosen: Sequence[int]) -> "Columns":
        index = np.array(chosen, np.intp)
        scaler = Scaler(self.scaler.centres[index], self.scaler.spreads[index])
        return Columns(tuple(self.formulas[k] for k in chosen), scaler, self.bounds[:, index])

    @cached_property
    def _programs(self) -> Programs:
        return Programs.pack(formula.program for formula in self.formulas)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_programs"}

    def __call__(self, x: Array) -> Array:
        values = self._programs.evaluate(x)
        values = self.scaler(
            np.minimum(np.maximum(values, self.bounds[0], out=values), self.bounds[1], out=values)
        )
        values[np.isnan(values)] = 0
        return values


@dataclass(frozen=True)
class Design:
    inputs: Scaler
    target: Scaler
    kernel: Kernel
    columns: Columns
    rounded: bool
    """Whether Gram matrices use rounded Fourier features, and so the integer kernel."""

    @property
    def base_width(self) -> int:
        """The number of Fourier and linear columns. The rest, with the target, are the extras."""
        return 2 * len(self.kernel.frequencies) + len(self.inputs.centres)

    @property
    def width(self) -> int:
        return self.base_width + len(self.columns.formulas) + 2

    def exact(self) -> "Design":
        return replace(self, rounded=False)

    def prepare(self, x: Array, y: Array) -> tuple[Array, Array]:
        """The warped inputs, and the columns that follow the Fourier features."""
        z = self.inputs(x)
        return self.kernel.warp(z), np.hstack(
            [z, np.ones((len(y), 1)), self.columns(x), self.target(y[:, None])]
        )

    def matrix(self, rows: Rows) -> Array:
        """The weighted rows of the design, exactly as its Gram matrix sees them."""
        warped, dense = self.prepare(rows.x, rows.y)
        fourier = native.features(self.kernel.frequencies, warped, rows.weights, rounded=self.rounded)
        return np.hstack([fourier, dense * np.sqrt(rows.weights)[:, None]])
