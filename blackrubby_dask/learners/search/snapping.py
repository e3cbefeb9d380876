"""Gives fitted numbers short names where the data supports them."""

import math

import numpy as np

from ...formula.numbers import named_numbers
from ...native import Array

# In standard errors: how far a name may lie, and a move that is too small to matter.
_REACH, _NEGLIGIBLE = 4, 0.2


def snap(values: Array, covariance: Array, units: Array) -> Array:
    """Fixes one number at a time, the best determined first, and moves the rest to compensate.

    The covariance is that of `values / units`, since the square of a huge number would overflow.
    """
    values, covariance = values.copy(), covariance.copy()
    fixed = values.copy()
    with np.errstate(all="ignore"):
        order = np.argsort(np.diag(covariance) * (units / values) ** 2).tolist()
    # Names first: rounding a number that has none would only blur the evidence for the others.
    for propose in (_named, _rounded):
        for k in list(order):
            variance = covariance[k, k]
            error = units[k] * math.sqrt(max(variance, 0)) + 4e-16 * abs(values[k])
            target = propose(float(values[k]), error)
            if target is None:
                continue
            if variance > 0:
                coupling = covariance[k] / variance
                values += coupling * units * ((target - values[k]) / units[k])
                covariance -= np.outer(coupling, covariance[k])
            fixed[k] = target
            order.remove(k)
    return fixed


def _named(value: float, error: float) -> float | None:
    """The named number that is clearly likelier than an arbitrary one, if there is one."""
    if value == 0:
        return None
    numbers, surprises = named_numbers()
    low, high = numbers.searchsorted([abs(value) - _REACH * error, abs(value) + _REACH * error])
    if low == high:
        return None
    nats = surprises[low:high] + ((numbers[low:high] - abs(value)) / error) ** 2 / 2
    best = int(nats.argmin())
    is_likelier = nats[best] < math.log(abs(value)) - math.log(error) + 0.5
    return math.copysign(numbers[low + best], value) if is_likelier else None


def _rounded(value: float, error: float) -> float:
    """The shortest decimal that is too near to matter."""
    for digits in range(1, 17):
        if abs((short := float(f"{value:.{digits}g}")) - value) <= _NEGLIGIBLE * error:
            return short
    return value
