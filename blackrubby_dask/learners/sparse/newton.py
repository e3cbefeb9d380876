"""Minimises any convex loss over linear coefficients, from its gradient alone.

A row's curvature is a difference of gradients across a window of the residuals' size, so losses with
corners, such as the absolute error, are treated as the smooth ones that they are on average.
"""

from dataclasses import dataclass

import numpy as np

from ...native import Array
from ...statistics.noise import NORMAL_DEVIATIONS_PER_MEDIAN
from .losses import HuberLoss, Loss

# Bounds on loops that end far sooner on any convex loss.
_MOST_STEPS, _MOST_HALVINGS = 60, 30
# A median of this many residuals is good to 3%, and a mean of fewer serves for y's magnitude.
_SCALE_ROWS, _MAGNITUDE_ROWS = 2048, 256
# As a share of y's magnitude: what rounding leaves after a solve.
_RESOLUTION = 1e-11
# Each row gets this share of the mean curvature, so that a direction with no row in the window stays bounded.
_CURVATURE_FLOOR = 0.02
# Steps end at this share of the standard error, unless the residuals are still shrinking by this factor.
_STEP_PRECISION, _SHRINKING = 0.1, 0.9


def robust_scale(residuals: Array) -> float:
    """The standard deviation, if the noise were normal. Where most residuals are zero, their mean size."""
    sizes = np.abs(residuals[:_SCALE_ROWS])
    return float(
        NORMAL_DEVIATIONS_PER_MEDIAN * np.partition(sizes, len(sizes) // 2)[len(sizes) // 2] or sizes.mean()
    )


@dataclass(frozen=True)
class Objective:
    loss: Loss
    is_relative: bool
    """Whether a Huber loss's `delta` counts robust standard deviations of the residuals."""
    y: Array
    weights: Array

    @property
    def resolution(self) -> float:
        """Residuals below this are rounding error."""
        return _RESOLUTION * float(np.abs(self.y[:_MAGNITUDE_ROWS]).mean()) + 1e-300

    def is_exact(self, scale: float) -> bool:
        return scale <= 10 * self.resolution

    def loss_at(self, scale: float) -> Loss:
        if self.is_relative and type(self.loss) is HuberLoss:
            return HuberLoss(self.loss.delta * max(scale, self.resolution))
        return self.loss

    def pull(self, loss: Loss, predictions: Array) -> Array:
        return checked_gradient(loss, self.y, predictions) * self.weights

    def curvatures(self, loss: Loss, predictions: Array, scale: float) -> Array:
        # The usual rate for a kernel estimate's bandwidth.
        window = max(scale, self.resolution) * min(1.0, 2 * len(self.y) ** -0.2)
        for _ in range(_MOST_STEPS):
            values = np.maximum(
                self.pull(loss, predictions - window) - self.pull(loss, predictions + window), 0
            ) / (2 * window)
            if values.any():
                return values + _CURVATURE_FLOOR * values.mean() * self.weights
            window *= 4
        raise ValueError(f"The gradient of {loss!r} does not fall as predictions rise, so it has no minimum.")

    def line_search(
        self, loss: Loss, predictions: Array, direction: Array, slope: float, slack: float
    ) -> float:
        """A step along `direction` at which the initial `slope` has shrunk to the share `slack`."""
        low, high, step = 0.0, np.inf, 1.0
        for _ in range(_MOST_HALVINGS):
            share = self.pull(loss, predictions + step * direction) @ direction / slope
            if abs(share) <= slack or high - low < slack * step / 8:
                break
            low, high = (step, high) if share > 0 else (low, step)
            step = 2 * step if high == np.inf else (low + high) / 2
        return step

    def minimize(self, basis: Array, predictions: Array) -> Array:
        """The best predictions that differ from the given ones within the orthonormal `basis`."""
        precision, previous = _STEP_PRECISION * (basis.shape[1] / len(self.y)) ** 0.5, np.inf
        for _ in range(_MOST_STEPS):
            scale = robust_scale(self.y - predictions)
            if scale <= self.resolution:
                break
            loss = self.loss_at(scale)
            gradient = self.pull(loss, predictions) @ basis
            solved = np.linalg.solve((basis.T * self.curvatures(loss, predictions, scale)) @ basis, gradient)
            if not (slope := float(gradient @ solved)) > 0:
                break
            direction = basis @ solved
            step = self.line_search(loss, predictions, direction, slope, 0.5)
            predictions = predictions + step * direction
            if (
                step * np.linalg.norm(solved) < precision * scale * len(self.y) ** 0.5
                and scale > _SHRINKING * previous
            ):
                break
            previous = scale
        return predictions


def checked_gradient(loss: Loss, y: Array, predictions: Array) -> Array:
    gradient = np.asarray(loss.negative_gradient(y, predictions), np.float64)
    if gradient.shape != y.shape or not np.isfinite(gradient.sum()):
        raise ValueError(
            f"{type(loss).__name__}.negative_gradient must return one finite number for each row."
        )
    return gradient
