"""A floor or a ceiling that a target clearly has."""

import math
from collections.abc import Callable

import numpy as np

from ..native import Array

NO_LIMITS = (-math.inf, math.inf)

# If a model expects so many rows past a value and none is there, chance explains that once in a thousand.
_TELLING_ROWS = 7
# An extreme value that so many rows, and such a share of them, have is a candidate. So is zero.
_PILED_ROWS, _PILED_SHARE = 4, 0.005
# In standard deviations of y. The least value of a precise law on a few levels is no floor.
_LEAST_DEPTH = 0.05


def limits_shown(y: Array, extremes: Array, expected_below: Callable[[float], float]) -> tuple[float, float]:
    """`extremes` are those of all the data.

    `expected_below` counts the rows that a model puts below a value.
    """
    floor = _floor(y, extremes[0], expected_below)
    return floor, -_floor(-y, -extremes[1], lambda value: len(y) - expected_below(-value))


def _floor(y: Array, least: float, expected_below: Callable[[float], float]) -> float:
    is_piled = np.count_nonzero(y == least) >= max(_PILED_ROWS, _PILED_SHARE * len(y))
    for floor in [float(least)] * bool(is_piled) + [0.0] * bool(least >= 0):
        if expected_below(floor - _LEAST_DEPTH * y.std()) >= _TELLING_ROWS:
            return floor
    return -math.inf
