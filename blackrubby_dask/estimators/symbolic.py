"""Sparse selection from a library of basis functions: the additive models' weak learner."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from ..learners.learner import Fits
from ..learners.sparse import squared
from ..learners.sparse.learners import SquaredLearner
from ..learners.sparse.model import AdditiveModel, Term
from ..native import Array
from .sparse_base import LibraryRegressor


class SymbolicRegressor(LibraryRegressor):
    """A linear combination of a few basis functions.

    Parameters
    ----------
    max_terms : int, default=5
        The most basis functions, the constant among them.
    max_poly_degree : int, default=3
        The highest power of one input. Products of two inputs are always in the library.
    include_transcendental : bool, default=True
        Adds `log(x)`, `exp(x)`, `sqrt(x)` and `1/x` of each input.
    include_ratios : bool, default=False
        Adds the ratio of each pair of inputs.
    strategy : str, default="greedy_forward"
        Or "greedy_backward", "exhaustive", "lasso_path", or "rubby" to have the genetic search supply the
        basis functions.
    information_criterion : {"aic", "aicc", "bic"}, default="bic"
        What decides whether a basis function earns its place.
    feature_names : sequence of str of length n_features, optional
        Names to print in place of the columns' own.
    random_state : int or None, default=0
        The seed, or None for a fresh one.
    nan_policy : {"raise", "omit", "learn"}, default="raise"
        "omit" leaves out rows with non-finite values, and predicts NaN for them. "learn" fills a gap
        with its column's median, and offers a term that marks it.
    """

    def __init__(
        self,
        max_terms: int = 5,
        max_poly_degree: int = 3,
        include_transcendental: bool = True,
        include_ratios: bool = False,
        strategy: str = "greedy_forward",
        information_criterion: str = "bic",
        feature_names: Sequence[str] | None = None,
        random_state: int | None = 0,
        nan_policy: str = "raise",
    ) -> None:
        self.max_terms = max_terms
        self.max_poly_degree = max_poly_degree
        self.include_transcendental = include_transcendental
        self.include_ratios = include_ratios
        self.strategy = strategy
        self.information_criterion = information_criterion
        self.feature_names = feature_names
        self.random_state = random_state
        self.nan_policy = nan_policy

    def _learner(self) -> SquaredLearner:
        selector = self._selector("max_terms", self.max_terms)
        return SquaredLearner(self._source(selector, stages=1), partial(squared.sparse, selector=selector))

    @property
    def _term(self) -> Term:
        return self._fit.model.terms[0]

    @property
    def expression_(self) -> str:
        """The model to four digits. `formula_` has them all."""
        return self._term.text

    @property
    def selected_features_(self) -> list[str]:
        """The names of the chosen basis functions."""
        return [basis.name for basis in self._term.bases]

    @property
    def coefficients_(self) -> Array:
        """One for each of `selected_features_`."""
        return self._term.coefficients.copy()

    @property
    def complexity_(self) -> int:
        """The sum of the chosen basis functions' complexities."""
        return sum(basis.complexity for basis in self._term.bases)

    @property
    def metrics_(self) -> dict[str, float]:
        """`mse`, `aic`, `aicc`, `bic` and `r2` on the training rows."""
        return self._term.metrics

    def to_callable(self) -> Callable[[Any], Array]:
        """A function of in-memory rows that gives the predictions."""
        return self.formula_

    def _own_lines(self) -> list[str]:
        metrics, terms = self.metrics_, zip(self.selected_features_, self.coefficients_, strict=True)
        return [
            f"Expression: {self.expression_}",
            *(f"  {name}: {value:.6g}" for name, value in terms),
            f"on the training rows: MSE {metrics['mse']:.6g}, R² {metrics['r2']:.6f}, "
            f"BIC {metrics['bic']:.2f}, AIC {metrics['aic']:.2f}; "
            f"complexity {self.complexity_}, by {self.strategy}",
        ]


def as_estimator(term: Term, parent: LibraryRegressor) -> SymbolicRegressor:
    """One of `parent`'s terms, as a fitted estimator of its own."""
    fit, shared = parent._fit, parent.get_params()
    shared["max_terms"] = shared.get("max_terms") or shared["max_complexity"]
    estimator = SymbolicRegressor()
    estimator.set_params(**{name: shared[name] for name in estimator.get_params() if name in shared})
    model = AdditiveModel(fit.model.names, 0.0, [term], [1.0])
    estimator._state = Fits((replace(fit, model=model, calibration=None, seconds=0.0, parts={}),))
    return estimator


def fit_symbolic(
    X: Any,
    y: Any,
    feature_names: Sequence[str] | None = None,
    max_terms: int = 5,
    max_poly_degree: int = 3,
    include_transcendental: bool = True,
    include_ratios: bool = False,
    strategy: str = "greedy_forward",
    information_criterion: str = "bic",
    *,
    sample_weight: Any = None,
    nan_policy: str = "raise",
) -> SymbolicRegressor:
    """Fits a sparse model in one call.

    Parameters
    ----------
    X, y, sample_weight
        As for `fit`.
    feature_names, max_terms, max_poly_degree, include_transcendental, include_ratios
        As for `SymbolicRegressor`.
    strategy, information_criterion, nan_policy
        Likewise.

    Returns
    -------
    SymbolicRegressor
    """
    library = max_terms, max_poly_degree, include_transcendental, include_ratios
    estimator = SymbolicRegressor(
        *library, strategy, information_criterion, feature_names, nan_policy=nan_policy
    )
    return estimator.fit(X, y, sample_weight)
