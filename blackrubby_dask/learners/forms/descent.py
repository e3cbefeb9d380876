"""Levenberg-Marquardt on all of a form's values at once, with a damping for each label."""

from collections.abc import Callable

import numpy as np

from ...execution import raise_if_cancelled
from ...native import Array
from .equations import Equations, Sums
from .layout import Layout

# Of the squared error. A smaller change in it is rounding, so such a step is taken on trust.
_UNRESOLVED = 1e-11
_LEAST_DAMPING, _MOST_DAMPING = 1e-5, 1e9


def converge(
    layout: Layout,
    values: Array,
    bounds: Array,
    measure: Callable[[Array], Sums],
    most_steps: int,
    tolerance: float,
) -> tuple[Array, Equations]:
    """Until a step is shorter than `tolerance` standard errors.

    `bounds` has a low and a high one for each constant.
    """
    (low, high), damping = bounds[:, layout.owners], np.zeros(len(values))
    equations, last_gain = Equations(layout, measure(values)), np.inf
    for _ in range(most_steps):
        raise_if_cancelled()
        sums, pull = equations.sums, equations.gradient
        if not np.isfinite(sums.grams).all() or damping.min(initial=np.inf) > _MOST_DAMPING:
            break
        is_free = np.where(pull > 0, values < high, values > low)
        step = (equations.invert(is_free, damping)[0] @ pull[:, None])[:, 0]
        trial, gain, squares = np.clip(values + step, low, high), float(step @ pull), sums.squares.sum()
        is_trusted = gain <= _UNRESOLVED * squares
        # Where steps shrink, the one after this would be shorter by as much again.
        next_gain = gain * (gain / last_gain if gain < last_gain < np.inf else 1)
        if next_gain <= tolerance**2 * squares / sums.counts.sum():
            return trial, equations
        if is_trusted and gain >= last_gain:
            break
        tried, last_gain = measure(trial), np.inf
        with np.errstate(invalid="ignore"):
            rises = np.where(np.isfinite(tried.grams).all(axis=(1, 2)), tried.squares - sums.squares, np.inf)
        has_risen = ~(equations.by_value(np.broadcast_to(rises[:, None], equations.indices.shape)) <= 0)
        if rises.sum() < is_trusted * squares:
            values, equations = trial, Equations(layout, tried)
            last_gain = np.inf if damping.any() else gain
            damping = np.where(has_risen, damping, damping / 5 * (damping > _LEAST_DAMPING))
        else:
            damping = np.where(has_risen, np.maximum(10 * damping, _LEAST_DAMPING), damping)
    return values, equations
