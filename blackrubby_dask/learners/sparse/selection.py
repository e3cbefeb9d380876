"""The weak learner: a few basis functions, chosen by an information criterion."""

import math
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from ... import native
from ...execution import ignoring
from ...native import Array
from .compression import Compressed

STRATEGIES = ("greedy_forward", "greedy_backward", "exhaustive", "lasso_path", "rubby")
CRITERIA = ("aic", "aicc", "bic")
# The search builds the library, from which a forward selection then takes each term.
_NATIVE = {
    "greedy_forward": "forward",
    "greedy_backward": "backward",
    "exhaustive": "exhaustive",
    "rubby": "forward",
}
# In twice nats. It keeps the best of any number of useless functions out nineteen times in twenty.
_MARGIN = 3.0


def penalty(criterion: str, size: int, rows: float) -> float:
    if criterion == "bic":
        return size * math.log(max(rows, 2))
    if criterion == "aic" or size == 0:
        return 2.0 * size
    return 2 * size + 2 * size * (size + 1) / (rows - size - 1) if rows > size + 1 else math.inf


@lru_cache(maxsize=8)
def _penalties(criterion: str, most: int, rows: float, fixed: int) -> Array:
    """For each size, what it adds to the log of the residual sum."""
    sizes = np.arange(most + 1)
    penalties = np.array([penalty(criterion, size, rows) for size in range(most + 1)]) / rows
    return penalties * rows / np.maximum(rows - fixed - sizes, 1) if criterion == "bic" else penalties


def _prices(log_rivals: Array, criterion: str, rows: float) -> Array:
    """The best of m useless functions gains about 2 log m. What passes BIC's log n is paid on top."""
    if criterion != "bic":
        return np.zeros(len(log_rivals))
    return np.maximum(2 * log_rivals + _MARGIN - math.log(max(rows, 2)), 0) / rows


class Choice(NamedTuple):
    indices: Array
    coefficients: Array


@dataclass(frozen=True)
class Selector:
    most: int
    strategy: str
    criterion: str

    def check_size(self, library_size: int) -> None:
        if self.strategy != "exhaustive":
            return
        # Subsets of any more are past the limit anyway, and slow to count.
        largest = min(self.most, library_size, native.MAX_SUBSETS.bit_length())
        subsets = sum(math.comb(library_size, k) for k in range(1, largest + 1))
        if subsets > native.MAX_SUBSETS:
            raise ValueError(
                f"An exhaustive search for {self.most} of {library_size:,} basis functions has at least "
                f"{subsets:,} subsets; the limit is {native.MAX_SUBSETS:,}. Allow fewer terms, or use a "
                "greedy strategy."
            )

    def choose(self, data: Compressed, target: Array, fixed: Array | None = None) -> Choice:
        """What best joins the `fixed` columns, which the caller refits. Empty if nothing helps."""
        count = 0 if fixed is None else fixed.shape[1]
        columns = data.columns if fixed is None else np.concatenate([fixed, data.columns], axis=1)
        # A model with as many terms as rows would fit anything.
        room = max(round(data.rows) - count - 1, int(count == 0))
        penalties = _penalties(self.criterion, min(self.most, len(data.library), room), data.rows, count)
        prices = np.append(np.zeros(count), _prices(data.log_rivals, self.criterion, data.rows))
        if self.strategy == "lasso_path":
            indices, coefficients = _along_lasso_path(columns, target, penalties, prices, data.floor, count)
        else:
            indices, coefficients = native.select(
                columns, target, penalties, prices, data.floor, count, _NATIVE[self.strategy], data.plain
            )
        return Choice(indices - count, coefficients)


def _along_lasso_path(
    columns: Array, target: Array, penalties: Array, prices: Array, floor: float, fixed: int
) -> tuple[Array, Array]:
    """The best of the supports that the lasso visits, each refitted without shrinkage and pruned."""
    from sklearn.linear_model import lars_path

    # The lasso never penalises the constant, which comes first whether or not it is fixed.
    free = max(fixed, 1)
    known = np.linalg.qr(columns[:, :free])[0]
    rest = np.column_stack([columns[:, free:], target])
    sizes = np.linalg.norm(rest, axis=0)
    rest -= known @ (known.T @ rest)
    norms = np.linalg.norm(rest, axis=0)
    rest /= np.where(norms > 1e-12 * sizes, norms, np.inf)
    with ignoring("Regressors in active set degenerate|Early stopping the lars path"):
        path = lars_path(rest[:, :-1], rest[:, -1], method="lasso", max_iter=3 * len(penalties))[2]

    def refit(step: Array) -> tuple[float, Array, Array]:
        support = np.flatnonzero(np.append(np.ones(free), step))
        kept, coefficients = native.select(
            columns[:, support], target, penalties, prices[support], floor, fixed, "backward"
        )
        residual = target - columns[:, support[kept]] @ coefficients
        if fixed:
            residual -= known @ (known.T @ residual)
        return (
            math.log(residual @ residual + floor) + penalties[len(kept)] + prices[support[kept]].sum(),
            support[kept],
            coefficients,
        )

    return min(map(refit, path.T), key=lambda result: result[0])[1:]
