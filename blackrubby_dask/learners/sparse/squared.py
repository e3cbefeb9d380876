"""Sparse, stagewise and backfitted models under squared error. All work on compressed data alone."""

import numpy as np

from ...native import Array
from .boosting import Schedule, Stage, boost
from .compression import Compressed
from .least_squares import least_squares
from .model import AdditiveModel, Term
from .selection import Choice, Selector


class _SquaredBooster:
    """A constant and some terms, as columns of compressed data."""

    def __init__(
        self,
        data: Compressed,
        selector: Selector,
        rate: float | None = None,
        validation: Compressed | None = None,
    ) -> None:
        """Terms are added at `rate`, or else every coefficient is refitted."""
        self.data, self.selector, self.rate, self.validation = data, selector, rate, validation
        self.choices: list[Choice] = []
        self.terms: list[Term] = []
        self.columns = data.columns[:, :1]
        self.weights = self.columns.T @ data.target

    def residual(self) -> Array:
        return self.data.target - self.columns @ self.weights

    def error(self, other: Compressed | None = None) -> float:
        if other is None:
            residual = self.residual()
        else:
            parts = [
                other.columns[:, 0],
                *(other.columns[:, c.indices] @ c.coefficients for c in self.choices),
            ]
            residual = other.target - self.weights @ parts
        return float(residual @ residual)

    def add_term(self) -> bool:
        return self.insert(len(self.terms))

    def insert(self, place: int) -> bool:
        before, rate = self.residual(), self.rate
        choice = self.selector.choose(self.data, before, self.columns if rate is None else None)
        if len(choice.indices) == 0:
            return False
        column = self.data.columns[:, choice.indices] @ choice.coefficients
        self.columns = np.concatenate(
            [self.columns[:, : place + 1], column[:, None], self.columns[:, place + 1 :]], axis=1
        )
        self.weights = (
            least_squares(self.columns, self.data.target)
            if rate is None
            else np.insert(self.weights, place + 1, rate)
        )
        self.choices.insert(place, choice)
        self.terms.insert(
            place, Term.of(choice, self.data, before, self.residual() if rate is None else before - column)
        )
        return True

    def remove(self, place: int) -> None:
        del self.choices[place], self.terms[place]
        self.columns = np.delete(self.columns, place + 1, axis=1)
        self.weights = least_squares(self.columns, self.data.target)

    def stage(self) -> Stage:
        intercept, *coefficients = self.weights.tolist()
        return Stage(
            tuple(self.terms),
            intercept,
            coefficients,
            self.error(),
            self.error(self.validation) if self.validation else None,
        )


def stagewise(
    data: Compressed,
    selector: Selector,
    schedule: Schedule,
    names: tuple[str, ...],
    validation: Compressed | None = None,
) -> AdditiveModel:
    booster = _SquaredBooster(data, selector, None if schedule.refits else schedule.learning_rate, validation)
    return schedule.best_of(boost(booster, schedule.stages), names)


def backfit(
    data: Compressed, selector: Selector, count: int, sweeps: int, tolerance: float, names: tuple[str, ...]
) -> AdditiveModel:
    """Starts stagewise, then finds each term again on the residual of the others. The best sweep is kept."""
    total = _SquaredBooster(data, selector)
    stages = list(boost(total, count))[-1:]
    for _ in range(sweeps):
        place = 0
        for _ in range(count):
            if place < len(total.terms):
                total.remove(place)
            place += total.insert(place)
        stages.append(total.stage())
        if (
            abs(stages[-2].train_loss - stages[-1].train_loss)
            <= tolerance * stages[-2].train_loss + data.floor
        ):
            break
    best = min(stages, key=lambda stage: stage.train_loss)
    history = [{"sweep": sweep, "train_loss": stage.train_loss} for sweep, stage in enumerate(stages)]
    return AdditiveModel(
        names, best.intercept, best.terms, best.coefficients, [1.0] * len(best.terms), history
    )


def sparse(data: Compressed, selector: Selector, names: tuple[str, ...]) -> AdditiveModel:
    choice = selector.choose(data, data.target)
    if len(choice.indices) == 0:
        choice = Choice(np.zeros(1, np.intp), data.columns[:, :1].T @ data.target)
    residual = data.target - data.columns[:, choice.indices] @ choice.coefficients
    return AdditiveModel(
        names, 0.0, [Term.of(choice, data, data.target, residual)], [1.0], library_size=len(data.library)
    )
