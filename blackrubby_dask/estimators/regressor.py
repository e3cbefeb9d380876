"""The base of every estimator: containers, scoring, saving and the fitted state."""

import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import replace
from typing import Any, Generic, Self, TypeVar

import numpy as np
from sklearn import exceptions
from sklearn.base import BaseEstimator, RegressorMixin

from .. import parameters, storage
from ..data import Schema, Table, map_rows, open_table
from ..execution import one_blas_thread, progress
from ..formula import Formula, parse
from ..learners.learner import Fit, FormulaModel, Learner, Model
from ..native import Array
from ..statistics import scores
from ..statistics.spread import Spread
from ..uncertainty import cross_fitting

INAPPLICABLE_CHECKS = {
    "check_fit1d": "A one-dimensional X is accepted, as a single input.",
    "check_sample_weight_equivalence_on_dense_data": (
        "Weights are relative, so that their unit changes nothing. A weight of 2 is therefore not two rows "
        "to leave-one-out or to an information criterion."
    ),
}
"""For `check_estimator(..., expected_failed_checks=INAPPLICABLE_CHECKS)`."""

M = TypeVar("M", bound=Model)
F = TypeVar("F", bound=FormulaModel)


class NotFittedError(exceptions.NotFittedError, RuntimeError):
    """An estimator was used before `fit`."""


class Regressor(RegressorMixin, BaseEstimator, Generic[M]):
    """The methods and attributes of every estimator."""

    nan_policy: str
    _state: Fit[M]

    def _learner(self) -> Learner[M]:
        """The checked parameters."""
        raise NotImplementedError

    def _jobs(self) -> AbstractContextManager[None]:
        return nullcontext()

    @contextmanager
    def _working(self) -> Iterator[None]:
        with self._jobs(), progress.reporting(), one_blas_thread():
            yield

    def _open(self, X: Any, y: Any, sample_weight: Any, groups: Any = None, **options: Any) -> Table:
        nan_policy = parameters.one_of("nan_policy", self.nan_policy, ("raise", "omit"))
        return open_table(X, y, sample_weight, groups, nan_policy=nan_policy, **options)

    @property
    def _fit(self) -> Fit[M]:
        if not self.is_fitted_:
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit() first.")
        return self._state

    @property
    def _expected(self) -> tuple[Schema, str]:
        return self._fit.schema, type(self).__name__

    def _exported(self, formula: Formula) -> Formula:
        return replace(formula, is_positional=not self._fit.schema.labelled)

    def _map(self, function: Callable[[Array], Array], X: Any, *outputs: str) -> list[Any]:
        with self._jobs():
            return map_rows(function, X, self._expected, self.nan_policy, outputs)

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Fits the model. A failure leaves an earlier fit intact.

        Parameters
        ----------
        X : array, frame or xarray object of shape (n_samples, n_features)
            NumPy, pandas, Arrow, Polars, Dask or xarray data. Rows pair by position; grids, by dimension.
        y : container of shape (n_samples,)
        sample_weight : container of shape (n_samples,), optional
            Relative weights. Rows of zero weight are ignored.
        groups : container of shape (n_samples,), optional
            A label for each row, such as its subject or site. The model and its intervals are then made
            for new groups.

        Returns
        -------
        self
        """
        started, learner = time.monotonic(), self._learner()
        with self._working():
            table = self._open(X, y, sample_weight, groups)
            learned = learner.learn(table)
            calibration = cross_fitting.widen(learned, learner, table.schema)
        counts = learned.survey.count, learned.survey.omitted
        self._state = Fit(table.schema, learned.model, calibration, *counts, time.monotonic() - started)
        return self

    def predict(self, X: Any) -> Any:
        """The fitted value for each row.

        Parameters
        ----------
        X : array, frame or xarray object of shape (n_samples, n_features)
            Named columns are matched by name, and extra ones are ignored.

        Returns
        -------
        container of shape (n_samples,)
            With the index or grid of `X`, and lazy if it is; else an array.
        """
        return self._map(self._fit.model.predict, X, "prediction")[0]

    def predict_interval(self, X: Any, alpha: float = 0.1) -> tuple[Any, Any]:
        """A range that holds a new observation with probability `1 - alpha`.

        Parameters
        ----------
        X : array, frame or xarray object of shape (n_samples, n_features)
        alpha : float, default=0.1

        Returns
        -------
        lower, upper : container of shape (n_samples,)
            With the index or grid of `X`, and lazy if it is; else an array.
        """
        fit = self._fit
        if fit.calibration is None:
            raise ValueError(
                "This model is one term or one resample of another, and has no intervals of its own."
            )
        bounds = fit.calibration.bounds(fit.model.predict, parameters.fraction("alpha", alpha))
        lower, upper = self._map(bounds, X, "lower", "upper")
        return lower, upper

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R², in one pass over the data.

        Parameters
        ----------
        X, y, sample_weight
            As for `fit`.

        Returns
        -------
        float
        """
        with self._working():
            table = self._open(X, y, sample_weight, fitted=self._expected)
            return scores.score(table, self._fit.model.predict).r2

    def save(self, path: storage.Path, **storage_options: Any) -> None:
        """Writes one JSON document. A failure leaves an older file whole.

        Parameters
        ----------
        path : str or path-like
            A local path or an fsspec URL.
        **storage_options
            For fsspec.
        """
        given = {name: self._plain(value) for name, value in self.get_params(deep=False).items()}
        storage.write(storage.SavedEstimator(self._public_name(), given, self._fit), path, **storage_options)

    def _plain(self, value: Any) -> Any:
        if isinstance(value, np.random.Generator | np.random.RandomState):
            return None
        if isinstance(value, Formula) or hasattr(value, "free_symbols"):
            return parse(value, self._fit.schema.names).to_text()
        if isinstance(value, str) or not hasattr(value, "__iter__"):
            return value
        return (tuple if isinstance(value, tuple) else list)(map(self._plain, value))

    @classmethod
    def load(cls, path: storage.Path, **storage_options: Any) -> Self:
        """The estimator of this class that `save` wrote. The parameters are those of `save`."""
        return storage.read(path, cls._restore, **storage_options)

    @classmethod
    def _public_name(cls) -> str:
        """A user's subclass is saved as the estimator that it extends."""
        return next(base.__name__ for base in cls.__mro__ if base.__module__.startswith("blackrubby_dask."))

    @classmethod
    def _restore(cls, saved: storage.SavedEstimator | Spread) -> Self:
        if isinstance(saved, Spread) or saved.estimator != cls._public_name():
            held = "BootstrapResult" if isinstance(saved, Spread) else saved.estimator
            raise ValueError(f"it holds a {held}, not a {cls.__name__}. Use blackrubby_dask.load.")
        estimator = cls(**saved.parameters)
        estimator._state = saved.fit
        storage.check_parts(estimator.predict, saved.fit.schema)
        return estimator

    def __sklearn_is_fitted__(self) -> bool:
        return self.is_fitted_

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = self.nan_policy == "omit"
        return tags

    @property
    def is_fitted_(self) -> bool:
        """Whether `fit` has succeeded."""
        return "_state" in vars(self)

    @property
    def n_features_in_(self) -> int:
        """The number of input columns."""
        return len(self._fit.schema.names)

    @property
    def feature_names_in_(self) -> Array:
        """Their names, shape (n_features,), if the training data had any."""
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
        """How long `fit` took."""
        return self._fit.seconds


class OneFormulaRegressor(Regressor[F]):
    """An estimator whose `predict` is exactly one formula."""

    @property
    def formula_(self) -> Formula:
        """The model, with every digit."""
        return self._exported(self._fit.model.formula)

    def to_sympy(self) -> Any:
        """`formula_` as a SymPy expression."""
        return self.formula_.to_sympy()

    def to_latex(self) -> str:
        """`formula_` as LaTeX."""
        return self.formula_.to_latex()
