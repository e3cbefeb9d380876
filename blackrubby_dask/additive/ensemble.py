"""An additive model as a container of fitted terms, and the estimators that produce one."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..data import Encoder, Schema, map_rows, schema_of
from ..estimators.sparse_base import LibraryRegressor
from ..estimators.symbolic import SymbolicRegressor, as_estimator
from ..formula import Formula
from ..learners.sparse.model import combine, to_formula


def _formula(
    intercept: float, terms: Sequence[SymbolicRegressor], coefficients: Any, names: Sequence[str]
) -> Formula:
    weights = np.asarray(coefficients, np.float64).tolist()
    if len(weights) != len(terms):
        raise ValueError(f"There are {len(terms)} terms, but {len(weights)} coefficients.")
    return to_formula(
        combine(float(intercept), zip((term._term for term in terms), weights, strict=True)), tuple(names)
    )


def _predict(
    X: Any, intercept: float, terms: Sequence[SymbolicRegressor], coefficients: Any, schema: Schema
) -> Any:
    encoder = terms[0]._fit.encoder if terms else Encoder.plain(schema)
    formula = _formula(intercept, terms, coefficients, encoder.encoded_schema.names)
    nan_policy = terms[0].nan_policy if terms else "raise"
    return map_rows(
        encoder.before(formula.evaluate), X, (schema, "AdditiveSymbolicModel"), nan_policy, ("prediction",)
    )[0]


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
    return _predict(X, intercept, terms, coefficients, terms[0]._fit.schema if terms else schema_of(X))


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
        schema = self.terms[0]._fit.schema if self.terms else Schema.of_width(len(self.feature_names))
        return _predict(X, self.intercept, self.terms, self.coefficients, schema)

    def to_expression(self) -> Any:
        """One SymPy expression, with like terms combined."""
        formula = _formula(self.intercept, self.terms, self.coefficients, self.feature_names)
        return (self.terms[0]._exported(formula) if self.terms else formula).to_sympy()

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
