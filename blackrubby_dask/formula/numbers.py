"""Numbers with short names: small fractions, alone or times a power of π."""

import math
from functools import cache
from typing import NamedTuple

import numpy as np

from ..native import Array


class Named(NamedTuple):
    """`numerator / denominator * π ** pi_power`."""

    numerator: int
    denominator: int
    pi_power: int

    @property
    def value(self) -> float:
        return self.numerator * math.pi**self.pi_power / self.denominator

    @property
    def surprise(self) -> float:
        """Roughly minus the log of how often this number turns up in a law."""
        return 1 + 1.4 * math.log(self.numerator * self.denominator) + 2 * abs(self.pi_power)


@cache
def _table() -> dict[float, Named]:
    whole = [Named(p, 1, 0) for p in range(33, 1001)]
    fractions = [
        Named(p, q, power)
        for p in range(1, 33)
        for q in (*range(1, 11), 12, 16, 32)
        for power in (0, 1, -1, 2, -2)
        if math.gcd(p, q) == 1 and (power == 0 or p * q <= 100)
    ]
    return {named.value: named for named in whole + fractions}


@cache
def named_numbers() -> tuple[Array, Array]:
    """Every positive named value, in order, and its surprise."""
    values = sorted(_table())
    return np.array(values), np.array([_table()[value].surprise for value in values])


def name_of(value: float) -> Named | None:
    """The name of a positive number, unless decimals say it as well, as they do for 0.3 and 9.5."""
    named = _table().get(value)
    if named is None or named.pi_power:
        return named
    is_decimal = named.denominator in (5, 10) or (named.denominator in (2, 4) and named.numerator >= 10)
    return None if is_decimal else named
