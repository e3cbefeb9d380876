"""The patches' kernels. `blackrubby.h` states what each computes."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import Any, NamedTuple

import numpy as np

from .binding import Array, call, ffi, lib, readable, structure

# Cuts that fall on ties make small leaves. A tree has room for so many times the nodes of an even one.
_ROOM = 4


class Tree(NamedTuple):
    nodes: Array
    order: Array
    """The rows, leaf after leaf."""
    ends: Array
    """Where each leaf's rows end."""


class Residuals(NamedTuple):
    metric: Array
    noise: float
    points: Array
    y: Array
    weights: Array

    def described(self) -> AbstractContextManager[Any]:
        columns = readable(self.points, np.float32), readable(self.y), readable(self.weights)
        return structure("br_residuals", readable(self.metric), self.noise, *columns)


class Centres(NamedTuple):
    """Those of a run of patches."""

    ends: Array
    boxes: Array
    levels: Array
    """A row of bytes for each coordinate."""
    weights: Array

    @classmethod
    def join(cls, parts: Sequence["Centres"]) -> "Centres":
        ends, boxes, levels, weights = zip(*parts, strict=True)
        counts = np.concatenate([np.diff(each, prepend=0) for each in ends])
        return cls(counts.cumsum().astype(np.uint32), np.vstack(boxes), np.hstack(levels), np.hstack(weights))

    def described(self) -> AbstractContextManager[Any]:
        kinds = np.uint32, np.float32, np.uint8, np.float32
        return structure("br_layer", *map(readable, self._replace(levels=self.levels.T), kinds))


def partition(points: Array, rows: Array, scales: Array, size: int, rng: np.random.Generator) -> Tree:
    order, nodes = rows.astype(np.uint32), np.empty((_ROOM * 2 * (len(rows) // size + 1), 4))
    count, seed = ffi.new("size_t *"), int(rng.integers(2**63))
    call(lib.br_partition, readable(points, np.float32), readable(scales), size, seed, order, nodes, count)
    nodes = nodes[: count[0]].copy()
    return Tree(nodes, order, nodes[nodes[:, 0] < 0, 3].astype(np.intp))


def leaves(nodes: Array, points: Array) -> Array:
    out = np.empty(len(points), np.uint32)
    call(lib.br_leaves, readable(nodes), readable(points, np.float32), out)
    return out


def slopes(residuals: Residuals, batches: Array) -> Array:
    out = np.zeros((len(residuals.metric), residuals.points.shape[1] + 2))
    with residuals.described() as described:
        call(lib.br_patch_slopes, described, readable(batches, np.uint32), out)
    return out


def fit(residuals: Residuals, share: float, order: Array, ends: Array) -> tuple[Centres, Array]:
    """Also the patches' values on the rows that `order` lists."""
    most, dimension = int(share * len(order)), residuals.points.shape[1]
    room = Centres(
        ends.astype(np.uint32),
        np.empty((len(ends), 2 * dimension), np.float32),
        np.empty((dimension, most), np.uint8),
        np.empty(most, np.float32),
    )
    values = np.empty(len(residuals.y))
    with residuals.described() as described, room.described() as layer:
        call(lib.br_patch_fit, described, share, readable(order, np.uint32), layer, values)
    return room._replace(
        levels=room.levels[:, : room.ends[-1]], weights=room.weights[: room.ends[-1]]
    ), values[order]


def sums(metric: Array, centres: Centres, patches: Array, points: Array) -> Array:
    out, inputs = np.empty(len(points)), (readable(patches, np.uint32), readable(points, np.float32))
    with centres.described() as layer:
        call(lib.br_patch_sums, readable(metric), layer, *inputs, out)
    return out
