"""The design's Gram matrix, as a packed triangle."""

import operator
from collections.abc import Iterable

import numpy as np
from scipy.linalg import lapack

from .. import native
from ..data import Block, Rows, Table
from ..native import Array
from .design import Design

# Sixteen of the core's panels: fewer rows a call would not repay its set-up.
_BATCH_UNIT = 8064


def of_rows(rows: Rows, design: Design) -> Array:
    return _accumulate([Block(rows.x, rows.y, rows.weights, np.zeros(0))], design, 1.0)


def of_table(table: Table, design: Design, max_weight: float, batch_size: int) -> Array:
    # Tasks must be long enough to dwarf the triangle that each returns, yet small data needs several.
    task_rows = int(np.clip(len(table) / 8, 5000, 8 * _BATCH_UNIT))
    block_rows = -(-batch_size // _BATCH_UNIT) * _BATCH_UNIT
    return table.reduce(
        "gram", _accumulate, operator.add, design, max_weight, task_rows=task_rows, block_rows=block_rows
    )


def _accumulate(blocks: Iterable[Block], design: Design, max_weight: float) -> Array:
    gram = np.zeros((design.width, design.width))
    for block in blocks:
        weights = None if block.weights is None else block.weights / max_weight
        warped, dense = design.prepare(block.x, block.y)
        native.accumulate(gram, design.kernel.frequencies, warped, dense, weights, rounded=design.rounded)
    return lapack.dtrttp(gram.T, uplo="U")[0]


def unpack(triangle: Array, width: int) -> Array:
    """A column-major matrix with the upper triangle filled."""
    return lapack.dtpttr(width, triangle, uplo="U")[0]
