"""What every estimator shares: containers, scoring and the fitted state."""

import os
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from typing import Any, Protocol, Self

import numpy as np
from sklearn import exceptions
from sklearn.base import BaseEstimator, RegressorMixin

from . import cross_fitting, parameters
from .data import Block, Schema, Survey, Table, limit_jobs, map_rows, one_blas_thread, open_table, progress
from .formula import Formula
from .intervals import Calibration
from .native import Array

INAPPLICABLE_CHECKS = {
    "check_fit1d": "A one-dimensional X is accepted, as a single input.",
    "check_sample_weight_equivalence_on_dense_data": (
        "Weights are relative, so that their unit changes nothing. A weight of 2 is therefore not two rows "
        "to leave-one-out or to an information criterion."
    ),
}
"""For `check_estimator(..., expected_failed_checks=INAPPLICABLE_CHECKS)`."""


class NotFittedError(exceptions.NotFittedError, RuntimeError):
    """An estimator was used before `fit`."""


class Model(Protocol):
    """A fitted model: plain, immutable data."""

    def predict(self, x: Array) -> Array: ...


@dataclass(frozen=True)
class Fit:
    """Everything that `fit` learns. It is stored in one step, so a failed `fit` changes nothing."""

    schema: Schema
    model: Any
    calibration: Calibration | None
    rows: int
    omitted_rows: int
    seconds: float


Learned = tuple[Any, Calibration, Survey]


class Saveable:
    def save(self, path: str | os.PathLike[str], **storage_options: Any) -> None:
        """Writes one JSON document to a path or an fsspec URL. A failure leaves an older file whole."""
        from .storage import save

        save(self, path, **storage_options)

    @classmethod
    def load(cls, path: str | os.PathLike[str], **storage_options: Any) -> Self:
        from .storage import load

        loaded = load(path, **storage_options)
        if not isinstance(loaded, cls):
            raise ValueError(
                f"{path} holds a {type(loaded).__name__}, not a {cls.__name__}. Use blackrubby_dask.load."
            )
        return loaded


class Regressor(Saveable, RegressorMixin, BaseEstimator):
    nan_policy: str

    def _learner(self) -> Callable[[Table], Learned]:
        """Checks the parameters, before any data is read, and returns the function that fits a table."""
        raise NotImplementedError

    def _rehearsal(self) -> Callable[[Table], Learned]:
        """A learner that makes the same kinds of choice, if it can, with less effort."""
        return self._learner()

    def _varied(self, **changes: Any) -> Self:
        return type(self)(**self.get_params(deep=False) | changes)

    def _jobs(self) -> AbstractContextManager[None]:
        jobs = getattr(self, "n_jobs", None)
        return nullcontext() if jobs in (None, -1) else limit_jobs(parameters.whole("n_jobs", jobs, 1))

    @contextmanager
    def _working(self) -> Iterator[None]:
        with self._jobs(), progress.reporting(), one_blas_thread:
            yield

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fits NumPy, pandas, Dask or xarray data. Rows are paired by position; grids, by dimension."""
        started = time.monotonic()
        learn = self._learner()
        with self._working():
            table = self._open(X, y, sample_weight)
            model, calibration, survey = learn(table)
            calibration = cross_fitting.widen(calibration, self._rehearsal, table, survey)
        self._state = Fit(
            table.schema, model, calibration, survey.count, survey.omitted, time.monotonic() - started
        )
        return self

    def _open(self, X: Any, y: Any, sample_weight: Any, groups: Any = None, **options: Any) -> Table:
        nan_policy = parameters.one_of("nan_policy", self.nan_policy, ("raise", "omit"))
        return open_table(X, y, sample_weight, groups, nan_policy=nan_policy, **options)

    @property
    def _fit(self) -> Fit:
        if not self.is_fitted_:
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit() first.")
        return self._state

    def _map(self, function: Callable[[Array], Array], X: Any, *outputs: str) -> list[Any]:
        with self._jobs():
            return map_rows(function, X, (self._fit.schema, type(self).__name__), self.nan_policy, outputs)

    def predict(self, X: Any) -> Any:
        """Predictions in the kind of container that `X` is; lazy if `X` is."""
        return self._map(self._fit.model.predict, X, "prediction")[0]

    def predict_interval(self, X: Any, alpha: float = 0.1) -> tuple[Any, Any]:
        """`(lower, upper)`: a range that holds a new observation with probability `1 - alpha`."""
        fit = self._fit
        if fit.calibration is None:
            raise ValueError(
                "This model is one term or one resample of another, and has no intervals of its own."
            )
        bounds = fit.calibration.bounds(fit.model.predict, parameters.fraction("alpha", alpha))
        lower, upper = self._map(bounds, X, "lower", "upper")
        return lower, upper

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R², in one pass over the data."""
        with self._working():
            table = self._open(X, y, sample_weight, fitted=(self._fit.schema, type(self).__name__))
            weight, _, variation, error = table.reduce("score", _score_sums, _merge_scores, self._fit.model)
        if weight == 0:
            raise ValueError("No rows are left to score: all are non-finite or have a sample_weight of zero.")
        return float(1 - error / variation) if variation > 0 else float(error == 0)

    @property
    def is_fitted_(self) -> bool:
        return "_state" in vars(self)

    def __sklearn_is_fitted__(self) -> bool:
        return self.is_fitted_

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = self.nan_policy == "omit"
        return tags

    @property
    def n_features_in_(self) -> int:
        return len(self._fit.schema.names)

    @property
    def feature_names_in_(self) -> Array:
        if not self._fit.schema.labelled:
            raise AttributeError("The training data had no column names.")
        return np.array(self._fit.schema.names, dtype=object)

    @property
    def n_samples_(self) -> int:
        """The number of rows that were fitted."""
        return self._fit.rows

    @property
    def n_omitted_(self) -> int:
        """The number of rows that `nan_policy="omit"` left out."""
        return self._fit.omitted_rows

    @property
    def fit_seconds_(self) -> float:
        return self._fit.seconds


class FormulaRegressor(Regressor):
    """An estimator whose `predict` is exactly one formula."""

    @property
    def formula_(self) -> Formula:
        return self._fit.model.formula

    def to_sympy(self) -> Any:
        return self.formula_.to_sympy()

    def to_latex(self) -> str:
        return self.formula_.to_latex()


Scores = tuple[float, float, float, float]
"""The total weight, the mean of y, the squares about that mean, and the squared errors."""


def _score_sums(blocks: Iterable[Block], model: Model) -> Scores:
    total: Scores = (0.0, 0.0, 0.0, 0.0)
    for block in filter(len, blocks):
        weights = block.row_weights
        mean = block.y[0] + np.average(block.y - block.y[0], weights=weights)
        with np.errstate(over="ignore", invalid="ignore"):
            error = weights @ (block.y - model.predict(block.x)) ** 2
        total = _merge_scores(total, (weights.sum(), mean, weights @ (block.y - mean) ** 2, error))
    return total


def _merge_scores(a: Scores, b: Scores) -> Scores:
    if a[0] == 0 or b[0] == 0:
        return b if a[0] == 0 else a
    weight, gap = a[0] + b[0], b[1] - a[1]
    variation = a[2] + b[2] + gap**2 * a[0] / weight * b[0]
    return weight, a[1] + gap * b[0] / weight, variation, a[3] + b[3]
