"""How well predictions fit, as sums that merge over blocks."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from ..data import Rows, Table
from ..native import Array


class Scores(NamedTuple):
    weight: float = 0.0
    mean: float = 0.0
    variance: float = 0.0
    squared_error: float = 0.0
    """Weighted means, so that the unit of the weights cannot overflow them."""

    @property
    def unexplained(self) -> float:
        """The squared error, as a share of the variance."""
        return float(self.squared_error / self.variance if self.variance > 0 else self.squared_error != 0)

    @property
    def r2(self) -> float:
        return 1 - self.unexplained


def score(table: Table, predict: Callable[[Array], Array]) -> Scores:
    scores = table.reduce("score", _sums, merge, predict)
    if scores.weight == 0:
        raise ValueError("No rows are left to score: all are non-finite or have a sample_weight of zero.")
    return scores


def of_rows(rows: Rows, predict: Callable[[Array], Array]) -> Scores:
    return _sums([rows], predict)


def _sums(blocks: Iterable[Rows], predict: Callable[[Array], Array]) -> Scores:
    total = Scores()
    for block in filter(len, blocks):
        x, y, weights = block.arrays
        shares = weights / weights.sum()
        mean = y[0] + shares @ (y - y[0])
        with np.errstate(over="ignore", invalid="ignore"):
            error = shares @ (y - predict(x)) ** 2
        total = merge(total, Scores(weights.sum(), mean, shares @ (y - mean) ** 2, error))
    return total


def merge(a: Scores, b: Scores) -> Scores:
    if a.weight == 0 or b.weight == 0:
        return b if a.weight == 0 else a
    weight, gap = a.weight + b.weight, b.mean - a.mean
    share, rest = b.weight / weight, a.weight / weight
    variance = rest * a.variance + share * b.variance + rest * share * gap**2
    return Scores(weight, a.mean + share * gap, variance, rest * a.squared_error + share * b.squared_error)
