"""The price of basis functions that would go wild on the next row, as `exp(x)` and `1/x` often do."""

from collections.abc import Sequence

import numpy as np

from ...data import Rows
from ...native import Array
from ..search import hazard_nats
from .basis import Basis, pack

_ROWS = 512
# A row's leverage on one column: below the first it costs nothing, and from the second on the full price.
_USUAL_LEVERAGE, _WILD_LEVERAGE = 0.4, 1.5


def hazards_of(library: Sequence[Basis], sample: Rows) -> Array:
    """In nats. The inputs themselves are free: no other function of them is tamer."""
    x = sample.x[:_ROWS]
    used = sorted({token.column for basis in library for token in basis.program if token.op == "variable"})
    if len(x) < 3 or not used:
        return np.zeros(len(library))
    values = pack(library).evaluate(np.vstack([x, _outposts(x, np.array(used))]))
    with np.errstate(all="ignore"):
        values -= values[: len(x)].mean(axis=0)
        values *= values
        leverages = np.nan_to_num(values.max(axis=0) / (values[: len(x)].sum(axis=0) + 1e-300), nan=np.inf)
    shares = (np.clip(leverages, _USUAL_LEVERAGE, _WILD_LEVERAGE) - _USUAL_LEVERAGE) / (
        _WILD_LEVERAGE - _USUAL_LEVERAGE
    )
    return hazard_nats(len(x)) * shares * [len(basis.program) > 1 for basis in library]


def _outposts(x: Array, columns: Array) -> Array:
    """For each column: its last row at each end, moved on a usual step; and a row at zero."""
    order, each = np.argsort(x[:, columns], axis=0), np.arange(len(columns))
    low, second, before, high = x[order[[0, 2, -3, -1]], columns]
    points = x[order[[0, -1, len(x) // 2]]]
    # Zero is a wall for a quantity, but a count reaches it.
    is_count = (x[:, columns] % 1 == 0).all(axis=0)
    wall = np.where(low < 0, -np.inf, np.where(is_count, 0, low / 2))
    points[0, each, columns] = np.maximum(
        low - np.maximum((second - low) / 2, is_count & (second > low)), wall
    )
    points[1, each, columns] = 1.5 * high - before / 2
    points[2, each, columns] = np.clip(0, low, high)
    return points.reshape(-1, x.shape[1])
