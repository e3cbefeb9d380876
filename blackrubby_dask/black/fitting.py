"""Solves the ridge on every row, and settles α and the symbolic columns there."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..data import Rows, Survey, Table
from ..native import Array
from . import gram
from .contest import Contest
from .design import Design
from .model import FusedModel
from .proposals import Proposal
from .ridge import GramRidge, Ridge, SpectralRidge
from .setting import Formulas, Options, Setting

_SETTLING_ROWS = 2048


class Solution(NamedTuple):
    model: FusedModel
    alpha: float
    bandwidth: float
    scored: Rows
    residuals: Array
    """The leave-one-out residuals of `scored`."""
    normal_matrix: Callable[[], Array]
    """The Gram matrix of the model's columns."""
    penalties: Array


def fit(table: Table, survey: Survey, formulas: Formulas, options: Options) -> Solution:
    contest = Contest(survey, formulas, options)
    return _solve(contest, table, *contest.choose_kernel())


def _solve(setting: Setting, table: Table, proposal: Proposal, design: Design) -> Solution:
    survey, sample = setting.survey, setting.survey.sample
    first = setting.training_count if proposal.is_trained or len(sample) < survey.count else 0
    scored = np.arange(setting.distinct[first] if first < len(setting.distinct) else 0, len(sample))[
        -_SETTLING_ROWS:
    ]
    rows = sample.rows.take(scored)
    ridge: Ridge
    triangle = None
    if survey.count == len(sample) <= SpectralRidge.LARGEST:
        design = design.exact()
        ridge = SpectralRidge(design, sample.rows, scored)
    else:
        triangle = gram.of_table(table, design, survey.max_weight, setting.options.batch_size)
        ridge = GramRidge(design, triangle, rows)
    # A row with a copy would vote for interpolation: leaving it out leaves the copy in.
    weights = setting.everything.weights[scored]
    votes = weights * setting.is_unrepeated[scored]
    votes = votes if votes.sum() > 0.3 * weights.sum() else weights
    judge = setting.judge(
        ridge, votes / votes.sum() / rows.weights, survey.count > 4 * max(design.width, len(scored))
    )
    alpha = (setting.alpha or proposal.alpha) * setting.mean_weight
    is_settled = setting.alpha or (setting.formulas.is_exact and not setting.options.bandwidth)
    # A learned α falls only on strong evidence: too few rows are scored to show the rare wild ones.
    walk = (alpha / 10, 10, 0.003) if design.kernel.knots is None else (alpha, 4, 0.1)
    trial = judge.trial(alpha) if is_settled else judge.settle(*walk)
    model = FusedModel(replace(design, columns=design.columns.take(trial.chosen)), trial.weights)
    residuals = trial.residuals / np.sqrt(rows.weights) * design.target.spreads[0]
    chosen_alpha = setting.options.alpha or trial.alpha * survey.max_weight
    used = [*range(design.base_width + 1), *(design.base_width + 1 + k for k in trial.chosen)]

    def normal_matrix() -> Array:
        upper = gram.unpack(gram.of_rows(sample.rows, design) if triangle is None else triangle, design.width)
        return (upper + np.triu(upper, 1).T)[np.ix_(used, used)]

    penalties = np.concatenate(
        [design.kernel.scales**-2, [0], np.full(len(trial.chosen), float(judge.penalises_columns))]
    )
    return Solution(
        model, chosen_alpha, proposal.bandwidth, rows, residuals, normal_matrix, trial.alpha * penalties
    )
