"""A fitted ridge model."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from .. import native
from ..native import Array
from .design import Design


@dataclass(frozen=True)
class FusedModel:
    design: Design
    weights: Array
    """For the Fourier features, the standardised inputs, the constant and the symbolic columns."""

    @cached_property
    def _waves(self) -> Array:
        """Each pair as one cosine, with an amplitude and a phase: half the work."""
        cosines, sines = self.weights[: 2 * len(self.design.kernel.frequencies)].reshape(-1, 2).T
        return np.column_stack([np.hypot(cosines, sines), -np.arctan2(sines, cosines) / (2 * np.pi)])

    def __getstate__(self) -> dict[str, Any]:
        return {"design": self.design, "weights": self.weights}

    def parts(self, x: Array) -> tuple[Array, Array | float]:
        """What the kernel and the inputs contribute, and what the formulas do, in standardised units."""
        design, base = self.design, self.design.base_width
        z = design.inputs(x)
        smooth = native.predict_waves(design.kernel.frequencies, self._waves, design.kernel.warp(z))
        smooth += np.einsum("ij,j->i", z, self.weights[base - z.shape[1] : base]) + self.weights[base]
        return smooth, np.einsum(
            "ij,j->i", design.columns(x), self.weights[base + 1 :]
        ) if design.columns.formulas else 0.0

    def predict(self, x: Array) -> Array:
        smooth, symbolic = self.parts(x)
        return (smooth + symbolic) * self.design.target.spreads[0] + self.design.target.centres[0]

    def symbolic_share(self, x: Array) -> float:
        smooth, symbolic = (float(np.var(part)) for part in self.parts(x))
        return symbolic / (smooth + symbolic) if symbolic else 0.0

    def importances(self, x: Array) -> Array:
        """The mean squared change in the prediction when a column is shuffled, as shares of the total."""
        x = np.array(x[: int(np.clip(400_000 // x.shape[1] ** 2, 64, 1024))], order="F")
        before, changes = sum(self.parts(x)), np.zeros(x.shape[1])
        for j, column in enumerate(x.T.copy()):
            # The rows are in random order, so a rotation is a shuffle.
            x[:, j] = np.roll(column, 1)
            changes[j] = np.mean((sum(self.parts(x)) - before) ** 2)
            x[:, j] = column
        return changes / (changes.sum() or 1)
