"""Boosting with small symbolic expressions as the weak learners."""

from collections.abc import Sequence
from functools import partial

from .. import parameters
from ..learners.sparse import squared
from ..learners.sparse.boosting import Schedule
from ..learners.sparse.learners import RobustLearner, SquaredLearner
from .ensemble import AdditiveRegressor
from .losses import Loss, SquaredError, get_loss


class StagewiseSymbolicRegressor(AdditiveRegressor):
    """Adds one small expression at a time, each fitted to what the earlier ones leave.

    Fitting ends early once no expression improves the information criterion.

    Parameters
    ----------
    n_terms : int, default=10
        The most stages.
    learning_rate : float, default=0.1
        The share of each stage that is kept, if `refit_coefficients` is False.
    max_complexity : int, default=4
        The most basis functions in one expression.
    refit_coefficients : bool, default=True
        After each stage, fit the coefficients again under the loss.
    loss : str or Loss, default="squared_error"
        Or "absolute_error", "huber", "quantile" or a registered name. The name "huber" measures its threshold
        in robust standard deviations of the residuals.
    early_stopping : bool, default=False
        Hold rows out, and keep the best stage on them.
    validation_fraction : float, default=0.2
        The share of rows that it holds out.
    patience : int, default=3
        It stops after so many stages without gain.
    min_delta : float, default=1e-8
        The share of the validation loss that counts as a gain.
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
        n_terms: int = 10,
        learning_rate: float = 0.1,
        max_complexity: int = 4,
        refit_coefficients: bool = True,
        loss: str | Loss = "squared_error",
        early_stopping: bool = False,
        validation_fraction: float = 0.2,
        patience: int = 3,
        min_delta: float = 1e-8,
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
        self.learning_rate = learning_rate
        self.max_complexity = max_complexity
        self.refit_coefficients = refit_coefficients
        self.loss = loss
        self.early_stopping = early_stopping
        self.validation_fraction = validation_fraction
        self.patience = patience
        self.min_delta = min_delta
        self.max_poly_degree = max_poly_degree
        self.include_transcendental = include_transcendental
        self.include_ratios = include_ratios
        self.strategy = strategy
        self.information_criterion = information_criterion
        self.feature_names = feature_names
        self.random_state = random_state
        self.nan_policy = nan_policy

    def _learner(self) -> SquaredLearner | RobustLearner:
        stops_early = parameters.flag("early_stopping", self.early_stopping)
        schedule = Schedule(
            parameters.whole("n_terms", self.n_terms, 1),
            parameters.real("learning_rate", self.learning_rate, positive=True),
            parameters.flag("refit_coefficients", self.refit_coefficients),
            parameters.whole("patience", self.patience, 1) if stops_early else 1,
            parameters.real("min_delta", self.min_delta),
        )
        held = parameters.fraction("validation_fraction", self.validation_fraction) if stops_early else 0.0
        source = self._source(self._selector("max_complexity", self.max_complexity), schedule.stages)
        loss = get_loss(self.loss)
        if type(loss) is SquaredError:
            return SquaredLearner(
                source, partial(squared.stagewise, selector=source.selector, schedule=schedule), held
            )
        return RobustLearner(source, schedule, loss, isinstance(self.loss, str), held)
