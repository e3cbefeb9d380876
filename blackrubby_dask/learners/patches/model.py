"""Fitted patches, as plain data."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ...native import Array
from ...native import patches as kernels
from .space import Space


class Layer(NamedTuple):
    metric: Array
    tree: Array
    centres: kernels.Centres

    def predict(self, points: Array) -> Array:
        return kernels.sums(self.metric, self.centres, kernels.leaves(self.tree, points), points)


class Cell(NamedTuple):
    """A region with its own length scales."""

    columns: Array
    """The coordinates that matter in it."""
    layers: tuple[Layer, ...]

    @classmethod
    def bare(cls) -> "Cell":
        return cls(np.zeros(0, np.intp), ())

    def predict(self, points: Array) -> Array:
        points = points[:, self.columns]
        return sum((layer.predict(points) for layer in self.layers), np.zeros(len(points)))


@dataclass(frozen=True)
class Patches:
    space: Space
    tree: Array
    """Its leaves are the cells."""
    cells: tuple[Cell, ...]
    unit: float
    """Of the residuals."""

    def predict(self, x: Array, prediction: Array) -> Array:
        """What they add to the global model's `prediction`. Away from the rows it fades to 0."""
        points, values = self.space(x, prediction), np.empty(len(x))
        for index, rows in by_cell(self.tree, points).items():
            values[rows] = self.cells[index].predict(points[rows])
        return self.unit * values

    @property
    def centres(self) -> int:
        return sum(len(layer.centres.weights) for cell in self.cells for layer in cell.layers)


def by_cell(tree: Array, points: Array) -> dict[int, Array]:
    """The rows in each cell that has any."""
    cells = kernels.leaves(tree, points)
    counts = np.bincount(cells)
    # Short integers are sorted by counting.
    parts = np.split(np.argsort(cells.astype(np.uint16), kind="stable"), counts.cumsum()[:-1])
    return {index: parts[index] for index in np.flatnonzero(counts).tolist()}
