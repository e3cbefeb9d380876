"""Made-up inputs between and just beyond the rows, where a sound formula stays near the target's range."""

import numpy as np

from ...data import Rows
from ...native import Array

_BETWEEN, _BEYOND = 192, 64
# In ranges of y: how far outside that range a formula may go between the rows, and beyond them.
_LEEWAY_BETWEEN, _LEEWAY_BEYOND = 0.3, 3.0
# A new row may lie as far beyond the last as the last lies beyond the row so many places before it.
_TAIL_ROWS = 2


def outposts_of(rows: Rows) -> tuple[Array, Array, Array]:
    """As the core takes them: inputs, the middle of y's range, and one over the square of the leeway."""
    rng, x = np.random.default_rng(0), rows.x
    columns = np.resize(rng.permutation(x.shape[1]), _BETWEEN)
    orders = {column: np.argsort(x[:, column], kind="stable") for column in set(columns.tolist())}
    inputs = np.vstack([_between(x, columns, orders, rng), _beyond(x, columns[: _BEYOND // 2], orders)])
    low, high = rows.y.min(), rows.y.max()
    leeway = np.repeat([0.5 + _LEEWAY_BETWEEN, 0.5 + _LEEWAY_BEYOND], [_BETWEEN, _BEYOND]) * (
        high - low or np.inf
    )
    return inputs, np.full(len(inputs), low / 2 + high / 2), leeway**-2.0


def _between(x: Array, columns: Array, orders: dict[int, Array], rng: np.random.Generator) -> Array:
    """On the way from a row to the next along one column: half in wide gaps, half where rows are dense."""
    points = np.empty((len(columns), x.shape[1]))
    for column, order in orders.items():
        places, values = np.flatnonzero(columns == column), x[order, column]
        spread = (np.arange(len(places)) + rng.random(len(places))) / len(places)
        by_value = np.interp(values[0] + spread * (values[-1] - values[0]), values, np.arange(len(values)))
        ranks = np.where(np.arange(len(places)) % 2, by_value, spread * (len(values) - 1))
        first, second = x[order[np.floor(ranks).astype(int)]], x[order[np.ceil(ranks).astype(int)]]
        # Other columns of one sign mix by ratio, as they may span powers of ten; those of both signs stay.
        share = (ranks % 1)[:, None]
        with np.errstate(all="ignore"):
            points[places] = np.where(
                first * np.sign(second) > 0, first * np.abs(second / first) ** share, first
            )
        points[places, column] = (first + share * (second - first))[:, column]
    return points


def _beyond(x: Array, columns: Array, orders: dict[int, Array]) -> Array:
    """The last row along a column, moved on. A column keeps its sign: zero is a wall for most quantities."""
    points = []
    for column in columns.tolist():
        for order in (orders[column], orders[column][::-1]):
            point, far = x[order[0]].copy(), x[order[-1], column]
            edge, inner = point[column], x[order[min(_TAIL_ROWS, len(order) - 1)], column]
            is_towards_zero = np.sign(edge) * np.sign(far) >= 0 and abs(edge) < abs(inner)
            point[column] = edge * (edge / inner) ** 0.5 if is_towards_zero else edge + (edge - inner) / 2
            points.append(point)
    return np.array(points)
