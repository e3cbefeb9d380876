"""Checks of estimators' parameters."""

import math
from collections.abc import Callable, Collection
from numbers import Integral, Real
from typing import Any

import numpy as np


def _refuse(name: str, value: Any, wanted: str) -> ValueError:
    return ValueError(f"{name} must be {wanted}, got {value!r}.")


def whole(name: str, value: Any, low: int, high: float = math.inf) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or not low <= int(value) <= high:
        raise _refuse(name, value, f"an integer >= {low}" + (f" and <= {high:,}" if high < math.inf else ""))
    return int(value)


def real(name: str, value: Any, *, positive: bool = False) -> float:
    """A finite number that is not negative."""
    is_number = isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)
    if not is_number or value < 0 or (positive and value == 0):
        raise _refuse(name, value, f"a finite number {'>' if positive else '>='} 0")
    return float(value)


def fraction(name: str, value: Any) -> float:
    if not (isinstance(value, Real) and 0 < float(value) < 1):
        raise _refuse(name, value, "in (0, 1)")
    return float(value)


def flag(name: str, value: Any) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise _refuse(name, value, "True or False")
    return bool(value)


def one_of(name: str, value: Any, options: Collection[str]) -> str:
    if not isinstance(value, str) or value not in options:
        raise _refuse(name, value, f"one of {list(options)}")
    return value


def seed(random_state: Any) -> int:
    """An integer, `None` for fresh entropy, or a NumPy generator to draw from."""
    if random_state is None or isinstance(random_state, np.random.Generator):
        return int(np.random.default_rng(random_state).integers(2**63))
    if isinstance(random_state, np.random.RandomState):
        return int(random_state.randint(2**31 - 1))
    return whole("random_state", random_state, 0)


def mapping(name: str, value: Any, spell: Callable[[Any], str] = str) -> dict[str, Any]:
    """By name. `None` is an empty one."""
    if not (value is None or hasattr(value, "items")):
        raise _refuse(name, value, "a dictionary")
    return {} if value is None else {spell(key): item for key, item in value.items()}


def number(name: str, value: Any, *, may_be_infinite: bool = False) -> float:
    if not isinstance(value, Real) or math.isnan(value) or (math.isinf(value) and not may_be_infinite):
        raise _refuse(name, value, "a number" if may_be_infinite else "a finite number")
    return float(value)


def interval(name: str, value: Any) -> tuple[float, float]:
    """`None` leaves an end open."""
    if isinstance(value, str) or not hasattr(value, "__len__") or len(value) != 2:
        raise _refuse(name, value, "a pair (low, high)")
    low, high = (
        number(name, open_end if end is None else end, may_be_infinite=True)
        for end, open_end in zip(value, (-math.inf, math.inf), strict=True)
    )
    if low > high or low == math.inf or high == -math.inf:
        raise _refuse(name, value, "a pair (low, high) with low <= high")
    return low, high
