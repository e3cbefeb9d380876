"""The standardised inputs, and the constant."""

from dataclasses import dataclass

import numpy as np

from ....native import Array
from .block import Block, Inputs


@dataclass(frozen=True)
class LinearBlock(Block):
    slopes: Array
    """The prior size of each input's slope."""

    @property
    def scales(self) -> Array:
        return self.slopes

    def columns(self, inputs: Inputs) -> Array:
        return inputs.standardised


class ConstantBlock(Block):
    @property
    def scales(self) -> Array:
        return np.array([np.inf])

    def columns(self, inputs: Inputs) -> Array:
        return np.ones((len(inputs.raw), 1))
