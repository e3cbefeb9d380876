"""What choosing a kernel and solving both start from."""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..data import Rows, Survey
from ..intervals import CALIBRATION_ROWS
from ..native import Array
from .design import Columns, Design, Kernel, Scaler
from .ridge import Ridge
from .selection import Judge

LEARNING_ROWS = 16_000


@dataclass(frozen=True)
class Options:
    pairs: int
    alpha: float | None
    bandwidth: float | None
    most_columns: int
    select_rows: int
    select_pairs: int
    batch_size: int
    max_frequency: float
    seed: int


class Formulas(NamedTuple):
    """What the search offers: columns, the first of them its champion."""

    columns: Columns
    prices: Array
    loss: float
    """The champion's squared error, over the target's variance."""
    is_exact: bool


def sample_rows(columns: int, options: Options) -> int:
    """Wide data gets a smaller sample, to bound its memory."""
    return max(min(LEARNING_ROWS + CALIBRATION_ROWS, 2**23 // columns), 2048, options.select_rows)


class Setting:
    def __init__(self, survey: Survey, formulas: Formulas, options: Options) -> None:
        self.survey, self.formulas, self.options = survey, formulas, options
        self.everything = survey.sample.whole()
        self.distinct, self.is_unrepeated = _repeats(self.everything)
        count = len(self.distinct)
        # The last rows of the sample shape no trained kernel, so they can judge it and calibrate intervals.
        self.training_count = count - min(max(count // 8, count - LEARNING_ROWS), CALIBRATION_ROWS)
        self.mean_weight = survey.mean_weight
        x, y, weights = self.everything
        self.plain = partial(
            Kernel.plain, columns=x.shape[1], max_frequency=options.max_frequency, seed=options.seed
        )
        scalers = (
            Scaler.fit(x, weights, survey.x_ranges),
            Scaler.fit(y[:, None], weights, survey.ranges[:, -2:-1]),
        )
        self.design = Design(
            *scalers, self.plain(pairs=options.pairs, bandwidth=1.0), formulas.columns, rounded=False
        )
        # α as the user states it, in the unit that the learners use: a mean weight of 1.
        self.alpha = options.alpha and options.alpha / (survey.max_weight * self.mean_weight)

    def judge(self, ridge: Ridge, importance: Array, is_extrapolated: bool = False) -> Judge:
        # In the ridge's own objective, every row gives evidence but none is left out.
        evidence = (
            self.survey.count * self.mean_weight / 10 if is_extrapolated else np.count_nonzero(importance)
        )
        prices = self.formulas.prices / evidence
        is_plain = self.options.bandwidth is not None
        return Judge(ridge, importance, prices, self.options.most_columns, is_plain, is_extrapolated)


def _repeats(rows: Rows) -> tuple[Array, Array]:
    """The first of each set of identical rows, and which rows have no copy.

    Where repeats are the rule, as they are on a few levels, every row counts as a first.
    """
    keys = pd.util.hash_pandas_object(pd.DataFrame(np.column_stack([rows.x, rows.y])), index=False)
    first = np.flatnonzero(~keys.duplicated().to_numpy())
    distinct = first if len(first) > 0.5 * len(rows.y) else np.arange(len(rows.y))
    return distinct, ~keys.duplicated(keep=False).to_numpy()
