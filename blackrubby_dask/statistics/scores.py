"""How well predictions fit, as sums that merge over blocks."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from ..data import Rows, Table
from ..native import Array


class Scores(NamedTuple):
    weight: float = 0.0
    mean: float = 0.0
    variation: float = 0.0
    """The weighted squares of y about its mean."""
    squared_error: float = 0.0

    @property
    def r2(self) -> float:
        return float(
            1 - self.squared_error / self.variation if self.variation > 0 else self.squared_error == 0
        )


def score(table: Table, predict: Callable[[Array], Array]) -> Scores:
    scores = table.reduce("score", _sums, _merge, predict)
    if scores.weight == 0:
        raise ValueError("No rows are left to score: all are non-finite or have a sample_weight of zero.")
    return scores


def _sums(blocks: Iterable[Rows], predict: Callable[[Array], Array]) -> Scores:
    total = Scores()
    for block in filter(len, blocks):
        x, y, weights = block.arrays
        mean = y[0] + np.average(y - y[0], weights=weights)
        with np.errstate(over="ignore", invalid="ignore"):
            error = weights @ (y - predict(x)) ** 2
        total = _merge(total, Scores(weights.sum(), mean, weights @ (y - mean) ** 2, error))
    return total


def _merge(a: Scores, b: Scores) -> Scores:
    if a.weight == 0 or b.weight == 0:
        return b if a.weight == 0 else a
    weight, gap = a.weight + b.weight, b.mean - a.mean
    variation = a.variation + b.variation + gap**2 * a.weight / weight * b.weight
    return Scores(weight, a.mean + gap * b.weight / weight, variation, a.squared_error + b.squared_error)
