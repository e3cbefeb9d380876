"""Formulas as columns."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from .... import native
from ....data import Rows
from ....formula import Formula
from ....native import Array, Programs
from .block import Block, Inputs
from .scaler import Scaler

# A larger value's square would overflow.
_LARGEST_VALUE = 1e150


@dataclass(frozen=True)
class FormulaBlock(Block):
    """Standardised values of formulas, which are finite on every row.

    A column is clipped to its bounds, and is 0, its mean, outside its formula's domain.
    """

    formulas: tuple[Formula, ...]
    scaler: Scaler
    bounds: Array
    is_penalised: bool = False

    @classmethod
    def fit(cls, formulas: Sequence[Formula], rows: Rows, margin: float) -> Self:
        """Keeps the formulas that vary and are finite on `rows`. Bounds lie `margin` ranges beyond them."""
        values = Programs.pack(formula.program for formula in formulas).evaluate(rows.x)
        low, high = native.ranges(values)
        kept = np.flatnonzero((high > low) & (np.maximum(-low, high) < _LARGEST_VALUE))
        low, high = low[kept], high[kept]
        bounds = np.array([low - margin * (high - low), high + margin * (high - low)])
        return cls(
            tuple(formulas[k] for k in kept.tolist()), Scaler.fit(values[:, kept], rows.weights), bounds
        )

    def take(self, chosen: Sequence[int]) -> "FormulaBlock":
        index = np.array(chosen, np.intp)
        scaler = Scaler(self.scaler.centres[index], self.scaler.spreads[index])
        return FormulaBlock(
            tuple(self.formulas[k] for k in chosen), scaler, self.bounds[:, index], self.is_penalised
        )

    @cached_property
    def _programs(self) -> Programs:
        return Programs.pack(formula.program for formula in self.formulas)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_programs"}

    @property
    def scales(self) -> Array:
        return np.full(len(self.formulas), 1.0 if self.is_penalised else np.inf)

    def columns(self, inputs: Inputs) -> Array:
        values = self._programs.evaluate(inputs.raw)
        values = self.scaler(
            np.minimum(np.maximum(values, self.bounds[0], out=values), self.bounds[1], out=values)
        )
        values[np.isnan(values)] = 0
        return values

    def predictor(self, weights: Array) -> Callable[[Inputs], Array]:
        return super().predictor(weights) if self.formulas else _nothing


def _nothing(inputs: Inputs) -> Array:
    return np.zeros(len(inputs.raw))
