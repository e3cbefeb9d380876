"""The rows that patches learn from: their coordinates, and the global model's residuals."""

import operator
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from ... import native
from ...data import Rows, Survey, Table, keys_of, merged
from ...native import Array
from .space import Space

# The rows are held in memory, in single precision: 128 MB.
_MOST_ROWS, _MOST_CELLS = 2**21, 2**25
# About 30 ms of predicting.
_TASK_ROWS = 2**17


class Placing(NamedTuple):
    predict: Callable[[Array], Array]
    space: Space
    unit: float
    max_weight: float
    steady: Array
    """The columns that a row has alike in training and at `predict`."""

    def keys(self, rows: Rows) -> Array:
        return keys_of(replace(rows, x=rows.x[:, self.steady]))

    def __call__(self, block: Rows) -> Rows:
        """Coordinates and residuals. The groups are the keys of the rows' units."""
        prediction = self.predict(block.x)
        residuals, shares = (block.y - prediction) / self.unit, block.weights / self.max_weight
        return Rows(self.space(block.x, prediction), residuals, shares, block.positions, self.keys(block))


def gather(table: Table, overview: Survey, placing: Placing) -> tuple[Rows, Array]:
    """As many rows as may be held, in a random order that no chunking changes; and their keys."""
    if overview.is_whole and len(placing.steady) == len(table.schema.names):
        rows = placing(overview.sample.rows)
    else:
        share = min(_MOST_ROWS, _MOST_CELLS / len(placing.space.owners)) / overview.count
        table = table.as_new()
        rows = Rows.join(
            table.reduce("residuals", _place, operator.add, placing, share, task_rows=_TASK_ROWS)
        )
        rows = rows.take(np.argsort(native.hashes(rows.positions, 0)))
    assert rows.groups is not None
    keys, (units, distinct) = rows.groups, pd.factorize(rows.groups)
    if overview.sample.rows.groups is None and len(distinct) < len(keys):
        # Copies would pass for neighbours that agree without noise.
        rows, keys = merged(rows, units), distinct
    return Rows(np.asfortranarray(rows.x), rows.y, rows.weights / rows.weights.mean()), keys


def _place(blocks: Iterable[Rows], placing: Placing, share: float) -> list[Rows]:
    return [placing(block.take(native.hashes(block.positions, 0) / 2.0**64 < share)) for block in blocks]
