"""Ensembles of models, and the bands that their predictions span."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Protocol

import numpy as np
from scipy import special

from .. import parameters
from ..execution import one_blas_thread
from ..formula import Formula
from ..native import Array, Programs

BAND = ("mean", "std", "median", "lower", "upper")
# The members' predictions for one slice of rows stay in the cache.
_BAND_CELLS = 2**19
# From so many rows or groups on, the allowance for their being few is under 2%.
_MANY_UNITS = 100


class Ensemble(Protocol):
    def __len__(self) -> int: ...

    def predict(self, x: Array) -> Array:
        """A column for each member."""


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


def band(ensemble: Ensemble, alpha: float, units: int | None) -> Callable[[Array], Array]:
    """A function from rows to the columns `BAND`."""
    return partial(_band, ensemble, parameters.fraction("alpha", alpha), units)


def _band(ensemble: Ensemble, alpha: float, units: int | None, x: Array) -> Array:
    step = max(16, min(_BAND_CELLS // len(ensemble), 1024))
    with one_blas_thread():
        return np.vstack(
            [summarize_rows(ensemble.predict(x[i : i + step]), alpha, units) for i in range(0, len(x), step)]
        )


def summarize_rows(values: Array, alpha: float, units: int | None) -> Array:
    """The columns `BAND` of each row, from resamples of so many rows or groups."""
    # One sort is several times quicker than `np.quantile`.
    values = np.sort(np.ascontiguousarray(values), axis=1)
    places = np.array([0.5, alpha / 2, 1 - alpha / 2]) * (values.shape[1] - 1)
    below, above = np.floor(places).astype(int), np.ceil(places).astype(int)
    with np.errstate(invalid="ignore", over="ignore"):
        quantiles = values[:, below] + (places - below) * (values[:, above] - values[:, below])
        quantiles[np.isnan(values[:, -1])] = np.nan
        deviations = values.std(axis=1)
        if units is not None and units < _MANY_UNITS:
            # Resamples of a few units understate their variance, and know it badly, as in Student's t.
            bessel = (units / (units - 1)) ** 0.5
            stretch = bessel * special.stdtrit(units - 1, alpha / 2) / special.ndtri(alpha / 2)
            deviations *= bessel
            quantiles += (stretch - 1) * (quantiles - quantiles[:, :1])
        return np.column_stack([values.mean(axis=1), deviations, quantiles])
