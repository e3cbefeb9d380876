"""Stagewise fitting and backfitting under squared error. Both work on compressed data alone."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ..native import Array
from .coefficient_refit import least_squares
from .compression import Compressed
from .model import Additive, Term
from .selection import Choice, Selector


class Stage(NamedTuple):
    """The whole model after a stage."""

    terms: Sequence[Term]
    intercept: float
    coefficients: list[float]
    train_loss: float
    validation_loss: float | None


@dataclass(frozen=True)
class Schedule:
    stages: int
    learning_rate: float
    refits: bool
    patience: int = 1
    min_delta: float = 0.0

    def run(self, stages: Iterable[Stage], names: tuple[str, ...]) -> Additive:
        """`stages` start with the constant model. With validation losses, the best stage is kept."""
        remaining = iter(stages)
        best = next(remaining)
        history: list[dict[str, Any]] = []
        for stage in remaining:
            history.append(
                {
                    "n_terms": len(stage.terms),
                    "train_loss": stage.train_loss,
                    "val_loss": stage.validation_loss,
                    "intercept": stage.intercept,
                    "coefficients": stage.coefficients,
                }
            )
            if stage.validation_loss is None or stage.validation_loss < (best.validation_loss or 0) * (
                1 - self.min_delta
            ):
                best = stage
            elif len(stage.terms) - len(best.terms) >= self.patience:
                break
        return Additive(
            names,
            best.intercept,
            best.terms,
            best.coefficients,
            [self.learning_rate] * len(best.terms),
            history,
        )


class _Sum:
    """A constant and some terms, as columns of compressed data."""

    def __init__(self, data: Compressed) -> None:
        self.data = data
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

    def insert(self, place: int, selector: Selector, rate: float | None = None) -> bool:
        """Adds a term at `rate`, or else refits. False if no term improves the criterion."""
        before = self.residual()
        choice = selector.choose(self.data, before, self.columns if rate is None else None)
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

    def stage(self, validation: Compressed | None = None) -> Stage:
        intercept, *coefficients = self.weights.tolist()
        return Stage(
            tuple(self.terms),
            intercept,
            coefficients,
            self.error(),
            self.error(validation) if validation else None,
        )


def stagewise(
    data: Compressed, validation: Compressed | None, selector: Selector, schedule: Schedule
) -> Iterator[Stage]:
    total = _Sum(data)
    yield total.stage(validation)
    rate = None if schedule.refits else schedule.learning_rate
    while len(total.terms) < schedule.stages and total.insert(len(total.terms), selector, rate):
        yield total.stage(validation)


def backfit(
    data: Compressed, selector: Selector, count: int, sweeps: int, tolerance: float, names: tuple[str, ...]
) -> Additive:
    """Starts stagewise, then finds each term again on the residual of the others. The best sweep is kept."""
    total = _Sum(data)
    while len(total.terms) < count and total.insert(len(total.terms), selector):
        pass
    stages = [total.stage()]
    for _ in range(sweeps):
        place = 0
        for _ in range(count):
            if place < len(total.terms):
                total.remove(place)
            place += total.insert(place, selector)
        stages.append(total.stage())
        if (
            abs(stages[-2].train_loss - stages[-1].train_loss)
            <= tolerance * stages[-2].train_loss + data.floor
        ):
            break
    best = min(stages, key=lambda stage: stage.train_loss)
    history = [{"sweep": sweep, "train_loss": stage.train_loss} for sweep, stage in enumerate(stages)]
    return Additive(names, best.intercept, best.terms, best.coefficients, [1.0] * len(best.terms), history)


def sparse(data: Compressed, selector: Selector, names: tuple[str, ...]) -> Additive:
    choice = selector.choose(data, data.target)
    if len(choice.indices) == 0:
        choice = Choice(np.zeros(1, np.intp), data.columns[:, :1].T @ data.target)
    residual = data.target - data.columns[:, choice.indices] @ choice.coefficients
    return Additive(
        names, 0.0, [Term.of(choice, data, data.target, residual)], [1.0], library_size=len(data.library)
    )
