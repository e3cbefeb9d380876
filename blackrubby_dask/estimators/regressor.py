"""The base of every estimator: containers, scoring, saving and the fitted state."""

import copy
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import partial
from typing import Any, Generic, Self, TypeVar

import numpy as np
from sklearn import exceptions
from sklearn.base import BaseEstimator, RegressorMixin

from .. import parameters, storage
from ..data import Schema, Table, Targets, as_results, for_each_target, map_rows, open_table
from ..execution import one_blas_thread, progress
from ..formula import Formula, column_name
from ..formula.parsing import parse_freely
from ..learners.encoding import plain_encoder, with_encoding
from ..learners.learner import Fit, Fits, FormulaModel, Learned, Learner, Model
from ..native import Array
from ..statistics import scores
from ..statistics.calibration import Calibration
from ..statistics.importances import term_shares
from ..statistics.spread import Spread
from ..uncertainty import cross_fitting
from . import summary

INAPPLICABLE_CHECKS = {
    "check_fit1d": "A one-dimensional X is accepted, as a single input.",
    "check_sample_weight_equivalence_on_dense_data": (
        "Weights are relative, so that their unit changes nothing. A weight of 2 is therefore not two rows "
        "to leave-one-out or to an information criterion."
    ),
}
"""For `check_estimator(..., expected_failed_checks=INAPPLICABLE_CHECKS)`."""

_SHARE_ROWS = 1024

M = TypeVar("M", bound=Model)
F = TypeVar("F", bound=FormulaModel)


class NotFittedError(exceptions.NotFittedError, RuntimeError):
    """An estimator was used before `fit`."""


class Regressor(RegressorMixin, BaseEstimator, Generic[M]):
    """The methods and attributes of every estimator."""

    nan_policy: str
    _state: Fits[M]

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
        nan_policy = parameters.one_of("nan_policy", self.nan_policy, ("raise", "omit", "learn"))
        return open_table(X, y, sample_weight, groups, nan_policy=nan_policy, **options)

    @property
    def _fits(self) -> Fits[M]:
        if not self.is_fitted_:
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit() first.")
        return self._state

    @property
    def _fit(self) -> Fit[M]:
        if len(self._fits.each) > 1:
            raise AttributeError("This model has several targets. Ask one of its estimators_.")
        return self._state.each[0]

    @property
    def _schema(self) -> Schema:
        return self._fits.each[0].schema

    @property
    def _expected(self) -> tuple[Schema, str]:
        return self._schema, type(self).__name__

    def _exported(self, formula: Formula) -> Formula:
        return self._fit.encoder.exported(formula)

    def _by_target(self, describe: Callable[[Self], str]) -> str:
        if len(self._fits.each) == 1:
            return describe(self)
        return "\n".join(f"{name}: {describe(single)}" for name, single in self.estimators_.items())

    def _map(self, function: Callable[[Array], Array], X: Any, *outputs: str) -> list[Any]:
        """A result for each output, of which `function` gives those of one target after another."""
        fits = self._fits
        names = outputs if len(fits.each) == 1 else tuple(map(str, range(len(outputs) * len(fits.each))))
        # Only a model that was fitted to learn gaps can fill them.
        is_unable = self.nan_policy == "learn" and fits.each[0].encoder.typical is None
        with self._jobs():
            parts = map_rows(function, X, self._expected, "raise" if is_unable else self.nan_policy, names)
        return [as_results(parts[k :: len(outputs)], fits.targets) for k in range(len(outputs))]

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Fits the model. A failure leaves an earlier fit intact.

        Parameters
        ----------
        X : array, frame or xarray object of shape (n_samples, n_features)
            NumPy, pandas, Arrow, Polars, Dask or xarray data. Rows pair by position; grids, by dimension.
            Columns may hold numbers, flags, labels, dates and durations.
        y : container of shape (n_samples,) or (n_samples, n_targets), or a Dataset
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
        return self._fit_table(table, learner, started)

    def _fit_table(self, table: Table, learner: Learner[M], started: float) -> Self:
        with self._working():
            each = learner.among(len(table.targets.names), len(table))
            fits = for_each_target(table, partial(fit_target, each, started), each.suits_company)
        if self.nan_policy == "learn" and (omitted := max(fit.omitted_rows for fit in fits)):
            warnings.warn(f"{omitted:,} rows have no target, and were left out.", stacklevel=3)
        self._state = Fits(tuple(fits), table.targets)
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
        return self._map(self._fits.predict, X, "prediction")[0]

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
        if self._fits.each[0].calibration is None:
            raise ValueError(
                "This model is one term or one resample of another, and has no intervals of its own."
            )
        bounds = partial(self._fits.bounds, parameters.fraction("alpha", alpha))
        lower, upper = self._map(bounds, X, "lower", "upper")
        return lower, upper

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R², in one pass over the data. With several targets, its mean.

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
            fits = self._fits_for(table)
            each = for_each_target(table, lambda one: scores.score(one, fits[one.reader.target].predict).r2)
        return float(np.mean(each))

    def _fits_for(self, table: Table) -> dict[int, Fit[M]]:
        """For each of the table's targets, matched by name where both have names."""
        given, fits = table.targets.names, dict(enumerate(self._fits.each))
        if len(given) != len(fits):
            raise ValueError(f"y has {len(given)} columns, but the model has {len(fits)} targets.")
        if len(fits) > 1 and all(given) and all(names := self._fits.targets.names):
            if set(given) != set(names):
                raise ValueError(f"y has the columns {list(given)}, but the targets are {list(names)}.")
            fits = {given.index(name): fit for name, fit in zip(names, fits.values(), strict=True)}
        return fits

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
        storage.write(storage.SavedEstimator(self._public_name(), given, self._fits), path, **storage_options)

    def _plain(self, value: Any) -> Any:
        if isinstance(value, np.random.Generator | np.random.RandomState):
            return None
        if isinstance(value, Formula) or hasattr(value, "free_symbols"):
            program, names = (
                parse_freely(value, ()) if hasattr(value, "free_symbols") else (value.program, value.names)
            )
            return Formula(program, names).to_text()
        if hasattr(value, "items"):
            return {column_name(name): self._plain(item) for name, item in value.items()}
        if hasattr(value, "dimensionality"):
            return str(value)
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
        estimator._state = saved.fits
        storage.check_parts(saved.fits.predict, estimator._schema)
        return estimator

    def summary(self) -> str:
        """A few lines on the fitted model, as `print` and notebooks show them."""
        return self._by_target(type(self)._summary)

    def _summary(self) -> str:
        noise = getattr(self, "noise_", None)
        return summary.describe(type(self).__name__, self._fit, self._input_texts(), self._own_lines(), noise)

    def _input_texts(self) -> Sequence[str]:
        return self._schema.names

    def _own_lines(self) -> list[str]:
        return []

    def __str__(self) -> str:
        return self.summary() if self.is_fitted_ else repr(self)

    def _repr_mimebundle_(self, **options: Any) -> dict[str, str]:
        return summary.for_notebooks(str(self)) if self.is_fitted_ else super()._repr_mimebundle_(**options)

    def __sklearn_is_fitted__(self) -> bool:
        return self.is_fitted_

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = self.nan_policy != "raise"
        tags.target_tags.multi_output = True
        return tags

    @property
    def is_fitted_(self) -> bool:
        """Whether `fit` has succeeded."""
        return "_state" in vars(self)

    @property
    def n_features_in_(self) -> int:
        """The number of input columns."""
        return len(self._schema.names)

    @property
    def feature_names_in_(self) -> Array:
        """Their names, shape (n_features,), if the training data had any."""
        if not self._schema.labelled:
            raise AttributeError("The training data had no column names.")
        return np.array(self._schema.names, dtype=object)

    @property
    def n_samples_(self) -> int:
        """The number of rows that were fitted; with several targets, the most."""
        return max(fit.rows for fit in self._fits.each)

    @property
    def n_omitted_(self) -> int:
        """The number of rows that were left out for missing values; with several targets, the most."""
        return max(fit.omitted_rows for fit in self._fits.each)

    @property
    def fit_seconds_(self) -> float:
        """How long `fit` took."""
        return max(fit.seconds for fit in self._fits.each)

    @property
    def estimators_(self) -> dict[str | int, Self]:
        """A copy for each target alone, by its name or else its number."""
        fits, estimators = self._fits, {}
        for k, (fit, name, attributes) in enumerate(zip(fits.each, *fits.targets[:2], strict=True)):
            estimators[name or k] = single = copy.copy(self)
            single._state = Fits((fit,), Targets((name,), (attributes,)))
        return estimators


def fit_target(learner: Learner[M], started: float, table: Table) -> Fit[M]:
    def learn(informed: Learner[M], numbers: Table) -> tuple[Learned[M], Calibration]:
        learned = informed.learn(numbers)
        return learned, cross_fitting.widen(learned, learner, numbers.schema)

    (learned, calibration), encoder = with_encoding(table, learner, learn)
    overview = learned.survey
    encoder = encoder or plain_encoder(table, overview)
    formula = getattr(learned.model, "formula", None)
    rows = overview.sample.rows.take(slice(_SHARE_ROWS))
    # Constants for each label are further variables, which the rows do not hold.
    parts = term_shares(formula, rows) if formula and len(formula.names) == rows.x.shape[1] else learned.parts
    seconds = time.monotonic() - started
    return Fit(encoder, learned.model, calibration, overview.count, overview.omitted, seconds, parts)


class OneFormulaRegressor(Regressor[F]):
    """An estimator whose `predict` is exactly one formula."""

    @property
    def formula_(self) -> Formula:
        """The model, with every digit."""
        return self._exported(self._fit.model.formula)

    def _own_lines(self) -> list[str]:
        return [f"y = {self.formula_.to_text(digits=5)}"]

    def to_sympy(self) -> Any:
        """`formula_` as a SymPy expression."""
        return self.formula_.to_sympy()

    def to_latex(self) -> str:
        """`formula_` as LaTeX."""
        return self.formula_.to_latex()
