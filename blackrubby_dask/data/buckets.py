"""A seeded division of the rows, for resamples and validation."""

from dataclasses import dataclass

import numpy as np

from .. import native
from ..native import Array
from .rows import Rows


@dataclass(frozen=True)
class Buckets:
    """The rows of a group share a bucket."""

    seed: int
    count: int
    rows: int
    """The table's length. If there are buckets enough, each row has its own."""

    def of(self, block: Rows) -> Array:
        if block.groups is None and self.rows <= self.count:
            return np.random.default_rng(self.seed).permutation(self.count)[block.positions]
        hashed = native.hashes(block.positions if block.groups is None else block.groups, ~self.seed)
        return ((hashed >> np.uint64(32)) * np.uint64(self.count) >> np.uint64(32)).view(np.intp)
