"""Backfitting: a sum of small expressions, each revised in turn."""

from collections.abc import Callable, Sequence
from functools import partial

from .. import parameters
from ..base import Learned
from ..data import Table
from . import boosting
from .base import SquaredLearner
from .ensemble import AdditiveRegressor
from .losses import Loss, SquaredError, get_loss


class BackfittingSymbolicRegressor(AdditiveRegressor):
    """Starts from a stagewise fit, then finds each expression again on the residual of the others.

    Parameters
    ----------
    n_terms : the most expressions. One that does not improve the information criterion is left out.
    n_sweeps : the most sweeps over the expressions. The best sweep is kept.
    max_complexity : the most basis functions in one expression.
    loss : only "squared_error".
    tol : stop once a sweep changes the training error by less than this share.

    The other parameters are those of `SymbolicRegressor`.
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
        random_state: int | None = None,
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

    def _learner(self) -> Callable[[Table], Learned]:
        count, selector = parameters.whole("n_terms", self.n_terms, 1), self._selector("max_complexity")
        sweeps, tolerance = parameters.whole("n_sweeps", self.n_sweeps, 1), parameters.real("tol", self.tol)
        if type(get_loss(self.loss)) is not SquaredError:
            raise NotImplementedError(
                f"Backfitting supports only loss='squared_error', not {self.loss!r}. Use "
                "StagewiseSymbolicRegressor."
            )
        backfit = partial(
            boosting.backfit, selector=selector, count=count, sweeps=sweeps, tolerance=tolerance
        )
        return SquaredLearner(self._source(selector, count), backfit)
