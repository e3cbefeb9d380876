"""Resamples, and the ensembles of models that they give."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple, Protocol

import numpy as np

from . import parameters
from .data import Buckets, Table, one_blas_thread, raise_if_cancelled, run_each
from .formula import Formula
from .native import Array, Programs

BAND = ("mean", "std", "median", "lower", "upper")
_BAND_CELLS = 2**19


@dataclass(frozen=True)
class Draws:
    """A resample is a number of draws for each bucket of rows, which follows from the seed alone."""

    count: int
    seed: int

    def buckets(self, table: Table, count: int) -> Buckets:
        return Buckets(self.seed, count, table.extent)

    def counts(self, index: int, occupied: Array) -> Array:
        choices = np.flatnonzero(occupied)
        drawn = choices[np.random.default_rng([self.seed, index]).integers(len(choices), size=len(choices))]
        return np.bincount(drawn, minlength=len(occupied))


class Ensemble(Protocol):
    def __len__(self) -> int: ...

    def predict(self, x: Array) -> Array:
        """A column for each member."""


class Resamples(NamedTuple):
    models: Sequence[Any]
    """Each resample's model, where the structure is selected again."""
    failures: Sequence[str] = ()
    ensemble: Ensemble | None = None
    """In place of `models`, where only the coefficients vary."""
    coefficients: dict[str, Array] | None = None


def solve_each(fit: Callable[[Array], Any], draws: Draws, occupied: Array, per_task: int | None) -> Resamples:
    """`fit(counts)` for each resample, in tasks. With `per_task=None`, here: `fit` then starts its own."""
    step = per_task or draws.count
    calls = [
        partial(_solve, range(start, min(start + step, draws.count))) for start in range(0, draws.count, step)
    ]
    parts = (
        run_each("resample", calls, fit, draws, occupied) if per_task else [calls[0](fit, draws, occupied)]
    )
    outcomes = [outcome for part in parts for outcome in part]
    return Resamples(
        [o for o in outcomes if not isinstance(o, str)], [o for o in outcomes if isinstance(o, str)]
    )


def _solve(indices: range, fit: Callable[[Array], Any], draws: Draws, occupied: Array) -> list[Any]:
    outcomes = []
    for index in indices:
        raise_if_cancelled()
        try:
            outcomes.append(fit(draws.counts(index, occupied)))
        except (ValueError, ArithmeticError) as error:
            outcomes.append(f"{type(error).__name__}: {error}")
    return outcomes


@dataclass(frozen=True)
class FormulaEnsemble:
    formulas: tuple[Formula, ...]

    def __len__(self) -> int:
        return len(self.formulas)

    @cached_property
    def _programs(self) -> Programs:
        return Programs.pack(formula.program for formula in self.formulas)

    def predict(self, x: Array) -> Array:
        return self._programs.evaluate(x)


def band(ensemble: Ensemble, alpha: float) -> Callable[[Array], Array]:
    """A function from rows to the columns `BAND`."""
    return partial(_band, ensemble, parameters.fraction("alpha", alpha))


def _band(ensemble: Ensemble, alpha: float, x: Array) -> Array:
    step = max(16, min(_BAND_CELLS // len(ensemble), 1024))
    with one_blas_thread:
        return np.vstack(
            [summarize_rows(ensemble.predict(x[i : i + step]), alpha) for i in range(0, len(x), step)]
        )


def summarize_rows(values: Array, alpha: float) -> Array:
    """The columns `BAND` of each row. One sort is several times quicker than `np.quantile`."""
    values = np.sort(np.ascontiguousarray(values), axis=1)
    places = np.array([0.5, alpha / 2, 1 - alpha / 2]) * (values.shape[1] - 1)
    below, above = np.floor(places).astype(int), np.ceil(places).astype(int)
    with np.errstate(invalid="ignore", over="ignore"):
        quantiles = values[:, below] + (places - below) * (values[:, above] - values[:, below])
        quantiles[np.isnan(values[:, -1])] = np.nan
        return np.column_stack([values.mean(axis=1), values.std(axis=1), quantiles])
