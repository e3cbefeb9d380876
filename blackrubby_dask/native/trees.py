"""The boosted trees' kernels. `blackrubby.h` states what each computes."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import Any, NamedTuple

import numpy as np

from .binding import Array, call, lib, readable, structure
from .limits import TREE_DEPTH


class Trees(NamedTuple):
    columns: Array
    cuts: Array
    values: Array

    @classmethod
    def join(cls, parts: Sequence["Trees"]) -> "Trees":
        return cls(*map(np.vstack, zip(*parts, strict=True)))

    def described(self) -> AbstractContextManager[Any]:
        return structure("br_trees", *map(readable, self, (np.uint32, np.float64, np.float32)))

    def predict(self, x: Array) -> Array:
        out = np.empty(len(x))
        with self.described() as trees:
            call(lib.br_trees_predict, trees, readable(x), out)
        return out


def grow(
    binned: Array, weights: Array, residuals: Array, count: int, rate: float, seed: int
) -> tuple[Trees, Array]:
    """Also the residuals that they leave."""
    shape, left = (count, TREE_DEPTH), residuals.astype(np.float64)
    trees = Trees(np.empty(shape, np.uint32), np.empty(shape), np.empty((count, 2**TREE_DEPTH), np.float32))
    with trees.described() as out:
        call(lib.br_trees_grow, np.asfortranarray(binned, np.uint8), readable(weights), left, rate, seed, out)
    return trees, left
