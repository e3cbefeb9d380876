"""An additive model as a container of fitted terms, and the estimators that produce one."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from ..data import map_rows, schema_of
from ..estimators.sparse_base import LibraryRegressor
from ..estimators.symbolic import SymbolicRegressor, as_estimator
from ..learners.learner import Fit
from ..native import Array


def _weighted(terms: Sequence[SymbolicRegressor], coefficients: Any) -> list[tuple[float, SymbolicRegressor]]:
    weights = np.asarray(coefficients, np.float64).tolist()
    if len(weights) != len(terms):
        raise ValueError(f"There are {len(terms)} terms, but {len(weights)} coefficients.")
    return list(zip(weights, terms, strict=True))


def _sum(intercept: float, fits: Sequence[tuple[float, Fit[Any]]], codes: Array) -> Array:
    # Terms that were fitted apart have different labels and origins of time, so each encodes for itself.
    return sum((weight * fit.predict(codes) for weight, fit in fits), np.full(len(codes), intercept))


def additive_predict(X: Any, intercept: float, terms: Sequence[SymbolicRegressor], coefficients: Any) -> Any:
    """`intercept + sum(coefficient * term.predict(X))`.

    Parameters
    ----------
    X : array, frame or xarray object of shape (n_samples, n_features)
    intercept : float
    terms : sequence of fitted SymbolicRegressor
    coefficients : array-like of shape (n_terms,)

    Returns
    -------
    container of shape (n_samples,)
    """
    fits = [(weight, term._fit) for weight, term in _weighted(terms, coefficients)]
    schema = fits[0][1].schema if fits else schema_of(X)
    for _, fit in fits:
        if schema.positions_in(fit.schema, "the first term") or fit.schema.kinds != schema.kinds:
            raise ValueError("The terms must be fitted on the same columns, in the same order.")
    nan_policy = terms[0].nan_policy if terms else "learn"
    function = partial(_sum, float(intercept), fits)
    return map_rows(function, X, (schema, "AdditiveSymbolicModel"), nan_policy, ("prediction",))[0]


@dataclass(repr=False)
class AdditiveSymbolicModel:
    """`intercept + sum(coefficients[j] * terms[j](X))`.

    Parameters
    ----------
    intercept : float
    terms : list of fitted SymbolicRegressor
    coefficients, learning_rates : list of float
        One for each term.
    feature_names : list of str
    training_history : list of dict, optional
    """

    intercept: float
    terms: list[SymbolicRegressor]
    coefficients: list[float]
    learning_rates: list[float]
    feature_names: list[str]
    training_history: list[dict[str, Any]] = field(default_factory=list)

    @property
    def n_terms(self) -> int:
        return len(self.terms)

    @property
    def expressions(self) -> list[str]:
        return [term.expression_ for term in self.terms]

    def predict(self, X: Any) -> Any:
        return additive_predict(X, self.intercept, self.terms, self.coefficients)

    def to_expression(self) -> Any:
        """One SymPy expression, with like terms combined."""
        import sympy

        total = sympy.Float(self.intercept, 17)
        for weight, term in _weighted(self.terms, self.coefficients):
            formula = replace(term._fit.model.formula, names=tuple(self.feature_names))
            total += weight * term._exported(formula).to_sympy()
        return total

    def describe(self, name: str = "AdditiveSymbolicModel") -> str:
        pairs = zip(self.coefficients, self.expressions, strict=True)
        terms = "".join(
            f"\n        {'-' if value < 0 else '+'} {abs(value):.4g} * ({text})" for value, text in pairs
        )
        return f"{name}(\n    intercept = {self.intercept:.4g}\n    terms ={terms or ' (none)'}\n)"

    def __repr__(self) -> str:
        return self.describe()


class AdditiveRegressor(LibraryRegressor):
    """The fitted attributes of stagewise and backfitted models."""

    @property
    def model_(self) -> AdditiveSymbolicModel:
        """The fitted terms, in a container."""
        names = list(self._fit.model.names)
        return AdditiveSymbolicModel(
            self.intercept_,
            self.terms_,
            self.coefficients_,
            self.learning_rates_,
            names,
            self.training_history_,
        )

    @property
    def intercept_(self) -> float:
        """The constant of the sum."""
        return self._fit.model.intercept

    @property
    def coefficients_(self) -> list[float]:
        """One for each of `terms_`."""
        return list(self._fit.model.coefficients)

    @property
    def terms_(self) -> list[SymbolicRegressor]:
        """Each expression, as a fitted estimator."""
        return [as_estimator(term, self) for term in self._fit.model.terms]

    @property
    def expressions_(self) -> list[str]:
        """Each expression, to four digits."""
        return [term.text for term in self._fit.model.terms]

    @property
    def learning_rates_(self) -> list[float]:
        """One for each of `terms_`."""
        return list(self._fit.model.learning_rates)

    @property
    def training_history_(self) -> list[dict[str, Any]]:
        """The losses after each stage or sweep."""
        return [dict(entry) for entry in self._fit.model.history]

    @property
    def n_terms_(self) -> int:
        """The number of expressions."""
        return len(self._fit.model.terms)

    def to_expression(self) -> Any:
        """One SymPy expression, with like terms combined."""
        return self.to_sympy()

    def _own_lines(self) -> list[str]:
        return self.model_.describe(type(self).__name__).splitlines()[1:-1]

    def __repr__(self, N_CHAR_MAX: int = 700) -> str:
        if not self.is_fitted_:
            return super().__repr__(N_CHAR_MAX)
        return self._by_target(lambda single: single.model_.describe(type(self).__name__))
