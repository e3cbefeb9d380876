"""Chooses α and the formulas by exact leave-one-out, or by folds of groups."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from ...execution import raise_if_cancelled, run_each
from ...native import Array
from .problem import Problem
from .solvers import Projection, Ridge, SpectralRidge

ERROR_FLOOR = 1e-26
"""Squared errors below this, for a standardised target, are rounding."""

# A Gram matrix resolves no smaller share of a column's squares.
_RESOLVED_SHARE = 1e-11
# A row with less freedom is interpolated, and what leaving it out would do is lost in rounding.
_LEAST_FREEDOM = 1e-12
# The fall in the log of the error that is worth another step towards a larger α.
_LEAST_GAIN_UPWARDS = 0.015
# α over the total weight, beyond which a fit no longer changes.
_ALPHA_RANGE = (1e-14, 1e3)
# Among near equals, the larger α is the safer.
_CAUTION = 1e-4
# On about so few rows, leave-one-out is noisy enough that each degree of freedom must pay as much again.
_FEW_ROWS = 15


class Walk(NamedTuple):
    """How to search for α."""

    steps_below: int
    """Where it starts, from the first guess."""
    step: float
    least_gain_downwards: float


class Trial(NamedTuple):
    alpha: float
    chosen: list[int]
    """The formulas in use."""
    weights: Array
    """For the design that keeps the chosen formulas."""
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
    votes: Array
    """What each scored row's weighted squared residual counts for; zero for rows that must not vote."""
    prices: Array
    """The fall in the log of the error that each formula must bring."""
    most_formulas: int
    is_extrapolated: bool = False
    """Whether the rows are so many more than those scored that their own error is the better guide."""

    @classmethod
    def of(cls, problem: Problem, ridge: Ridge, votes: Array, is_extrapolated: bool = False) -> "Judge":
        survey = problem.survey
        rows = survey.count * survey.mean_weight if is_extrapolated else np.count_nonzero(votes)
        return cls(ridge, votes, problem.offer.prices / rows, problem.settings.most_formulas, is_extrapolated)

    def trial(self, alpha: float) -> Trial:
        raise_if_cancelled()
        projection = self.ridge.project(alpha)
        penalty = alpha if self.ridge.design.formulas.is_penalised else 0.0
        chosen, residuals, freedom = self._select(projection, penalty)
        active = [0, *(1 + k for k in chosen)]
        system = projection.products[np.ix_(active, active)] + np.diag([0.0] + [penalty] * len(chosen))
        extras = np.linalg.lstsq(system, projection.products[active, -1], rcond=1e-15)[0]
        base = projection.coefficients[:, -1] - projection.coefficients[:, active] @ extras
        objective = projection.products[-1, -1] - projection.products[active, -1] @ extras
        shrinkage = (
            alpha * np.sum((base / self.ridge.design.base_scales) ** 2) + penalty * extras[1:] @ extras[1:]
        )
        training_error = float(objective - shrinkage) / self.ridge.total_weight
        left_out = _left_out(residuals, freedom)
        error = expected = float(self.votes @ left_out**2) + ERROR_FLOOR
        if self.is_extrapolated and training_error > _RESOLVED_SHARE:
            expected *= training_error / (self.votes @ residuals**2 + ERROR_FLOOR)
        score = math.log(expected) + self.prices[chosen].sum() if math.isfinite(expected) else math.inf
        score += _FEW_ROWS / len(freedom) * float(np.mean(1 - freedom))
        return Trial(alpha, chosen, np.concatenate([base, extras]), error, score, left_out, training_error)

    def _select(self, projection: Projection, penalty: float) -> tuple[list[int], Array, Array]:
        """Adds the constant, then whichever column most lowers the error, by rank-one updates."""
        _, products, residuals, freedom, folds = projection
        # Without folds, each row leaves a fit of all the rows, which its freedom accounts for.
        places, parts = folds or (np.zeros(1, np.intp), products[None])
        least, is_single = _RESOLVED_SHARE * self.ridge.total_weight, folds is None
        chosen: list[int] = []
        column, pivot = 0, np.maximum(parts[:, :1, 0], 1e-300)
        while True:
            ratios = parts[:, column] / pivot
            freedom = freedom - is_single * residuals[:, column] ** 2 / pivot[places, 0]
            residuals = residuals - residuals[:, column, None] * ratios[places]
            parts = parts - parts[:, column, :, None] * ratios[:, None]
            pivots = parts.diagonal(axis1=1, axis2=2)[:, 1:-1] + penalty
            usable = pivots.max(axis=0) > least
            usable[chosen] = False
            if len(chosen) == self.most_formulas or not usable.any():
                return chosen, residuals[:, -1], freedom
            candidates, pivots = residuals[:, 1:-1], np.where(usable & (pivots > least), pivots, np.inf)
            after = _left_out(
                residuals[:, -1:] - candidates * (parts[:, 1:-1, -1] / pivots)[places],
                freedom[:, None] - is_single * candidates**2 / pivots[places],
            )
            before = self.votes @ _left_out(residuals[:, -1], freedom) ** 2
            gains = np.log((before + ERROR_FLOOR) / (self.votes @ after**2 + ERROR_FLOOR))
            if self.is_extrapolated and parts[0, -1, -1] > least:
                gains = parts[0, 1:-1, -1] ** 2 / pivots[0] / parts[0, -1, -1]
            gains = np.where(usable, gains - self.prices, -np.inf)
            best = int(gains.argmax())
            if not gains[best] > 0:
                return chosen, residuals[:, -1], freedom
            chosen.append(best)
            column, pivot = 1 + best, pivots[:, best, None]

    def trials(self, alphas: Iterable[float]) -> list[Trial]:
        calls = [partial(self.trial, alpha) for alpha in alphas]
        return (
            [call() for call in calls]
            if isinstance(self.ridge, SpectralRidge)
            else run_each("solve", calls, local=True)
        )

    def best(self, alphas: Iterable[float]) -> Trial:
        return min(self.trials(alphas), key=_rank)

    def settle(self, guess: float, walk: Walk) -> Trial:
        """Walks two steps at a time, for as long as the error keeps falling fast enough."""
        start = guess / walk.step**walk.steps_below
        tried = self.trials([start, start * walk.step])
        while True:
            tried.sort(key=lambda trial: trial.alpha)
            best = min(tried, key=_rank)
            if best is tried[-1] and tried[-2].score - best.score > _LEAST_GAIN_UPWARDS:
                direction = walk.step
            elif best is tried[0] and tried[1].score - best.score > walk.least_gain_downwards:
                direction = 1 / walk.step
            else:
                return best
            if not _ALPHA_RANGE[0] < best.alpha * direction / self.ridge.total_weight < _ALPHA_RANGE[1]:
                return best
            tried += self.trials([best.alpha * direction, best.alpha * direction**2])


def _left_out(residuals: Array, freedom: Array) -> Array:
    """An interpolated row counts as predicted no better than by the mean."""
    return np.divide(residuals, freedom, out=np.ones_like(residuals), where=freedom > _LEAST_FREEDOM)


def _rank(trial: Trial) -> float:
    return trial.score - _CAUTION * math.log(trial.alpha)
