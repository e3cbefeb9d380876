"""Boosting with small symbolic expressions as the weak learners."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from .. import parameters
from ..base import Learned
from ..data import Table, survey
from ..intervals import CALIBRATION_ROWS
from . import boosting, robust
from .base import Source, SquaredLearner, calibration_of
from .boosting import Schedule
from .compression import Compressed
from .ensemble import AdditiveRegressor
from .losses import Loss, SquaredError, get_loss
from .model import Additive
from .newton import Objective
from .selection import Selector

_STRUCTURE_ROWS = 12_288


class StagewiseSymbolicRegressor(AdditiveRegressor):
    """Adds one small expression at a time, each fitted to what the earlier ones leave.

    Fitting ends early once no expression improves the information criterion.

    Parameters
    ----------
    n_terms : the most stages.
    learning_rate : the share of each stage that is kept, if `refit_coefficients` is False.
    max_complexity : the most basis functions in one stage's expression.
    refit_coefficients : after each stage, fit the coefficients again under the loss.
    loss : "squared_error", "absolute_error", "huber", "quantile", a registered name, or a `Loss`.
        The name "huber" measures its threshold in robust standard deviations of the residuals.
    early_stopping, validation_fraction : hold that share of the rows out, and keep the best stage on them.
    patience, min_delta : stop after so many stages that lower the validation loss by less than this share.

    The other parameters are those of `SymbolicRegressor`.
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
        random_state: int | None = None,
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

    def _learner(self) -> Callable[[Table], Learned]:
        stops_early = parameters.flag("early_stopping", self.early_stopping)
        schedule = Schedule(
            parameters.whole("n_terms", self.n_terms, 1),
            parameters.real("learning_rate", self.learning_rate, positive=True),
            parameters.flag("refit_coefficients", self.refit_coefficients),
            parameters.whole("patience", self.patience, 1) if stops_early else 1,
            parameters.real("min_delta", self.min_delta),
        )
        held = parameters.fraction("validation_fraction", self.validation_fraction) if stops_early else 0.0
        source, loss = self._source(self._selector("max_complexity"), schedule.stages), get_loss(self.loss)
        if type(loss) is SquaredError:
            return SquaredLearner(source, partial(_solve, source.selector, schedule), held)
        return _RobustLearner(source, schedule, loss, isinstance(self.loss, str), held)


def _solve(
    selector: Selector,
    schedule: Schedule,
    data: Compressed,
    names: tuple[str, ...],
    validation: Compressed | None = None,
) -> Additive:
    return schedule.run(boosting.stagewise(data, validation, selector, schedule), names)


@dataclass(frozen=True)
class _RobustLearner:
    source: Source
    schedule: Schedule
    loss: Loss
    is_named: bool
    validation_fraction: float

    def __call__(self, table: Table) -> Learned:
        names = self.source.check(table)
        overview = survey(table, _STRUCTURE_ROWS, self.source.seed)
        rows, validation = overview.sample.head(_STRUCTURE_ROWS), None
        count = len(rows.y)
        if self.validation_fraction and count > 1:
            held = min(max(round(self.validation_fraction * count), 1), count - 1)
            rows, validation = overview.sample.head(count - held), rows.take(slice(count - held, None))
        objective = Objective(self.loss, self.is_named, rows.y, rows.weights)
        library = self.source.library(names, rows.take(slice(CALIBRATION_ROWS)), is_robust=True)
        while True:
            booster = robust.Booster(rows, library, objective, self.source.selector)
            model = self.schedule.run(robust.stages(booster, self.schedule, validation, names), names)
            broken = robust.not_finite(table, model.totals()) if len(rows.y) < overview.count else set()
            if not broken:
                break
            library = [basis for basis in library if basis not in broken]
        if count < overview.count and self.schedule.refits:
            model = robust.refit_on_all_rows(model, table, rows, objective)
        return model, calibration_of(model, overview), overview
