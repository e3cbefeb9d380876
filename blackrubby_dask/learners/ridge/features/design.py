"""The order of the blocks, and so the only place that knows a column's index."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from .... import native
from ....data import Rows
from ....native import Array
from .block import Block, Inputs
from .formulas import FormulaBlock
from .fourier import FourierBlock
from .linear import ConstantBlock, LinearBlock
from .scaler import Scaler

_CONSTANT = ConstantBlock()
# A forecast rests on so many dates, within this share of the range from its end.
_RECENT_DATES, _RECENT_SHARE = 6, 0.1


class Kernel(NamedTuple):
    """The blocks that are learned together."""

    fourier: FourierBlock
    linear: LinearBlock


@dataclass(frozen=True)
class Design:
    """The columns [base | constant | formulas]. A Gram matrix has the target as one more.

    The base is always in the model. What follows it are the extras, among which leave-one-out chooses.
    """

    inputs: Scaler
    target: Scaler
    fourier: FourierBlock
    linear: LinearBlock
    formulas: FormulaBlock
    ranges: Array | None = None
    """Of the standardised inputs. The base is level beyond them."""
    trends: Array | None = None
    """The slopes that go on from there."""
    times: tuple[int, ...] = ()
    """The inputs that are dates."""

    @property
    def base(self) -> tuple[Block, ...]:
        return self.fourier, self.linear

    @property
    def blocks(self) -> tuple[Block, ...]:
        return *self.base, _CONSTANT, self.formulas

    @property
    def base_scales(self) -> Array:
        return np.concatenate([block.scales for block in self.base])

    @property
    def base_span(self) -> slice:
        return slice(0, self.span(_CONSTANT).start)

    @property
    def extras_span(self) -> slice:
        return slice(self.span(_CONSTANT).start, None)

    @property
    def gram_width(self) -> int:
        return sum(block.width for block in self.blocks) + 1

    @property
    def penalties(self) -> Array:
        """For each column, at an α of 1."""
        return np.concatenate([block.scales for block in self.blocks]) ** -2

    def span(self, block: Block) -> slice:
        start = 0
        for other in self.blocks:
            if other is block:
                return slice(start, start + block.width)
            start += other.width
        raise LookupError("The block is not a part of this design.")

    @property
    def dense_span(self) -> slice:
        """The columns that `dense` holds, without the target."""
        return slice(self.fourier.width, self.gram_width - 1)

    def with_kernel(self, kernel: Kernel) -> "Design":
        return replace(self, fourier=kernel.fourier, linear=kernel.linear)

    def with_rounding(self, rounded: bool) -> "Design":
        return replace(self, fourier=replace(self.fourier, rounded=rounded))

    def keeping(self, formulas: Sequence[int]) -> tuple["Design", list[int]]:
        """The design with only these formulas, and where its columns stand in this one."""
        first = self.span(self.formulas).start
        columns = [*range(first), *(first + k for k in formulas)]
        return replace(self, formulas=self.formulas.take(formulas)), columns

    def read(self, x: Array) -> Inputs:
        z = self.inputs(x)
        if self.ranges is not None:
            np.minimum(np.maximum(z, self.ranges[0], out=z), self.ranges[1], out=z)
        return Inputs(x, z)

    def averaged(self, function: Callable[[Inputs], Array], x: Array) -> Array:
        """Its values.

        Past the last date, the last day's oddity fades into the mean of ever more recent ones.
        """
        inputs, times = self.read(x), list(self.times)
        values = function(inputs)
        if self.ranges is None or not times:
            return values
        reach = _RECENT_SHARE * np.ptp(self.ranges[:, times], axis=0)
        excess = np.clip((self.inputs(x) - inputs.standardised)[:, times], -reach, reach)
        if (is_far := excess.any(axis=1)).any():
            far, total = Inputs(x[is_far], inputs.standardised[is_far]), values[is_far]
            for _ in range(_RECENT_DATES - 1):
                far.standardised[:, times] -= excess[is_far] / _RECENT_DATES
                total += function(far)
            values[is_far] = total / _RECENT_DATES
        return values

    def beyond(self, inputs: Inputs) -> Array | float:
        """What the trends add outside the ranges."""
        if self.trends is None:
            return 0.0
        return np.einsum("ij,j->i", self.inputs(inputs.raw) - inputs.standardised, self.trends)

    def dense(self, inputs: Inputs, y: Array | None = None) -> Array:
        """Every block but the Fourier features, which are too many to hold; then the target, if given."""
        target = [] if y is None else [self.target(y[:, None])]
        return np.hstack([*(block.columns(inputs) for block in self.blocks[1:]), *target])

    def matrix(self, rows: Rows) -> Array:
        """The weighted rows with their target, exactly as a Gram matrix sees them."""
        inputs = self.read(rows.x)
        # Rounding needs weights of at most 1, which a row that stands for several may pass.
        shares = np.minimum(rows.weights, 1)
        dense = self.dense(inputs, rows.y) * np.sqrt(shares)[:, None]
        matrix = np.hstack([self.fourier.columns(inputs, shares), dense])
        return matrix * np.sqrt(rows.weights / shares)[:, None] if rows.weights.max() > 1 else matrix

    def accumulate(self, gram: Array, rows: Rows, max_weight: float) -> None:
        """Adds the rows to the lower triangle of `gram`."""
        inputs, fourier = self.read(rows.x), self.fourier
        columns = fourier.frequencies, fourier.warp(inputs), self.dense(inputs, rows.y)
        native.accumulate(gram, *columns, rows.shares(max_weight), rounded=fourier.rounded)
