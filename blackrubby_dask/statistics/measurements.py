"""What a target's values say before any model: their resolution, and each row's evidence."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ..data import Rows
from ..native import Array

# A formula's value is good to this share of its size, after a few dozen roundings.
_ARITHMETIC = 1e-12
# Data with more digits than this is taken to be unrounded.
_MOST_DIGITS = 9
# A row is whole evidence if its weight lets it say this share of what a typical heavy row says.
_TELLING_SHARE = 1e-3
# A value that this share of the rows have, such as a zero, is no measurement with noise around it.
_PILED_SHARE = 0.1
# The quantiles of |y| that are tried as the size below which noise stops shrinking with the prediction.
_CUSHION_QUANTILES = (0.05, 0.3, 0.7)


@dataclass(frozen=True)
class Measurements:
    y: Array
    evidence: Array
    """1 for each row, and less for one whose weight is too small to matter."""
    precisions: Array
    """The weights over `evidence`."""
    floors: Array
    """The noise that rounding alone gives each row."""
    piled_floor: float
    """The least noise that a model with outliers or a varying size may claim."""
    stray_nats: Array
    """The description of each value as an outlier, which may fall wherever the values lie."""
    cushions: Array

    @classmethod
    def of(cls, rows: Rows) -> Self:
        y, weights = rows.y, rows.weights
        sizes = np.abs(y[y != 0]) if y.any() else np.ones(1)
        spread = sizes.max() * np.std(y / sizes.max())
        arithmetic = _ARITHMETIC * np.minimum(np.abs(y) + np.quantile(sizes, 0.1), spread or sizes.max())
        floors = np.maximum(_resolution(y) / 12**0.5, arithmetic + 2 * np.spacing(np.abs(y)))
        piled = np.unique(y, return_counts=True)[1].max()
        piled_floor = spread * piled / len(y) if piled > max(_PILED_SHARE * len(y), 2) else 0.0
        evidence = _evidence(y / sizes.max(), weights)
        cushions = np.append(sizes.min() / 1000, np.quantile(sizes, _CUSHION_QUANTILES))
        return cls(y, evidence, weights / evidence, floors, piled_floor, _stray_nats(y, floors), cushions)

    @property
    def count(self) -> float:
        return float(self.evidence.sum())


def _evidence(y: Array, weights: Array) -> Array:
    """The weight alone cannot tell: weights such as 1/y² differ by powers of ten, yet all rows count."""
    squares = (y - np.average(y, weights=weights)) ** 2
    variance = np.average(squares, weights=weights) or 1.0
    typical = np.average(weights, weights=weights)
    with np.errstate(over="ignore"):
        return np.clip(weights / typical * (1 + squares / variance) / _TELLING_SHARE, 1e-30, 1)


def _resolution(y: Array) -> Array:
    """The step to which each value was rounded: to so many places, or so many digits, or single precision."""
    with np.errstate(all="ignore"):
        decades = 10 ** np.floor(np.log10(np.where(y == 0, np.abs(y).max() or 1, np.abs(y))))
        is_single = (y.astype(np.float32) == y).all()
        steps = np.where(is_single, np.abs(y) * 2.0**-22, 0)
        for unit in (decades, np.full(len(y), decades.max())):
            for digits in range(_MOST_DIGITS):
                counts = y / unit * 10.0**digits
                if (np.abs(counts - np.round(counts)) <= 1e-14 * np.abs(counts)).all():
                    # A zero has no digits of its own.
                    steps = np.maximum(steps, unit / 10.0**digits * ((y != 0) | (unit is not decades)))
                    break
    return steps


def _stray_nats(y: Array, floors: Array) -> Array:
    """Minus the log of y's own density, from the span of each value's neighbours."""
    order, reach = np.argsort(y, kind="stable"), max(int(len(y) ** 0.5), 2)
    places = np.arange(len(y))
    below, above = np.maximum(places - reach, 0), np.minimum(places + reach, len(y) - 1)
    spans = np.empty(len(y))
    spans[order] = (y[order][above] - y[order][below]) * len(y) / np.maximum(above - below, 1)
    return np.log(np.maximum(spans, floors * len(y)))
