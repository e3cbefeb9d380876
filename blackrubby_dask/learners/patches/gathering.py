"""Brings each cell its rows: their coordinates, and the global model's residuals."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from ... import native
from ...data import Rows, keys_of, merged
from ...native import Array
from ...native import patches as kernels
from ..ridge import Link
from .model import by_cell
from .space import Space

# A cell is fitted by one task, which holds about four times its 24 MB of coordinates.
_CELL_ROWS, _CELL_NUMBERS = 2**19, 6 * 2**20
# The sample could not place the cuts of more cells well, and no budget has centres for their rows.
_MOST_CELLS = 256


class Cuts(NamedTuple):
    tree: Array
    shares: Array
    """For each cell, the share of its rows that it takes."""
    rows: float
    """About how many that makes in all."""


def most_cell_rows(dimension: int) -> int:
    return min(_CELL_ROWS, _CELL_NUMBERS // dimension)


def cut_cells(points: Array, scales: Array, count: int, most_rows: float) -> Cuts:
    """`points` are a sample of `count` rows."""
    cell_rows = most_cell_rows(points.shape[1])
    share = min(1, most_rows / count, _MOST_CELLS * cell_rows / count)
    size = max(int(len(points) * cell_rows / (share * count)), 1)
    nodes, _, ends = kernels.partition(points, np.arange(len(points)), scales, size, np.random.default_rng(0))
    sampled = np.diff(ends, prepend=0)
    # Rows at one point cannot be cut apart, and are thinned.
    shares = share * np.minimum(size / sampled, 1)
    return Cuts(nodes, shares, float(shares @ sampled) * count / len(points))


def steps_to(y: Array, levels: Array, link: Link | None) -> Array:
    return link.steps(y, levels) if link else y - levels


class Placing(NamedTuple):
    predict: Callable[[Array], Array]
    link: Link | None
    space: Space
    unit: float
    max_weight: float
    steady: Array
    """The columns that a row has alike in training and at `predict`."""

    def __call__(self, block: Rows) -> Rows:
        """Coordinates and residuals. The groups are the keys of the rows' units."""
        prediction = self.predict(block.x)
        residuals = steps_to(block.y, prediction, self.link) / self.unit
        shares = block.weights / self.max_weight
        keys = keys_of(
            block if len(self.steady) == block.x.shape[1] else replace(block, x=block.x[:, self.steady])
        )
        singles = residuals.astype(np.float32), shares.astype(np.float32)
        return Rows(self.space(block.x, prediction), *singles, block.positions, keys)


def deal(blocks: Iterable[Rows], placing: Placing, cuts: Cuts) -> dict[int, Rows]:
    def draws(rows: Rows) -> Array:
        return native.hashes(rows.positions, 0) / 2.0**64

    if cuts.shares.max() < 1:
        blocks = (block.take(draws(block) < cuts.shares.max()) for block in blocks)
    rows = Rows.join([placing(block) for block in blocks])
    chances = draws(rows)
    return {
        index: rows.take(places[chances[places] <= cuts.shares[index]])
        for index, places in by_cell(cuts.tree, rows.x).items()
    }


def assemble(parts: Sequence[Rows], has_groups: bool) -> Rows:
    """A cell's rows, in a random order that no chunking changes, and with a mean weight of 1."""
    flat = Rows.join([replace(part, x=part.x[:, :0]) for part in parts])
    order = np.argsort(native.hashes(flat.positions, 0))
    # A column at a time, which holds no second copy of the coordinates.
    x, flat = np.empty((len(flat), parts[0].x.shape[1]), np.float32, order="F"), flat.take(order)
    for k, column in enumerate(x.T):
        np.take(np.concatenate([part.x[:, k] for part in parts]), order, out=column)
    rows = Rows(x, flat.y.astype(np.float64), flat.weights.astype(np.float64) + 1e-30, groups=flat.groups)
    units, keys = pd.factorize(rows.groups)
    if not has_groups and len(keys) < len(rows):
        # Copies would pass for neighbours that agree without noise.
        rows = replace(merged(rows, units), groups=keys)
    return replace(rows, x=np.asfortranarray(rows.x), weights=rows.weights / rows.weights.mean())
