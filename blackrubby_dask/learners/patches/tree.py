"""A k-d tree with jittered cuts, so that each layer's patches end in other places."""

from typing import NamedTuple

import numpy as np

from ...native import Array

# A cut is placed on so many of a cell's rows.
_JUDGED_ROWS = 128
# Cells are split until they have at most this many times the wanted rows.
_LARGEST = 1.4
# When only some leaves are wanted, a cell this large keeps both halves only near the root.
_PRUNED_ROWS, _FULL_DEPTH = 16_384, 2


class Tree(NamedTuple):
    nodes: Array
    """A column, a cut and two children; for a leaf, -1 and nothing yet."""
    leaves: list[Array]
    """The rows of each, in the order of the nodes."""


def grow(points: Array, scales: Array, size: int, rng: np.random.Generator, is_pruned: bool = False) -> Tree:
    """`points` are in random order. Cuts go across the column that is widest, times its scale."""
    nodes: list[list[float]] = []
    leaves, waiting = [], [(np.arange(len(points), dtype=np.int32), 0, [0.0] * 4, 2)]
    while waiting:
        rows, depth, parent, side = waiting.pop()
        parent[side] = len(nodes)
        nodes.append(node := [-1.0, 0, 0, 0])
        if len(rows) <= _LARGEST * size:
            leaves.append(rows)
            continue
        judged, draws = points[rows[:_JUDGED_ROWS]], rng.random(len(scales) + 1)
        column = int((judged.std(axis=0) * scales * (0.7 + 0.3 * draws[1:])).argmax())
        ordered, values = np.sort(judged[:, column]), points[:, column][rows]
        cut = ordered[int((0.35 + 0.3 * draws[0]) * len(ordered))]
        if ordered[0] == ordered[-1]:
            # Rows with equal coordinates: a few of them tell what all would.
            leaves.append(rows[:size])
            continue
        cut = cut if cut < ordered[-1] else ordered[ordered < cut][-1]
        # Halfway, since a cut at a row's own value would keep that value in the model.
        node[:2] = column, (float(cut) + float(ordered[ordered > cut][0])) / 2
        is_below = values <= np.float64(node[1])
        halves = [(rows[~is_below], depth + 1, node, 3), (rows[is_below], depth + 1, node, 2)]
        is_dropping = is_pruned and len(rows) > _PRUNED_ROWS and depth >= _FULL_DEPTH
        waiting += [halves[rng.integers(2)]] if is_dropping else halves
    return Tree(np.array(nodes), leaves)
