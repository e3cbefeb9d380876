"""The bootstrap, for every estimator."""

import operator
import warnings
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from . import parameters
from .base import Regressor, Saveable
from .data import Block, Buckets, Schema, Table, map_rows
from .ensembles import BAND, Draws, Ensemble, FormulaEnsemble, Resamples, band, solve_each, summarize_rows
from .native import Array

MAX_RESAMPLES = 100_000
_BUCKETS = 2**14
_SMALL_TABLE_CELLS = 2**21


@dataclass(frozen=True, repr=False)
class BootstrapResult(Saveable):
    """How a fit varies over resamples of its data."""

    schema: Schema
    nan_policy: str
    ensemble: Ensemble
    inclusion_probabilities: dict[str, float]
    """For each term, the share of resamples that chose it. Empty where the terms are held fixed."""
    column_inclusion_probabilities: dict[str, float]
    """For each input column, the share of resamples that used it. Empty where the terms are held fixed."""
    coefficients: dict[str, Array]
    """Each term's coefficient in every resample; 0 in those that did not choose it."""
    failures: Sequence[str]
    """The error of each resample that could not be fitted."""

    @property
    def n_bootstrap(self) -> int:
        """The number of resamples that were fitted."""
        return len(self.ensemble)

    @property
    def n_failed(self) -> int:
        return len(self.failures)

    def coefficient_intervals(self, alpha: float = 0.1) -> pd.DataFrame:
        """A row for each term, with the `mean`, `std`, `median`, `lower` and `upper` of its coefficient."""
        alpha = parameters.fraction("alpha", alpha)
        rows = summarize_rows(np.array(list(self.coefficients.values())).reshape(-1, self.n_bootstrap), alpha)
        return pd.DataFrame(rows, index=list(self.coefficients), columns=list(BAND))

    def predict(self, X: Any, alpha: float = 0.1) -> dict[str, Any]:
        """The `mean`, `std`, `median`, `lower` and `upper` of the fitted value; lazy if `X` is.

        This is the uncertainty of the fit. For that of a new observation, use `predict_interval`.
        """
        parts = map_rows(
            band(self.ensemble, alpha), X, (self.schema, "BootstrapResult"), self.nan_policy, BAND
        )
        return dict(zip(BAND, parts, strict=True))

    def __repr__(self) -> str:
        terms = "".join(
            f"\n  {share:4.0%}  {name}" for name, share in list(self.inclusion_probabilities.items())[:15]
        )
        return f"BootstrapResult: {self.n_bootstrap} resamples, {self.n_failed} failed{terms}"


def bootstrap(
    estimator: Regressor,
    X: Any,
    y: Any,
    n_bootstrap: int = 100,
    random_state: int | None = None,
    *,
    sample_weight: Any = None,
    groups: Any = None,
) -> BootstrapResult:
    """Refits `estimator` on resamples of the rows or, given a label for each row, of whole `groups`."""
    return summarize(estimator, *resample(estimator, X, y, n_bootstrap, random_state, sample_weight, groups))


def resample(
    estimator: Regressor,
    X: Any,
    y: Any,
    n_bootstrap: int,
    random_state: int | None,
    sample_weight: Any,
    groups: Any,
) -> tuple[Table, Resamples]:
    if not isinstance(estimator, Regressor):
        raise TypeError(f"bootstrap takes one of this package's estimators, not {type(estimator).__name__}.")
    draws = Draws(
        parameters.whole("n_bootstrap", n_bootstrap, 1, MAX_RESAMPLES), parameters.seed(random_state)
    )
    seed = estimator.random_state
    estimator = estimator._varied(random_state=seed if isinstance(seed, Integral) else draws.seed)
    learner = estimator._learner()
    # A time limit starts anew for each fit. Anything else is settled here, where losses are registered.
    make_learner = estimator._learner if getattr(estimator, "time_limit", None) else lambda: learner
    with estimator._working():
        table = estimator._open(X, y, sample_weight, groups)
        shortcut = getattr(learner, "resample", None)
        resamples = (shortcut and shortcut(table, draws)) or _refit_each(make_learner, table, draws)
    if resamples.failures:
        cause = Counter(resamples.failures).most_common(1)[0][0]
        if not resamples.models:
            raise RuntimeError(f"All {draws.count} bootstrap fits failed. The commonest cause: {cause}")
        warnings.warn(
            f"{len(resamples.failures)} of {draws.count} bootstrap fits failed. The commonest cause: {cause}",
            stacklevel=3,
        )
    return table, resamples


def _refit_each(make_learner: Callable[[], Callable[[Table], Any]], table: Table, draws: Draws) -> Resamples:
    """Small data travels to a task for each resample. Large data stays put, and each fit spreads over it."""
    buckets = draws.buckets(table, _BUCKETS)
    occupied = table.reduce("buckets", _occupied, operator.or_, buckets)
    if not occupied.any():
        raise ValueError("No rows are left to fit: all are non-finite or have a sample_weight of zero.")
    is_small = len(table) * len(table.schema.names) <= _SMALL_TABLE_CELLS
    fit = partial(_refit, make_learner, table.gathered() if is_small else table, buckets)
    return solve_each(fit, draws, occupied, per_task=1 + draws.count // 64 if is_small else None)


def _occupied(blocks: Iterable[Block], buckets: Buckets) -> Array:
    occupied = np.zeros(buckets.count, bool)
    for block in blocks:
        occupied[buckets.of(block)] = True
    return occupied


def _refit(
    make_learner: Callable[[], Callable[[Table], Any]], table: Table, buckets: Buckets, counts: Array
) -> Any:
    return make_learner()(table.resampled(buckets, counts))[0]


def summarize(estimator: Regressor, table: Table, resamples: Resamples) -> BootstrapResult:
    if resamples.ensemble is not None:
        return BootstrapResult(
            table.schema, estimator.nan_policy, resamples.ensemble, {}, {}, resamples.coefficients or {}, ()
        )
    formulas = tuple(model.formula for model in resamples.models)
    parts = [model.named_coefficients() for model in resamples.models]
    terms = _shares([model.term_names() for model in resamples.models])
    columns = _shares([formula.variables for formula in formulas], formulas[0].names)
    coefficients = {name: np.array([part.get(name, 0.0) for part in parts]) for name in _shares(parts)}
    return BootstrapResult(
        table.schema,
        estimator.nan_policy,
        FormulaEnsemble(formulas),
        terms,
        columns,
        coefficients,
        resamples.failures,
    )


def _shares(
    choices: Sequence[Iterable[str] | Mapping[str, float]], always: Iterable[str] = ()
) -> dict[str, float]:
    counts = Counter(dict.fromkeys(always, 0))
    counts.update(name for chosen in choices for name in dict.fromkeys(chosen))
    return {name: count / len(choices) for name, count in counts.most_common()}
