"""`cross_validate`, for every estimator and container."""

import time
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from .. import parameters
from ..data import Table, for_each_target
from ..execution import run_each
from ..learners.learner import Learner
from ..uncertainty.validation import COLUMNS, Split, assess
from .regressor import Regressor, fit_target

# 32 MB. Smaller data travels to a task for each fold; larger data stays put, and each fit spreads over it.
_SMALL_TABLE_CELLS = 2**22


def cross_validate(
    estimator: Regressor[Any],
    X: Any,
    y: Any,
    folds: int = 5,
    *,
    sample_weight: Any = None,
    groups: Any = None,
    order: Any = None,
) -> pd.DataFrame:
    """Fits on all the folds but one and scores on that one, for each. The estimator is left as it is.

    Parameters
    ----------
    estimator : one of this package's estimators
        Its `random_state` also draws the folds.
    X, y, sample_weight
        As for `fit`. Without `groups` or `order`, folds are random rows, and a row's copies share its fold.
    folds : int, default=5
    groups : container of shape (n_samples,), optional
        Folds are then whole groups. The fits get them too.
    order : container of shape (n_samples,), optional
        Numbers or dates. The rows are cut into `folds + 1` stretches along it, and each but the first is
        predicted from those before it. Equal values share a stretch.

    Returns
    -------
    DataFrame of shape (folds, 4)
        `r2`, `rmse`, `mae`, and the `coverage` of 90% intervals. With several targets, the index has a
        level for them.
    """
    if not isinstance(estimator, Regressor):
        raise TypeError(
            f"cross_validate takes one of this package's estimators, not {type(estimator).__name__}."
        )
    folds, learner = parameters.whole("folds", folds, 2 if order is None else 1, 1000), estimator._learner()
    with estimator._working():
        table = estimator._open(X, y, sample_weight, groups, order=order)
        count = folds + (order is not None)
        split = Split.of(table, np.arange(1, count) / count, parameters.seed(estimator.random_state))
        calls = [
            partial(_fold, split, range(k) if order is not None else [j for j in range(count) if j != k], k)
            for k in range(count - folds, count)
        ]
        learner = learner.among(len(table.targets.names), len(table))
        if len(table) * len(table.schema.names) <= _SMALL_TABLE_CELLS:
            results = run_each("fold", calls, learner, table.held())
        else:
            results = [call(learner, table) for call in calls]
    names = [name or k for k, name in enumerate(table.targets.names)]
    index = pd.MultiIndex.from_product([range(folds), names], names=["fold", "target"])
    frame = pd.DataFrame([scores for fold in results for scores in fold], index, list(COLUMNS))
    return frame if len(names) > 1 else frame.droplevel("target")


def _fold(
    split: Split, fitted: Sequence[int], scored: int, learner: Learner[Any], table: Table
) -> list[dict[str, float]]:
    def work(one: Table) -> dict[str, float]:
        fit = fit_target(learner, time.monotonic(), one.filtered(split.keeping(fitted)))
        return assess(one.filtered(split.keeping([scored])), fit)

    return for_each_target(table, work, is_shared=False)
