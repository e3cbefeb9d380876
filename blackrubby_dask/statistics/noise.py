"""The noise around a model's predictions: its size, its tails and its outliers, chosen by likelihood."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ..native import Array
from .measurements import Measurements

LOSSES = ("auto", "squared_error", "relative", "robust")

# The cost of saying that noise varies, that it levels off, that it is not Gaussian, and that it has outliers.
_VARYING_NATS, _CUSHION_NATS, _TAIL_NATS, _OUTLIER_NATS = 2.0, 1.5, 3.0, 2.0
# Student's t with these degrees of freedom has heavy tails, and yet a variance.
_FREEDOM = 4
_GAUSSIAN_NATS, _STUDENT_NATS = math.log(2 * math.pi) / 2, math.log(8 / 3)
# Outliers are rare. With more than the last share of them, it is the formula that is wrong.
_USUAL_OUTLIERS, _MOST_OUTLIERS = 0.03, 0.15
NORMAL_DEVIATIONS_PER_MEDIAN = 1.4826
_ITERATIONS = 4
# A kurtosis too near the Gaussian's 3 for heavy tails to be worth a try.
_LIGHT = 3.5
# Outliers are the tail of skewed noise if they are mostly within so many cutoffs, and clearly on one side.
_TAIL_CUTOFFS, _CLEAR_DEVIATIONS = 3, 2


@dataclass(frozen=True)
class Noise:
    """The noise of a row of mean weight has the size `scale * (offset + abs(prediction)) ** power`.

    Attributes
    ----------
    scale, offset, power : float
        A `power` of 0 is constant noise, 1 is proportional, and 0.5 is as for counts.
    tails : {"gaussian", "heavy", "skewed"}
        Heavy ones are Student's t with 4 degrees of freedom. Skewed ones are long on one side.
    outlier_share : float
        The share of rows that this noise cannot explain. The fit leaves them out.
    cutoff : float
        How many times its size a residual must be for that.
    """

    scale: float
    offset: float = 0.0
    power: float = 0.0
    tails: str = "gaussian"
    outlier_share: float = 0.0
    cutoff: float = math.inf

    @property
    def is_plain(self) -> bool:
        """Whether it is what least squares assumes."""
        return self.power == 0 and self.tails == "gaussian" and self.outlier_share == 0

    def size(self, prediction: Array) -> Array:
        """The size at each prediction."""
        return self.scale * (self.offset + np.abs(prediction)) ** self.power

    def __str__(self) -> str:
        size = {
            0: f"constant, {self.scale:.3g}",
            0.5: f"as for counts, {self.scale:.3g} × √({self.offset:.2g} + |prediction|)",
            1: f"proportional, {100 * self.scale:.3g}% of ({self.offset:.2g} + |prediction|)",
        }[self.power]
        outliers = f", {self.outlier_share:.1%} outliers" if self.outlier_share else ""
        tails = {"gaussian": "Gaussian", "heavy": "heavy-tailed"}.get(self.tails, self.tails)
        return f"{size}; {tails}{outliers}"


class NoiseFit(NamedTuple):
    noise: Noise
    nats: float
    """The description of the noise, and of the residuals under it."""
    sizes: Array
    """For each row, with its weight and rounding."""
    trust: Array
    """For each row, its evidence; 0 for an outlier."""
    has_tail: bool = False
    """Whether the outliers only continue the noise, on one side."""

    @property
    def weights(self) -> Array:
        """For least squares, which then estimates the mean, however skewed the noise is."""
        return self.trust * (self.sizes.min() / self.sizes) ** 2

    def for_the_mean(self, data: Measurements) -> "NoiseFit":
        """A tail hides a law, so the search leaves it out. The mean needs it back."""
        if not self.has_tail:
            return self
        noise = replace(self.noise, tails="skewed", outlier_share=0.0, cutoff=math.inf)
        return self._replace(noise=noise, trust=data.evidence)


class _Shapes(NamedTuple):
    """Ways for the size to depend on the prediction, one in each row."""

    noises: list[Noise]
    nats: Array
    sizes: Array
    floors: Array


def fit_noise(data: Measurements, prediction: Array, floors: Array, constants: int, loss: str) -> NoiseFit:
    """The likeliest noise that `loss` allows, for a model that has fitted so many `constants`."""
    residuals, shapes = np.abs(data.y - prediction), _shapes(data, prediction, floors, loss)
    with np.errstate(all="ignore"):
        gaussian = _gaussian(data, residuals, shapes, constants)
        if loss in ("squared_error", "relative"):
            return gaussian
        fits = [gaussian, *_lognormal(data, prediction, floors, constants)]
        squares = (residuals / gaussian.sizes) ** 2
        if (
            loss == "auto"
            and data.count * (squares**2 @ data.evidence) < _LIGHT * (squares @ data.evidence) ** 2
        ):
            return min(fits, key=lambda fit: fit.nats)
        heavy = _heavy(data, data.y - prediction, shapes, constants)
        if loss == "robust":
            return heavy if heavy.nats < gaussian.nats + _TAIL_NATS + _OUTLIER_NATS else gaussian
        return min([*fits, heavy], key=lambda fit: fit.nats)


def _shapes(data: Measurements, prediction: Array, floors: Array, loss: str) -> _Shapes:
    magnitudes, (least, *cushions) = np.abs(prediction), data.cushions.tolist()
    options = [(Noise(1.0), 0.0)]
    if loss == "relative":
        options = [
            (Noise(1.0, offset, 1), _CUSHION_NATS * (offset > least)) for offset in (least, cushions[0])
        ]
    elif loss != "squared_error" and magnitudes.min() < magnitudes.max():
        options += [
            (Noise(1.0, least, 1), _VARYING_NATS),
            (Noise(1.0, cushions[0], 0.5), _VARYING_NATS + _CUSHION_NATS),
        ]
        options += [(Noise(1.0, offset, 1), _VARYING_NATS + _CUSHION_NATS) for offset in cushions]
    noises = [noise for noise, _ in options]
    sizes = np.array([noise.size(magnitudes) for noise in noises]) / np.sqrt(data.precisions)
    least_sizes = np.maximum(floors, np.array([[data.piled_floor * (noise.power > 0)] for noise in noises]))
    return _Shapes(noises, np.array([nats for _, nats in options]), sizes, least_sizes)


def _gaussian(data: Measurements, residuals: Array, shapes: _Shapes, constants: int) -> NoiseFit:
    scales = np.sqrt((residuals / shapes.sizes) ** 2 @ data.evidence / max(data.count - constants, 0.5))
    sizes = np.maximum(scales[:, None] * shapes.sizes, shapes.floors)
    nats = (np.log(sizes) + (residuals / sizes) ** 2 / 2) @ data.evidence + shapes.nats
    nats[np.isnan(nats)] = np.inf
    best = int(nats.argmin())
    noise = replace(shapes.noises[best], scale=float(scales[best]))
    return NoiseFit(noise, nats[best] + _GAUSSIAN_NATS * data.count, sizes[best], data.evidence)


def _lognormal(data: Measurements, prediction: Array, floors: Array, constants: int) -> list[NoiseFit]:
    """Each value is the prediction times a factor of mean 1. None, unless all the factors are positive."""
    logs = np.log(data.y / prediction)
    if not np.isfinite(logs).all() or data.piled_floor or np.ptp(data.precisions) > 0:
        return []
    mean_square = logs**2 @ data.evidence / max(data.count - constants, 0.5)
    variance, magnitudes = 2 * mean_square / (1 + np.sqrt(1 + mean_square)), np.abs(data.y)
    spreads = np.maximum(np.sqrt(variance), floors / magnitudes)
    nats = (np.log(spreads * magnitudes) + ((logs + variance / 2) / spreads) ** 2 / 2) @ data.evidence
    noise = Noise(float(np.sqrt(np.expm1(min(variance, 100)))), 0.0, 1, "skewed")
    nats += _GAUSSIAN_NATS * data.count + _VARYING_NATS + _CUSHION_NATS
    return [NoiseFit(noise, nats, np.maximum(noise.size(prediction), floors), data.evidence)]


def _heavy(data: Measurements, errors: Array, shapes: _Shapes, constants: int) -> NoiseFit:
    """A Gaussian or a Student core, mixed with outliers. The shape is chosen first, at the median's scale."""
    residuals, floors = np.abs(errors), np.maximum(shapes.floors, data.piled_floor)
    ratios = (residuals / shapes.sizes)[:, data.evidence >= min(0.5, data.evidence.max())]
    # Fitting can bring as many residuals to zero as there are constants.
    middle = min((ratios.shape[1] + constants) // 2, ratios.shape[1] - 1)
    scales = NORMAL_DEVIATIONS_PER_MEDIAN * np.partition(ratios, middle, axis=1)[:, middle]
    sizes = np.maximum(scales[:, None] * shapes.sizes, floors)
    stray = data.stray_nats - math.log(_USUAL_OUTLIERS)
    best = int(
        (
            np.fmin(_student_nats((residuals / sizes) ** 2) + np.log(sizes), stray) @ data.evidence
            + shapes.nats
        ).argmin()
    )

    shape, floor = shapes.sizes[best], floors[best]
    scale, share = np.full((2, 1), scales[best]), np.full((2, 1), _USUAL_OUTLIERS)
    ratios = np.minimum((residuals / shape) ** 2, 1e300)
    for iteration in range(_ITERATIONS + 1):
        sizes = np.maximum(scale * shape, floor)
        squares = (residuals / sizes) ** 2
        core = (
            np.array([squares[0] / 2 + _GAUSSIAN_NATS, _student_nats(squares[1])])
            + np.log(sizes)
            - np.log1p(-share)
        )
        stray = data.stray_nats - np.log(share)
        belief = data.evidence / (1 + np.exp(np.minimum(core - stray, 700)))
        if iteration == _ITERATIONS:
            break
        pull = belief.copy()
        pull[1] *= (_FREEDOM + 1) / (_FREEDOM + squares[1])
        kept = belief.sum(axis=1, keepdims=True)
        scale = np.sqrt((pull @ ratios)[:, None] / np.maximum(kept - constants, 0.5))
        share = np.clip(1 - kept / data.count, 0.1 / data.count, _MOST_OUTLIERS)

    is_outlier = core > stray
    counts = is_outlier @ data.evidence
    nats = -np.logaddexp(-core, -stray) @ data.evidence + shapes.nats[best] + [0, _TAIL_NATS] + _OUTLIER_NATS
    nats[np.isnan(nats) | (counts > _MOST_OUTLIERS * data.count)] = np.inf
    k = int(nats.argmin())
    # One cutoff must serve rows outside the sample too. No noise of this size goes further in so many rows.
    usual = (2 * math.log(data.count + 2)) ** 0.5 if k == 0 else _FREEDOM
    flagged = squares[k, is_outlier[k]]
    cutoff = max(float(flagged.min()) ** 0.5 * (1 - 1e-9), usual) if len(flagged) else math.inf
    trust = data.evidence * (squares[k] <= cutoff**2)
    noise = replace(
        shapes.noises[best],
        scale=float(scale[k, 0]),
        tails=("gaussian", "heavy")[k],
        outlier_share=float(1 - trust.sum() / data.count),
        cutoff=cutoff,
    )
    strays = (errors / sizes[k])[trust == 0]
    has_tail = bool(
        abs(np.sign(strays).sum()) > _CLEAR_DEVIATIONS * len(strays) ** 0.5
        and np.median(np.abs(strays)) < _TAIL_CUTOFFS * cutoff
    )
    return NoiseFit(noise, float(nats[k]), sizes[k], trust, has_tail)


def _student_nats(squares: Array) -> Array:
    return (_FREEDOM + 1) / 2 * np.log1p(squares / _FREEDOM) + _STUDENT_NATS
