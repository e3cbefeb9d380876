"""On few rows, the choice of a model flatters even its leave-one-out residuals. This measures by how much."""

from dataclasses import replace
from functools import partial

import numpy as np

from ..data import Rows, Schema, Table, count_of, units_of
from ..execution import run_each
from ..learners.learner import REHEARSALS, REHEARSED_UNITS, Learned, Learner, Model
from ..native import Array
from ..statistics.calibration import USUAL_ALPHA, Calibration
from ..statistics.limits import NO_LIMITS

# Residuals below this share of the target's range are rounding: the fit is exact.
_EXACT_SHARE = 1e-10
# One wild fold must not make every interval useless.
_MOST_WIDENING = 4
# A few large groups are rehearsed on so many of their rows.
_MOST_ROWS = 1024


def widen(learned: Learned[Model], learner: Learner[Model], schema: Schema) -> Calibration:
    """Repeats the whole choice without each fold, and sees how far the fold's rows overshoot its intervals.

    Only that ratio carries over, so a rehearsal serves in place of the real fit.
    """
    calibration, overview, rows = learned.calibration, learned.survey, learned.survey.sample.rows
    if not learner.is_flattered:
        return calibration
    units = units_of(rows)
    error = np.ptp(np.interp([USUAL_ALPHA, 1 - USUAL_ALPHA], calibration.probabilities, calibration.scores))
    if count_of(units, len(rows)) not in REHEARSED_UNITS or error <= _EXACT_SHARE * np.ptp(rows.y):
        return calibration
    folds = (np.arange(len(rows)) if units is None else units)[:_MOST_ROWS] % REHEARSALS
    rows = rows.weighted(rows.weights * overview.max_weight).take(slice(_MOST_ROWS))
    calls = [partial(_overshoots, rows.take(folds != k), rows.take(folds == k)) for k in np.unique(folds)]
    overshoots = np.concatenate(run_each("cross-fit", calls, learner.rehearsal(), schema, local=True))
    ratio = np.quantile(overshoots, 1 - USUAL_ALPHA, method="weibull") if len(overshoots) else 1.0
    # A fold's fit has fewer rows, and so flatters itself more.
    return replace(calibration, widening=float(np.clip(ratio, 1, _MOST_WIDENING) ** (1 - 1 / REHEARSALS)))


def _overshoots(kept: Rows, held: Rows, learner: Learner[Model], schema: Schema) -> Array:
    """Each held-out row's distance from the middle of its interval, in half widths."""
    learned = learner.learn(Table.of_rows(schema, kept))
    with np.errstate(all="ignore"):
        unlimited = replace(learned.calibration, limits=NO_LIMITS)
        lower, upper = unlimited.bounds(learned.model.predict(held.x), USUAL_ALPHA, held.x).T
        overshoots = np.abs(2 * held.y - lower - upper) / (upper - lower)
    return overshoots[np.isfinite(overshoots)]
