"""Prediction intervals: the quantiles of residuals over the noise's size, widened away from the rows."""

from dataclasses import dataclass, replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import scipy.linalg
from scipy import special

from ..data import Rows, Survey, count_of, units_of
from ..native import Array
from .limits import NO_LIMITS, limits_shown
from .noise import Noise
from .noise_size import NoiseSize

CALIBRATION_ROWS = 4096
"""Enough to place a 90% interval's coverage within half a point."""

# Dense in the tails, out to one in ten million.
_PROBABILITIES = special.expit(np.sinh(np.linspace(-3.48, 3.48, 201)))
# With so many units, their ranks count as much as Student's t does.
_RANKS_AT_HALF = 30
USUAL_ALPHA = 0.1
"""That of the intervals which are checked and reported unasked."""
# A row or group that a model fits by itself has no left-out residual; this bounds the correction.
LEAST_FREEDOM = 0.05
# One range beyond the rows, an interval is about so many times as wide.
_GROWTH_PER_RANGE = 6
# A random walk's variance after its whole length again, over the variance of its values so far.
_WALK_VARIANCE = 6


class HeldOut(NamedTuple):
    """Of rows that their predictions were made without."""

    rows: int
    error: float
    spread: float
    """The root mean square of their residuals, and the deviation of their targets."""

    @classmethod
    def of(cls, rows: Rows, residuals: Array) -> "HeldOut":
        shares = np.sqrt(rows.weights / rows.weights.sum())
        deviations = rows.y - np.average(rows.y, weights=rows.weights)
        return cls(len(rows), *(float(scipy.linalg.norm(shares * each)) for each in (residuals, deviations)))

    def r2(self, widening: float = 1.0) -> float:
        return 1 - (widening * self.error / self.spread) ** 2 if self.spread else float(not self.error)


@dataclass(frozen=True)
class Calibration:
    size: NoiseSize
    probabilities: Array
    scores: Array
    widening: float = 1.0
    """How much the scores understate those of new rows."""
    ranges: Array | None = None
    """Of the inputs."""
    drift: float = 0.0
    """The spread of the part of the model that knows nothing beyond the rows."""
    limits: tuple[float, float] = NO_LIMITS
    held_out: HeldOut | None = None
    """Files of the first format have none."""
    noise: Noise | None = None
    """If the model has one that grows with the prediction. `size` then corrects it."""

    def bounds(self, prediction: Array, alpha: float, x: Array, unknown: Array | float = 0.0) -> Array:
        """Lower and upper. `unknown` is the deviation of a further error in each row."""
        lower, middle, upper = np.interp([alpha / 2, 0.5, 1 - alpha / 2], self.probabilities, self.scores)
        sizes, distances = self.sizes(x, prediction), self._distances(x)
        reaches = (
            np.outer(sizes * (1 + _GROWTH_PER_RANGE * distances), [middle - lower, upper - middle])
            * self.widening
        )
        unknown = (
            np.hypot(unknown, self.drift * np.sqrt(_WALK_VARIANCE * distances))
            if distances.any()
            else unknown
        )
        if np.any(unknown):
            reaches = np.hypot(reaches, special.ndtri(alpha / 2) * np.reshape(unknown, (-1, 1)))
        return np.clip((prediction + sizes * middle)[:, None] + reaches * [-1, 1], *self.limits)

    def sizes(self, x: Array, prediction: Array) -> Array:
        return self.size(x, prediction) * (self.noise.size(prediction) if self.noise else 1)

    def _distances(self, x: Array) -> Array:
        """How far each row lies beyond the training rows, in their ranges."""
        if self.ranges is None:
            return np.zeros(len(x))
        low, high = self.ranges
        excess = np.maximum(np.maximum(low - x, x - high), 0) / np.where(high > low, high - low, np.inf)
        return np.minimum(excess.max(axis=1), 1e100)


def calibrate(
    overview: Survey,
    rows: Rows,
    prediction: Array,
    residuals: Array,
    blur: float = 0.0,
    noise: Noise | None = None,
) -> Calibration:
    """`residuals` must be out of sample. Predictions within `blur` of each other count as alike."""
    usable = np.isfinite(residuals)
    if not usable.all():
        rows, prediction, residuals = rows.take(usable), prediction[usable], residuals[usable]
    if not residuals.any():
        return Calibration(
            NoiseSize.even(),
            np.array([0.5]),
            np.zeros(1),
            held_out=HeldOut.of(rows, residuals) if len(rows) else None,
        )
    units = units_of(rows)
    noise = noise if noise and noise.power and noise.size(prediction).all() else None
    relative = residuals / noise.size(prediction) if noise else residuals
    size, scores = NoiseSize.fit(rows.x, prediction, relative, blur, units)
    calibration = Calibration(
        size,
        _PROBABILITIES,
        _quantiles(scores, count_of(units, len(rows))),
        ranges=overview.x_ranges,
        held_out=HeldOut.of(rows, residuals),
        noise=noise,
    )

    def expected_below(value: float) -> float:
        with np.errstate(over="ignore"):
            depths = (value - prediction) / calibration.sizes(rows.x, prediction)
        return float(np.interp(depths, calibration.scores, _PROBABILITIES).sum())

    return replace(calibration, limits=limits_shown(rows.y, overview.y_range[:, 0], expected_below))


def _quantiles(scores: Array, units: int) -> Array:
    """By rank, and by Student's t where the ranks are few or run out."""
    largest, ranks = np.abs(scores).max(), np.arange(1, len(scores) + 1) / (len(scores) + 1)
    spread = largest * np.sqrt(np.mean((scores / largest) ** 2))
    student = spread * _student(max(units - 2, 1))
    beyond = student - np.clip(student, *np.interp(ranks[[0, -1]], _PROBABILITIES, student))
    ranked = np.interp(_PROBABILITIES, ranks, np.sort(scores)) + beyond
    return student + (ranked - student) * units**2 / (units**2 + _RANKS_AT_HALF**2)


@lru_cache(maxsize=64)
def _student(freedom: int) -> Array:
    return special.stdtrit(freedom, _PROBABILITIES)


def left_out_residuals(residuals: Array, derivatives: Array, rows: Rows, share: float) -> Array:
    """Of a least-squares fit without each row's unit. These rows are the given share of its data."""
    factors = np.sqrt(rows.weights)
    columns = derivatives * factors[:, None]
    if columns.shape[1] == 0 or not np.isfinite(columns).all():
        return residuals
    basis, units = np.linalg.qr(columns)[0], units_of(rows)
    if units is None:
        return residuals / np.maximum(1 - share * (basis**2).sum(axis=1), LEAST_FREEDOM)
    # A unit's pull on the fit, magnified by its leverage along that pull: exact for equal inputs.
    pulls = np.column_stack([np.bincount(units, column * residuals * factors) for column in basis.T])
    moves = np.einsum("ij,ij->i", basis, pulls[units])
    leverages = np.bincount(units, moves**2) / np.maximum((pulls**2).sum(axis=1), 1e-300)
    return residuals + moves / factors / np.maximum(1 - leverages, LEAST_FREEDOM)[units]
