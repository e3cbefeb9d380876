"""Which rows stand or fall together: those of one group or, without groups, those with equal inputs."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from .. import native
from ..native import Array
from .designs import fills_grid
from .rows import Rows

# Fewer distinct inputs are the levels of a design, which new rows will have too; unless each is a mere copy.
_FEWEST_INPUTS, _FEWEST_COPIED = 20, 6
# More inputs must fill a grid, with more rows at each than a lab's triplicates, and not nearly all alike.
_FEWEST_REPLICATES, _NEARLY_ALL = 5, 0.95
FOLDS = 5


def _input_keys(x: Array) -> Array:
    # Adding zero makes one value of the two zeros.
    bits = (x + 0.0).view(np.uint64)
    factors = native.hashes(np.arange(x.shape[1]), 0) | np.uint64(1)
    bits ^= bits >> np.uint64(32)
    return np.einsum("ij,j->i", bits, factors)


def keys_of(rows: Rows) -> Array:
    return _input_keys(rows.x) if rows.groups is None else rows.groups


def units_of(rows: Rows) -> Array | None:
    """Each row's unit, numbered in order of appearance. `None` if the rows are independent."""
    if rows.groups is None and np.diff(np.sort(rows.x[:, 0])).all():
        return None
    _, first, units = np.unique(keys_of(rows), return_index=True, return_inverse=True)
    is_unit = 2 <= len(first) < len(rows) and (rows.groups is not None or not _is_design(rows, first, units))
    return np.argsort(np.argsort(first))[units] if is_unit else None


def _is_design(rows: Rows, first: Array, units: Array) -> bool:
    """Whether new rows will have the same inputs, and noise of their own."""
    copied = np.count_nonzero(rows.y == rows.y[first][units]) - len(first)
    share = copied / (len(rows) - len(first))
    if len(first) < (_FEWEST_COPIED if share == 1 else _FEWEST_INPUTS):
        return True
    if len(rows) < _FEWEST_REPLICATES * len(first) or share > _NEARLY_ALL:
        return False
    # Rare inputs would only blur the grid.
    counts = np.bincount(units)
    order = np.argsort(-counts, kind="stable")
    return fills_grid(
        rows.x[first[order[: counts[order].cumsum().searchsorted(_NEARLY_ALL * len(rows)) + 1]]]
    )


def count_of(units: Array | None, rows: int) -> int:
    return rows if units is None else int(units.max()) + 1


def merged(rows: Rows, units: Array) -> Rows:
    """One row for each set of equal inputs, which least squares cannot tell from the set."""
    first, weights = np.unique(units, return_index=True)[1], np.bincount(units, rows.weights)
    excess = np.bincount(units, rows.weights * (rows.y - rows.y[first][units])) / weights
    return Rows(rows.x[first], rows.y[first] + excess, weights)


@dataclass(frozen=True)
class Folds:
    """Deals a sample's units into folds in turn. A unit that the sample lacks joins one of them."""

    keys: Array

    @classmethod
    def of(cls, sample: Rows) -> Self:
        return cls(np.unique(keys_of(sample)))

    def __len__(self) -> int:
        return min(FOLDS, len(self.keys))

    def __call__(self, rows: Rows) -> Array:
        return self.keys.searchsorted(keys_of(rows)) % len(self)
