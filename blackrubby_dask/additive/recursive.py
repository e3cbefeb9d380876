"""A sparse model over a library that grows by composition, guided by the residual."""

from collections.abc import Collection, Sequence
from typing import Any

from .. import parameters
from ..estimators.sparse_base import LibraryRegressor
from ..estimators.symbolic import SymbolicRegressor, as_estimator
from ..learners.sparse.basis import UNARY
from ..learners.sparse.expansion import Expansion
from ..learners.sparse.learners import RecursiveLearner


class RecursiveSymbolicRegressor(LibraryRegressor):
    """Reaches nested terms, such as `x0*sin(x1)`, that no flat library holds.

    The library grows on a sample; the last selection and its coefficients use all the rows.

    Parameters
    ----------
    n_expansions : int, default=3
        The rounds of growth, and so about the deepest nesting.
    max_terms : int, default=8
        The most basis functions in the model.
    beam_width : int, default=25
        How many new basis functions each round keeps.
    base_degree : int, default=2
        The highest power of an input in the first library.
    unary_ops : collection of str
        Any of "sin", "cos", "exp", "log", "sqrt" and "square"; by default, all.
    binary_ops : collection of str
        Any of "mul" and "div"; by default, both.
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
        n_expansions: int = 3,
        max_terms: int = 8,
        beam_width: int = 25,
        base_degree: int = 2,
        unary_ops: Collection[str] = ("sin", "cos", "exp", "log", "sqrt", "square"),
        binary_ops: Collection[str] = ("mul", "div"),
        strategy: str = "greedy_forward",
        information_criterion: str = "bic",
        feature_names: Sequence[str] | None = None,
        random_state: int | None = 0,
        nan_policy: str = "raise",
    ) -> None:
        self.n_expansions = n_expansions
        self.max_terms = max_terms
        self.beam_width = beam_width
        self.base_degree = base_degree
        self.unary_ops = unary_ops
        self.binary_ops = binary_ops
        self.strategy = strategy
        self.information_criterion = information_criterion
        self.feature_names = feature_names
        self.random_state = random_state
        self.nan_policy = nan_policy

    def _learner(self) -> RecursiveLearner:
        expansion = Expansion(
            parameters.whole("n_expansions", self.n_expansions, 0),
            parameters.whole("beam_width", self.beam_width, 1),
            parameters.whole("base_degree", self.base_degree, 1, 16),
            [parameters.one_of("Each of unary_ops", op, UNARY) for op in self.unary_ops],
            [parameters.one_of("Each of binary_ops", op, ("mul", "div")) for op in self.binary_ops],
        )
        selector = self._selector("max_terms", self.max_terms)
        return RecursiveLearner(expansion, selector, self.feature_names, parameters.seed(self.random_state))

    @property
    def model_(self) -> SymbolicRegressor:
        """The last selection, as a fitted estimator."""
        return as_estimator(self._fit.model.terms[0], self)

    @property
    def library_size_(self) -> int:
        """The number of basis functions that it chose from."""
        return self._fit.model.library_size

    @property
    def history_(self) -> list[dict[str, Any]]:
        """For each round: `round`, `library_size`, `n_terms` and `train_r2`."""
        return [dict(entry) for entry in self._fit.model.history]

    @property
    def expression_(self) -> str:
        """The model to four digits. `formula_` has them all."""
        return self.model_.expression_

    @property
    def selected_features_(self) -> list[str]:
        """The names of the chosen basis functions."""
        return self.model_.selected_features_
