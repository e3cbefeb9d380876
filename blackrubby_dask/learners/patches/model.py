"""Fitted patches, as plain data."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ... import native
from ...native import Array
from .space import Space


class Layer(NamedTuple):
    metric: Array
    tree: Array
    """Both as `native.patch_sums` takes them."""
    centres: Array
    """A row for each coordinate, and one of weights. Each centre is the mean of two or more rows."""

    def predict(self, points: Array) -> Array:
        return native.patch_sums(self.metric, self.tree, points, self.centres.T)


@dataclass(frozen=True)
class Patches:
    space: Space
    layers: tuple[Layer, ...]
    unit: float
    """Of the residuals."""

    def predict(self, x: Array, prediction: Array) -> Array:
        """What they add to the global model's `prediction`. Away from the rows it fades to 0."""
        points = self.space(x, prediction)
        return self.unit * sum((layer.predict(points) for layer in self.layers), np.zeros(len(x)))
