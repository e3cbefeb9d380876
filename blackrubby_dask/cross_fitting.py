"""On few rows, the choice of a model flatters even its leave-one-out residuals. This measures by how much."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from .data import Block, Rows, Survey, Table, run_each
from .intervals import Calibration
from .native import Array

FOLDS = 4
ROWS = range(3 * FOLDS, 500)
"""The sizes of data that need it."""


def widen(
    calibration: Calibration, learner: Callable[[], Callable[[Table], Any]], table: Table, overview: Survey
) -> Calibration:
    """Repeats the whole choice without each fold, and sees how far the fold's rows overshoot its intervals.

    Only that ratio carries over, so `learner` may make a cheaper fit than the real one.
    """
    rows = overview.sample.rows
    error = np.ptp(calibration.scores) * np.exp(calibration.levels.mean(axis=1).sum())
    if overview.count not in ROWS or error <= 1e-10 * np.ptp(rows.y):
        return calibration
    rows = rows._replace(weights=rows.weights * overview.max_weight)
    folds = np.arange(len(rows.y)) % FOLDS
    calls = [partial(_overshoots, rows.take(folds != k), rows.take(folds == k)) for k in range(FOLDS)]
    overshoots = np.concatenate(run_each("cross-fit", calls, learner, table, local=True))
    ratio = np.quantile(overshoots, 0.9, method="weibull") if len(overshoots) else 1.0
    # A fold's fit has fewer rows, and so flatters itself more.
    return replace(calibration, widening=float(np.clip(ratio, 1, 4) ** (1 - 1 / FOLDS)))


def _overshoots(kept: Rows, held: Rows, learner: Callable[[], Callable[[Table], Any]], table: Table) -> Array:
    """Each held-out row's distance from the middle of its 90% interval, in half widths."""
    model, calibration, _ = learner()(table.holding(Block(*kept, np.arange(len(kept.y)))))
    with np.errstate(all="ignore"):
        lower, upper = calibration.bounds(model.predict, 0.1)(held.x).T
        overshoots = np.abs(2 * held.y - lower - upper) / (upper - lower)
    return overshoots[np.isfinite(overshoots)]
