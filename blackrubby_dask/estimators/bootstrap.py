"""The bootstrap of any estimator."""

from functools import partial
from typing import Any

from .. import parameters
from ..data import Encoder, Table
from ..learners.encoding import plain_encoder, with_encoding
from ..learners.learner import Refits, Reweightings
from ..statistics.draws import Draws
from ..uncertainty.bootstrap import resample, summarize
from ..uncertainty.result import BootstrapResult
from .regressor import Regressor

MAX_RESAMPLES = 100_000


def bootstrap(
    estimator: Regressor[Any],
    X: Any,
    y: Any,
    n_bootstrap: int = 100,
    random_state: int | None = None,
    *,
    sample_weight: Any = None,
    groups: Any = None,
) -> BootstrapResult:
    """Refits an estimator on resamples of its data.

    Parameters
    ----------
    estimator : estimator of this package
        Fitted or not; it is left as it is.
    X, y, sample_weight
        As for `fit`.
    n_bootstrap : int, default=100
        The number of resamples.
    random_state : int or None, default=None
        The seed of the resamples, or None for a fresh one.
    groups : container of shape (n_samples,), optional
        A label for each row. Whole groups are then drawn.

    Returns
    -------
    BootstrapResult
    """
    _, encoder, resamples = resamples_of(estimator, (X, y, sample_weight, groups), n_bootstrap, random_state)
    return summarize(resamples, encoder, estimator.nan_policy)


def resamples_of(
    estimator: Regressor[Any], data: tuple[Any, ...], n_bootstrap: int, random_state: int | None
) -> tuple[Table, Encoder, Refits | Reweightings]:
    if not isinstance(estimator, Regressor):
        raise TypeError(f"bootstrap takes one of this package's estimators, not {type(estimator).__name__}.")
    draws = Draws(
        parameters.whole("n_bootstrap", n_bootstrap, 1, MAX_RESAMPLES), parameters.seed(random_state)
    )
    if estimator.random_state is None:
        # A seeded bootstrap is repeatable, whatever its estimator is.
        estimator = type(estimator)(**estimator.get_params(deep=False) | {"random_state": draws.seed})
    learner = estimator._learner()
    with estimator._working():
        table = estimator._open(*data)
        if table.targets.is_table:
            raise ValueError("bootstrap takes one target at a time, but y has several.")
        resamples, encoder = with_encoding(table, learner, partial(resample, draws=draws))
    return table, encoder or plain_encoder(table, getattr(resamples, "survey", None)), resamples
