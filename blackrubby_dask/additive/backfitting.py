"""Backfitting: a sum of small expressions, each revised in turn."""

from collections.abc import Sequence
from functools import partial

from .. import parameters
from ..learners.sparse import squared
from ..learners.sparse.learners import SquaredLearner
from .ensemble import AdditiveRegressor
from .losses import Loss, SquaredError, get_loss


class BackfittingSymbolicRegressor(AdditiveRegressor):
    """Starts from a stagewise fit, then finds each expression again on the residual of the others.

    Parameters
    ----------
    n_terms : int, default=5
        The most expressions. One that does not improve the information criterion is left out.
    n_sweeps : int, default=10
        The most sweeps over the expressions. The best sweep is kept.
    max_complexity : int, default=4
        The most basis functions in one expression.
    loss : str or Loss, default="squared_error"
        No other is supported.
    tol : float, default=1e-6
        Stop once a sweep changes the training error by less than this share.
    max_poly_degree : int, default=3
        The highest power of one input. Products of two inputs are always in the library.
    include_transcendental : bool, default=False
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
        n_terms: int = 5,
        n_sweeps: int = 10,
        max_complexity: int = 4,
        loss: str | Loss = "squared_error",
        tol: float = 1e-6,
        max_poly_degree: int = 3,
        include_transcendental: bool = False,
        include_ratios: bool = False,
        strategy: str = "greedy_forward",
        information_criterion: str = "bic",
        feature_names: Sequence[str] | None = None,
        random_state: int | None = 0,
        nan_policy: str = "raise",
    ) -> None:
        self.n_terms = n_terms
        self.n_sweeps = n_sweeps
        self.max_complexity = max_complexity
        self.loss = loss
        self.tol = tol
        self.max_poly_degree = max_poly_degree
        self.include_transcendental = include_transcendental
        self.include_ratios = include_ratios
        self.strategy = strategy
        self.information_criterion = information_criterion
        self.feature_names = feature_names
        self.random_state = random_state
        self.nan_policy = nan_policy

    def _learner(self) -> SquaredLearner:
        count = parameters.whole("n_terms", self.n_terms, 1)
        selector = self._selector("max_complexity", self.max_complexity)
        sweeps, tolerance = parameters.whole("n_sweeps", self.n_sweeps, 1), parameters.real("tol", self.tol)
        if type(get_loss(self.loss)) is not SquaredError:
            raise NotImplementedError(
                f"Backfitting supports only loss='squared_error', not {self.loss!r}. Use "
                "StagewiseSymbolicRegressor."
            )
        backfit = partial(squared.backfit, selector=selector, count=count, sweeps=sweeps, tolerance=tolerance)
        return SquaredLearner(self._source(selector, count), backfit)
