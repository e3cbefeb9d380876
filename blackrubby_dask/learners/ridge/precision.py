"""Whether the Gram matrix may use rounded Fourier features."""

import numpy as np

from ...data import Survey
from ...native import RESOLUTION
from .features import Design
from .leave_one_out import ERROR_FLOOR, Judge, Trial
from .problem import Problem

# Fewer multiplications than this take under a tenth of a second in float64.
_LEAST_WORK = 1e10
# Single precision resolves a phase of this many turns to a tenth of the rounding step.
_MOST_TURNS = 300
_PHASE_ROWS = 256
# Features are rounded after weighting, so a light row keeps few of its bits.
_LEAST_MEAN_WEIGHT = 0.01
# The share of the squared error that rounding may add; less while α, and so the weights, may still move.
_HARMLESS_SHARE, _HARMLESS_SHARE_AT_FREE_ALPHA = 0.01, 0.003
# A sample with this share of the rows has weights of about their final size.
_TELLING_SHARE = 0.3


def could_round(design: Design, survey: Survey) -> bool:
    """Whether the integer kernel would save time, and single precision would resolve the phases."""
    warped = design.fourier.warp(design.read(survey.sample.rows.x[:_PHASE_ROWS]))
    turns = np.abs(design.fourier.frequencies) @ np.abs(warped).mean(axis=0)
    is_large = survey.count * design.fourier.width**2 > _LEAST_WORK
    return bool(is_large and turns.max() < _MOST_TURNS and survey.mean_weight > _LEAST_MEAN_WEIGHT)


def is_rounding_harmful(problem: Problem, judge: Judge, trial: Trial, rows: int) -> bool:
    """From a trial on so many rows. Rounding adds `‖w‖² / (12 RESOLUTION²)` to the squared error."""
    design, share = judge.ridge.design, rows / problem.survey.count
    if share <= _TELLING_SHARE:
        # All the rows will weigh α as the sample weighs this smaller one.
        trial = judge.trial(trial.alpha * share)
    weights = trial.weights[design.span(design.fourier)]
    added = weights @ weights / (12 * RESOLUTION**2 * problem.survey.mean_weight)
    harmless = _HARMLESS_SHARE if problem.given_alpha else _HARMLESS_SHARE_AT_FREE_ALPHA
    return bool(added > harmless * max(trial.training_error, ERROR_FLOOR))
