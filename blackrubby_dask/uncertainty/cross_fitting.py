"""On few rows, the choice of a model flatters even its leave-one-out residuals. This measures by how much."""

from dataclasses import replace
from functools import partial

import numpy as np

from ..data import Rows, Schema, Table
from ..execution import run_each
from ..learners.learner import REHEARSALS, REHEARSED_ROWS, Learned, Learner, Model
from ..native import Array
from ..statistics.calibration import Calibration

# Residuals below this share of the target's range are rounding: the fit is exact.
_EXACT_SHARE = 1e-10
# The level at which intervals are compared.
_ALPHA = 0.1
# One wild fold must not make every interval useless.
_MOST_WIDENING = 4


def widen(learned: Learned[Model], learner: Learner[Model], schema: Schema) -> Calibration:
    """Repeats the whole choice without each fold, and sees how far the fold's rows overshoot its intervals.

    Only that ratio carries over, so a rehearsal serves in place of the real fit.
    """
    calibration, overview, rows = learned.calibration, learned.survey, learned.survey.sample.rows
    error = np.ptp(calibration.scores) * np.exp(calibration.levels.mean(axis=1).sum())
    if overview.count not in REHEARSED_ROWS or error <= _EXACT_SHARE * np.ptp(rows.y):
        return calibration
    rows = rows.weighted(rows.weights * overview.max_weight)
    folds = np.arange(len(rows)) % REHEARSALS
    calls = [partial(_overshoots, rows.take(folds != k), rows.take(folds == k)) for k in range(REHEARSALS)]
    overshoots = np.concatenate(run_each("cross-fit", calls, learner.rehearsal(), schema, local=True))
    ratio = np.quantile(overshoots, 1 - _ALPHA, method="weibull") if len(overshoots) else 1.0
    # A fold's fit has fewer rows, and so flatters itself more.
    return replace(calibration, widening=float(np.clip(ratio, 1, _MOST_WIDENING) ** (1 - 1 / REHEARSALS)))


def _overshoots(kept: Rows, held: Rows, learner: Learner[Model], schema: Schema) -> Array:
    """Each held-out row's distance from the middle of its interval, in half widths."""
    learned = learner.learn(Table.of_rows(schema, kept))
    with np.errstate(all="ignore"):
        lower, upper = learned.calibration.bounds(learned.model.predict, _ALPHA)(held.x).T
        overshoots = np.abs(2 * held.y - lower - upper) / (upper - lower)
    return overshoots[np.isfinite(overshoots)]
