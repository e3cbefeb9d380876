"""Chooses α and the symbolic columns by exact leave-one-out."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from ..data import raise_if_cancelled, run_each
from ..native import RESOLUTION, Array
from .ridge import GramRidge, Projection, Ridge

_FLOOR = 1e-26
"""Squared errors below this, for a standardised target, are rounding."""


class Trial(NamedTuple):
    alpha: float
    chosen: list[int]
    """The symbolic columns in use."""
    weights: Array
    """For the Fourier and linear columns, the constant, and the chosen columns."""
    error: float
    """The weighted mean square of `residuals`."""
    score: float
    """The log of the error expected on new rows, plus the price of the chosen columns."""
    residuals: Array
    """Leave-one-out residuals of the scored rows, weighted."""
    training_error: float


@dataclass(frozen=True)
class Judge:
    ridge: Ridge
    importance: Array
    """What each scored row's weighted squared residual counts for; zero for rows that must not vote."""
    prices: Array
    """The fall in the log of the error that each symbolic column must bring."""
    most_columns: int
    penalises_columns: bool
    is_extrapolated: bool = False
    """Whether the rows are so many more than those scored that their own error is the better guide."""

    def trial(self, alpha: float) -> Trial:
        raise_if_cancelled()
        projection = self.ridge.project(alpha)
        penalty = alpha if self.penalises_columns else 0.0
        chosen, residuals, freedom = self._select(projection, penalty)
        active = [0, *(1 + k for k in chosen)]
        system = projection.products[np.ix_(active, active)] + np.diag([0.0] + [penalty] * len(chosen))
        extras = np.linalg.lstsq(system, projection.products[active, -1], rcond=1e-15)[0]
        base = projection.coefficients[:, -1] - projection.coefficients[:, active] @ extras
        objective = projection.products[-1, -1] - projection.products[active, -1] @ extras
        shrinkage = (
            alpha * np.sum((base / self.ridge.design.kernel.scales) ** 2) + penalty * extras[1:] @ extras[1:]
        )
        training_error = float(objective - shrinkage) / self.ridge.total_weight
        left_out = residuals / np.maximum(freedom, 1e-12)
        error = expected = float(self.importance @ left_out**2) + _FLOOR
        if self.is_extrapolated and training_error > 1e-11:
            expected *= training_error / (self.importance @ residuals**2 + _FLOOR)
        score = math.log(expected) + self.prices[chosen].sum() if math.isfinite(expected) else math.inf
        return Trial(alpha, chosen, np.concatenate([base, extras]), error, score, left_out, training_error)

    def _select(self, projection: Projection, penalty: float) -> tuple[list[int], Array, Array]:
        """Adds the constant, then whichever column most lowers the error, by rank-one updates."""
        _, products, residuals, freedom = projection
        chosen: list[int] = []
        column, pivot = 0, max(products[0, 0], 1e-300)
        while True:
            freedom = freedom - residuals[:, column] ** 2 / pivot
            residuals = residuals - np.outer(residuals[:, column], products[column] / pivot)
            products = products - np.outer(products[column], products[column] / pivot)
            pivots = products.diagonal()[1:-1] + penalty
            usable = pivots > 1e-11 * self.ridge.total_weight
            usable[chosen] = False
            if len(chosen) == self.most_columns or not usable.any():
                return chosen, residuals[:, -1], freedom
            candidates, pivots = residuals[:, 1:-1], np.where(usable, pivots, np.inf)
            after = (residuals[:, -1:] - candidates * (products[1:-1, -1] / pivots)) / np.maximum(
                freedom[:, None] - candidates**2 / pivots, 1e-12
            )
            before = self.importance @ (residuals[:, -1] / np.maximum(freedom, 1e-12)) ** 2
            gains = np.log((before + _FLOOR) / (self.importance @ after**2 + _FLOOR))
            if self.is_extrapolated and products[-1, -1] > 1e-11 * self.ridge.total_weight:
                gains = products[1:-1, -1] ** 2 / pivots / products[-1, -1]
            gains = np.where(usable, gains - self.prices, -np.inf)
            best = int(gains.argmax())
            if not gains[best] > 0:
                return chosen, residuals[:, -1], freedom
            chosen.append(best)
            column, pivot = 1 + best, pivots[best]

    def trials(self, alphas: Iterable[float]) -> list[Trial]:
        calls = [partial(self.trial, alpha) for alpha in alphas]
        return (
            run_each("solve", calls, local=True)
            if isinstance(self.ridge, GramRidge)
            else [call() for call in calls]
        )

    def best(self, alphas: Iterable[float]) -> Trial:
        return min(self.trials(alphas), key=_rank)

    def settle(self, alpha: float, step: float, least_slope_downwards: float) -> Trial:
        """Walks from `alpha`, two steps at a time, for as long as the error keeps falling fast enough."""
        tried = self.trials([alpha, alpha * step])
        while True:
            tried.sort(key=lambda trial: trial.alpha)
            best = min(tried, key=_rank)
            if best is tried[-1] and tried[-2].score - best.score > 0.015:
                direction = step
            elif best is tried[0] and tried[1].score - best.score > least_slope_downwards:
                direction = 1 / step
            else:
                return best
            if not 1e-14 < best.alpha * direction / self.ridge.total_weight < 1e3:
                return best
            tried += self.trials([best.alpha * direction, best.alpha * direction**2])


def _rank(trial: Trial) -> float:
    """Among near equals, the larger α is the safer."""
    return trial.score - 1e-4 * math.log(trial.alpha)


def rounding_share(trial: Trial, pairs: int, rows_per_weight: float) -> float:
    """How much of the squared error the rounding of Fourier features would add."""
    fourier = trial.weights[: 2 * pairs]
    return (
        float(fourier @ fourier) * rows_per_weight / (12 * RESOLUTION**2) / max(trial.training_error, _FLOOR)
    )
