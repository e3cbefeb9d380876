"""How formulas are compared: by the length of their description, errors included."""

import numpy as np

from ...native import Array
from ...native.limits import NATS_PER_COST


def loss_floor(y: Array) -> float:
    """The normalised squared error that rounding alone explains."""
    magnitude = np.abs(y).max()
    variance = np.var(y / magnitude) if magnitude else 0.0
    return float(min(1e-24 + 1e-30 / variance, 1)) if variance else 1.0


def shortest_description(losses: Array, costs: Array, rows: float) -> int:
    """Which formula takes the fewest nats to state, together with its errors."""
    return int((rows / 2 * np.log(losses) + NATS_PER_COST * costs).argmin())
