"""The design's Gram matrix, as a packed triangle."""

import operator
from collections.abc import Iterable
from functools import partial

import numpy as np
from scipy.linalg import lapack

from ....data import Folds, Rows, Table
from ....execution import run_each
from ....native import Array
from ..features import Design

# Sixteen of the core's panels: fewer rows a call would not repay its set-up.
_BATCH_UNIT = 8064
# Tasks must be long enough to dwarf the triangle that each returns, yet small data needs several.
_TASK_ROWS, _FEWEST_TASKS = (5000, 8 * _BATCH_UNIT), 8


def of_rows(rows: Rows, design: Design) -> Array:
    """On two threads."""
    calls = [partial(_accumulate, [rows.take(slice(start, None, 2))], design, 1.0) for start in range(2)]
    return operator.add(*run_each("sample-gram", calls, local=True))


def of_table(table: Table, design: Design, max_weight: float, batch_size: int, folds: Folds | None) -> Array:
    """A triangle for each fold, or one for all the rows."""
    task_rows = int(np.clip(len(table) / _FEWEST_TASKS, *_TASK_ROWS))
    block_rows = -(-batch_size // _BATCH_UNIT) * _BATCH_UNIT
    return table.reduce(
        "gram", by_fold, operator.add, design, max_weight, folds, task_rows=task_rows, block_rows=block_rows
    )


def by_fold(blocks: Iterable[Rows], design: Design, max_weight: float, folds: Folds | None) -> Array:
    if folds is None:
        return _accumulate(blocks, design, max_weight)[None]
    dealt = [(block, folds(block)) for block in blocks]
    parts = ((block.take(places == k) for block, places in dealt) for k in range(len(folds)))
    return np.array([_accumulate(part, design, max_weight) for part in parts])


def _accumulate(blocks: Iterable[Rows], design: Design, max_weight: float) -> Array:
    gram = np.zeros((design.gram_width, design.gram_width))
    for block in blocks:
        design.accumulate(gram, block, max_weight)
    return lapack.dtrttp(gram.T, uplo="U")[0]


def unpack(triangle: Array, design: Design) -> Array:
    """A column-major matrix with the upper triangle filled."""
    return lapack.dtpttr(design.gram_width, triangle, uplo="U")[0]


def mirrored(upper: Array) -> Array:
    return upper + np.triu(upper, 1).T
