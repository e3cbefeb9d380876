"""What a block of the design matrix offers."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from ....native import Array


class Inputs(NamedTuple):
    raw: Array
    standardised: Array


class Block(ABC):
    @property
    @abstractmethod
    def scales(self) -> Array:
        """For each column, the prior size of its weight. The penalty is α over its square."""

    @abstractmethod
    def columns(self, inputs: Inputs) -> Array:
        """Shape (rows, width)."""

    @property
    def width(self) -> int:
        return len(self.scales)

    def predictor(self, weights: Array) -> Callable[[Inputs], Array]:
        """`columns(inputs) @ weights`, by the quickest way."""
        return partial(self._weighted_sum, weights)

    def _weighted_sum(self, weights: Array, inputs: Inputs) -> Array:
        # Unlike BLAS, this gives a row the same bits whatever rows stand beside it.
        return np.einsum("ij,j->i", self.columns(inputs), weights)
