"""Clean float64 rows in memory: a block of a pass, a sample or a batch."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..native import Array


@dataclass(frozen=True)
class Rows:
    x: Array
    y: Array
    weights: Array
    """All positive."""
    positions: Any = None
    """In a pass, each row's place in the input, whatever the chunking."""
    groups: Array | None = None
    is_weighted: bool = True
    """False promises that every weight is 1, which spares the kernels some work."""
    omitted: int = 0
    """In a pass, how many rows this block lost for non-finite values."""
    order: Array | None = None
    """In a pass, where a split by time puts each row."""

    @classmethod
    def join(cls, parts: Sequence["Rows"]) -> "Rows":
        arrays: Any = zip(*(part._per_row() for part in parts), strict=True)
        joined: Any = [None if each[0] is None else np.concatenate(each) for each in arrays]
        return replace(cls(*joined), is_weighted=parts[0].is_weighted)

    def _per_row(self) -> tuple[Array | None, ...]:
        return self.x, self.y, self.weights, self.positions, self.groups

    def __len__(self) -> int:
        return len(self.y)

    def take(self, index: Array | slice) -> "Rows":
        positions, groups = (None if part is None else part[index] for part in (self.positions, self.groups))
        order = None if self.order is None else self.order[index]
        return Rows(
            self.x[index], self.y[index], self.weights[index], positions, groups, self.is_weighted, 0, order
        )

    def weighted(self, weights: Array) -> "Rows":
        return replace(self, weights=weights, is_weighted=True)

    def shares(self, max_weight: float) -> Array | None:
        """The weights as the native kernels take them: at most 1, or `None` if they are equal."""
        return self.weights / max_weight if self.is_weighted else None

    @property
    def arrays(self) -> tuple[Array, Array, Array]:
        return self.x, self.y, self.weights
