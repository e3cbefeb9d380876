"""Which rows each resample holds."""

from dataclasses import dataclass

import numpy as np

from ..data import Buckets, Table
from ..native import Array


@dataclass(frozen=True)
class Draws:
    """A resample is a number of draws for each bucket of rows, which follows from the seed alone."""

    count: int
    seed: int

    def buckets(self, table: Table, count: int) -> Buckets:
        return Buckets(self.seed, count, table.extent)

    def counts(self, index: int, occupied: Array) -> Array:
        choices = np.flatnonzero(occupied)
        drawn = choices[np.random.default_rng([self.seed, index]).integers(len(choices), size=len(choices))]
        return np.bincount(drawn, minlength=len(occupied))


def count_units(occupied: Array) -> int:
    """How many buckets hold rows. Each is one row or group, where those are few."""
    units = int(occupied.sum())
    if units < 2:
        raise ValueError(
            "A bootstrap needs at least two rows, and with groups at least two groups: one shows no spread."
        )
    return units
