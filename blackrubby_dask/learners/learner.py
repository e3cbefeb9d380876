"""What every learner offers, and what it returns."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import ClassVar, Generic, NamedTuple, Protocol, TypeVar

import numpy as np

from ..data import Encoder, Schema, Survey, Table, Targets
from ..execution import raise_if_cancelled, run_each
from ..formula import Formula
from ..native import Array
from ..statistics.bands import Ensemble
from ..statistics.calibration import Calibration
from ..statistics.draws import Draws, count_units

REHEARSED_UNITS = range(12, 500)
"""On so few rows or groups the choice of a model flatters its residuals, so `fit` rehearses it on folds."""
REHEARSALS = 4


class Model(Protocol):
    """A fitted model: plain, immutable data."""

    def predict(self, x: Array) -> Array: ...


class FormulaModel(Model, Protocol):
    """A model that is exactly one formula."""

    @property
    def formula(self) -> Formula: ...


class ChosenFormula(FormulaModel, Protocol):
    """One whose terms the data chose."""

    def named_coefficients(self) -> dict[str, float]: ...

    def term_names(self) -> list[str]: ...


M = TypeVar("M", bound=Model, covariant=True)


@dataclass(frozen=True)
class Learned(Generic[M]):
    model: M
    calibration: Calibration
    survey: Survey
    parts: dict[str, float] = field(default_factory=dict)
    """The share of y's variance that each part of the model explains. A formula's terms need not be given."""


@dataclass(frozen=True)
class Fit(Generic[M]):
    """The model of one target."""

    encoder: Encoder
    model: M
    calibration: Calibration | None
    rows: int
    omitted_rows: int
    seconds: float
    parts: dict[str, float]

    @property
    def schema(self) -> Schema:
        return self.encoder.schema

    def predict(self, codes: Array) -> Array:
        return self.model.predict(self.encoder(codes))

    def with_bounds(self, alpha: float, codes: Array) -> tuple[Array, Array]:
        """The predictions, and their lower and upper bounds."""
        assert self.calibration is not None
        x, unknown = self.encoder(codes), self.encoder.doubts(self.model.predict, codes)
        prediction = self.model.predict(x)
        return prediction, self.calibration.bounds(prediction, alpha, x, unknown)


@dataclass(frozen=True)
class Fits(Generic[M]):
    """What an estimator keeps. It is stored in one step, so a failed `fit` changes nothing."""

    each: tuple[Fit[M], ...]
    targets: Targets = Targets()

    def predict(self, codes: Array) -> Array:
        return np.column_stack([fit.predict(codes) for fit in self.each])

    def bounds(self, alpha: float, codes: Array) -> Array:
        """The lower and the upper one of each target."""
        return np.hstack([fit.with_bounds(alpha, codes)[1] for fit in self.each])


Refit = tuple[ChosenFormula, dict[str, float]]
"""A resample's model, and its coefficients."""


class Refits(NamedTuple):
    """Resamples in which the structure was selected again."""

    models: Sequence[ChosenFormula]
    coefficients: Sequence[dict[str, float]]
    failures: Sequence[str]
    units: int
    """How many buckets of rows they were drawn from."""


class Reweightings(NamedTuple):
    """Resamples in which only the coefficients vary."""

    ensemble: Ensemble
    coefficients: dict[str, Array]
    units: int
    survey: Survey


class Learner(ABC, Generic[M]):
    """Checked parameters, as plain data. Building one reads no data and starts no clock."""

    is_readable: ClassVar[bool] = True
    """Whether the model is one formula, and so takes only features that a formula can show."""

    is_flattered: ClassVar[bool] = True
    """Whether it chooses among models, which on few rows flatters its residuals."""

    @property
    def suits_company(self) -> bool:
        """Whether several targets may be learned at the same time."""
        return True

    @abstractmethod
    def learn(self, table: Table) -> Learned[M]: ...

    def own_encoding(self, table: Table) -> "tuple[Learner[M], Encoder] | None":
        """If it encodes the columns itself: the learner for the encoded table, and the encoder."""
        return None

    def first_survey(self, table: Table) -> Survey | None:
        """Of the user's columns, gaps and all, if the learner can then do without one of their encoding."""
        return None

    def knowing(self, overview: Survey) -> "Learner[M]":
        """The learner for a table with this survey."""
        return self

    def among(self, targets: int, rows: int) -> "Learner[M]":
        """The learner for each of several targets."""
        return self

    def rehearsal(self) -> "Learner[M]":
        """A learner that makes the same kinds of choice, if it can, with less effort."""
        return self

    def resample(self, table: Table, draws: Draws) -> Refits | Reweightings | None:
        """The bootstrap, if this learner knows a quicker way than a fit for each resample."""
        return None

    def constants(self, table: Table) -> Callable[[Table], dict[str, float]] | None:
        """Refits this table's model on a resample, where the numbers of other shapes would mean nothing."""
        return None


def refit_each(fit: Callable[[Array], Refit], draws: Draws, occupied: Array, per_task: int | None) -> Refits:
    """`fit(counts)` for each resample, in tasks. With `per_task=None`, here: `fit` then starts its own."""
    units, step = count_units(occupied), per_task or draws.count
    calls = [
        partial(_refit, range(start, min(start + step, draws.count))) for start in range(0, draws.count, step)
    ]
    parts = (
        run_each("resample", calls, fit, draws, occupied) if per_task else [calls[0](fit, draws, occupied)]
    )
    refits, failures = [r for each, _ in parts for r in each], [f for _, each in parts for f in each]
    return Refits([model for model, _ in refits], [numbers for _, numbers in refits], failures, units)


def _refit(
    indices: range, fit: Callable[[Array], Refit], draws: Draws, occupied: Array
) -> tuple[list[Refit], list[str]]:
    models, failures = [], []
    for index in indices:
        raise_if_cancelled()
        try:
            models.append(fit(draws.counts(index, occupied)))
        except (ValueError, ArithmeticError) as error:
            failures.append(f"{type(error).__name__}: {error}")
    return models, failures
