"""The first stage: what choosing a kernel and solving both start from."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from ...data import Rows, Survey
from ...native import Array
from ...statistics.calibration import CALIBRATION_ROWS
from .features import Design, FormulaBlock, Scaler, plain_kernel

LEARNING_ROWS = 16_000
"""The kernel's training draws no more rows than this in all."""

# 64 MB: wide data gets a smaller sample, to bound its memory.
_SAMPLE_CELLS = 2**23
_FEWEST_SAMPLE_ROWS = 2048
# One row in so many shapes no trained kernel, so that it can judge that kernel and calibrate intervals.
_HELD_OUT_EVERY = 8
# With fewer distinct rows than this share, repeats are the rule, as on a few levels, and are no copies.
_LEAST_DISTINCT_SHARE = 0.5


@dataclass(frozen=True)
class RidgeSettings:
    pairs: int
    alpha: float | None
    bandwidth: float | None
    most_formulas: int
    select_rows: int
    select_pairs: int
    batch_size: int
    max_frequency: float
    seed: int


class Offer(NamedTuple):
    """What the search offers: formulas, the first of them its champion."""

    formulas: FormulaBlock
    prices: Array
    """For each formula, the evidence that it must bring, in twice nats."""
    loss: float
    """The champion's squared error, over the target's variance."""
    is_exact: bool

    @classmethod
    def nothing(cls, rows: Rows) -> "Offer":
        return cls(FormulaBlock.fit([], rows, 0), np.zeros(0), np.inf, is_exact=False)


@dataclass(frozen=True)
class Problem:
    survey: Survey
    offer: Offer
    settings: RidgeSettings
    sample: Rows
    """Weighted to stand for all the rows, with a mean weight of 1."""
    distinct: Array
    """The first of each set of identical rows of the sample."""
    is_unrepeated: Array
    design: Design
    """With a stand-in for the kernel."""

    @property
    def training_count(self) -> int:
        """How many of the distinct rows a kernel may be trained on."""
        count = len(self.distinct)
        return count - min(max(count // _HELD_OUT_EVERY, count - LEARNING_ROWS), CALIBRATION_ROWS)

    @property
    def given_alpha(self) -> float | None:
        """The user's α, for weights of mean 1."""
        alpha = self.settings.alpha
        return alpha and alpha / (self.survey.max_weight * self.survey.mean_weight)

    @property
    def is_explained(self) -> bool:
        """Whether a formula leaves nothing for a kernel to fit, and the user has asked for none."""
        return self.offer.is_exact and not self.settings.bandwidth


def sample_rows(columns: int, settings: RidgeSettings) -> int:
    wanted = min(LEARNING_ROWS + CALIBRATION_ROWS, _SAMPLE_CELLS // columns)
    return max(wanted, _FEWEST_SAMPLE_ROWS, settings.select_rows)


def pose(survey: Survey, offer: Offer, settings: RidgeSettings) -> Problem:
    sample = survey.sample.whole()
    x, y, weights = sample.arrays
    design = Design(
        Scaler.fit(x, weights, survey.x_ranges),
        Scaler.fit(y[:, None], weights, survey.y_range),
        *plain_kernel(1, x.shape[1], 1.0, settings.max_frequency, settings.seed),
        # The plain model penalises every column alike.
        replace(offer.formulas, is_penalised=settings.bandwidth is not None),
    )
    return Problem(survey, offer, settings, sample, *_repeats(sample), design)


def _repeats(rows: Rows) -> tuple[Array, Array]:
    keys = pd.util.hash_pandas_object(pd.DataFrame(np.column_stack([rows.x, rows.y])), index=False)
    first = np.flatnonzero(~keys.duplicated().to_numpy())
    distinct = first if len(first) > _LEAST_DISTINCT_SHARE * len(rows) else np.arange(len(rows))
    return distinct, ~keys.duplicated(keep=False).to_numpy()
