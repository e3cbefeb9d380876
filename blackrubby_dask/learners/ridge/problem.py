"""The first stage: what choosing a kernel and solving both start from."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ...data import Rows, Schema, Survey, count_of, merged, units_of
from ...data.encoder import IDENTITY
from ...data.kinds import DATE
from ...native import Array
from ...statistics.calibration import CALIBRATION_ROWS
from .features import Design, FormulaBlock, Scaler, plain_kernel
from .focus import focus_of

LEARNING_ROWS = 16_000
"""The kernel's training draws no more rows than this in all."""

# 64 MB: wide data gets a smaller sample, to bound its memory.
_SAMPLE_CELLS = 2**23
_FEWEST_SAMPLE_ROWS = 2048
# One row in so many shapes no trained kernel, so that it can judge that kernel and calibrate intervals.
_HELD_OUT_EVERY = 8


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
    distinct: Rows
    """The sample, with rows of equal inputs merged, or else with a few whole groups last."""
    places: Array
    """Where each row of the sample is in `distinct`."""
    units: int
    """How many of the sample's rows or groups are independent."""
    training_count: int
    """How many of the distinct rows a kernel may be trained on."""
    design: Design
    """With a stand-in for the kernel."""
    schema: Schema

    @cached_property
    def focus(self) -> Array | None:
        return focus_of(self.sample, self.offer.formulas, self.schema.columns_of(IDENTITY))

    def narrowed(self, columns: Array) -> "Problem":
        """Without the formulas, which are of all the columns."""
        kinds = tuple(self.schema.kinds[k] for k in columns) if self.schema.kinds else ()
        survey, schema = self.survey.narrowed(columns), Schema(("",) * len(columns), False, kinds=kinds)
        return pose(survey, Offer.nothing(survey.sample.rows), self.settings, schema)

    def retargeted(self, targets: Callable[[Rows], Array]) -> "Problem":
        """Without the formulas, which are for the old targets."""
        return pose(self.survey.retargeted(targets), Offer.nothing(self.sample), self.settings, self.schema)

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


def pose(survey: Survey, offer: Offer, settings: RidgeSettings, schema: Schema) -> Problem:
    sample = survey.sample.whole()
    x, y, weights = sample.arrays
    inputs = Scaler.fit(x, weights, survey.x_ranges)
    # Only the patches can use a label's code.
    inputs.spreads[schema.columns_of(IDENTITY)] = np.inf
    design = Design(
        inputs,
        Scaler.fit(y[:, None], weights, survey.y_range),
        *plain_kernel(1, x.shape[1], 1.0, settings.max_frequency, settings.seed),
        # The plain model penalises every column alike.
        replace(offer.formulas, is_penalised=settings.bandwidth is not None),
        inputs(survey.x_ranges),
        times=tuple(schema.columns_of(DATE)),
    )
    units = units_of(sample)
    count = count_of(units, len(sample))
    kept = count - min(max(count // _HELD_OUT_EVERY, count - LEARNING_ROWS), CALIBRATION_ROWS)
    if units is None:
        distinct, places = replace(sample, groups=None), np.arange(count)
    elif sample.groups is None:
        distinct, places = merged(sample, units), units
    else:
        order = np.argsort(units >= kept, kind="stable")
        distinct, places, kept = sample.take(order), np.argsort(order), int((units < kept).sum())
    return Problem(survey, offer, settings, sample, distinct, places, count, kept, design, schema)
