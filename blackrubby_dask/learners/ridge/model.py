"""A fitted ridge model."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ...native import Array
from .features import Design
from .features.block import Inputs


@dataclass(frozen=True)
class RidgeModel:
    design: Design
    weights: Array
    """One for each of the design's columns."""

    @cached_property
    def _predictors(self) -> list[Callable[[Inputs], Array]]:
        return [block.predictor(self.weights[self.design.span(block)]) for block in self.design.blocks]

    def __getstate__(self) -> dict[str, Any]:
        return {"design": self.design, "weights": self.weights}

    def parts(self, x: Array) -> tuple[Array, Array]:
        """What the kernel and the inputs contribute, and what the formulas do, in standardised units."""
        smooth, symbolic = self.design.averaged(self._parts, x).T
        return smooth, symbolic

    def _parts(self, inputs: Inputs) -> Array:
        fourier, *dense, formulas = (predict(inputs) for predict in self._predictors)
        return np.array([fourier + sum(dense) + self.design.beyond(inputs), formulas]).T

    def predict(self, x: Array) -> Array:
        smooth, symbolic = self.parts(x)
        return self.design.target.restore(smooth + symbolic)

    def slope_variances(self) -> Array:
        """To first order, the variance that each input gives the kernel's part of the prediction."""
        design = self.design
        strengths = (self.weights[design.span(design.fourier)].reshape(-1, 2) ** 2).sum(axis=1) / 2
        squares = self.weights[design.span(design.linear)] ** 2 + design.fourier.speeds(
            strengths, design.linear.width
        )
        return squares * design.target.spreads[0] ** 2

    def symbolic_share(self, x: Array) -> float:
        smooth, symbolic = (float(np.var(part)) for part in self.parts(x))
        return symbolic / (smooth + symbolic) if symbolic else 0.0
