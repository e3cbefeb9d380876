"""One layer: a patch in each leaf of a tree."""

from functools import partial
from typing import NamedTuple

import numpy as np

from ...data import Rows
from ...execution import run_each
from ...native import Array
from ...native import patches as kernels
from .model import Layer

# Where centres are scarce, leaves grow until they have about so many.
_FEWEST_CENTRES = 150
# About 30 ms of work.
_TASK_ROWS = 2**15
# A layer leaves a little to the next, whose patches end elsewhere.
_STEP = 0.8


class Recipe(NamedTuple):
    metric: Array
    scales: Array
    noise: float
    leaf_rows: int
    share: float
    """Of the rows, that may get a centre."""


def bytes_per_centre(dimension: int) -> float:
    """In base64: its coordinates and weight, and its part of a patch's box, end and two nodes."""
    return 4 / 3 * (dimension + 4 + (8 * dimension + 68) / (_FEWEST_CENTRES / 2))


def fit_layer(rows: Rows, recipe: Recipe, rng: np.random.Generator) -> tuple[Layer, Array]:
    """Also its values on the rows, which are in random order. Those of weight 0 shape nothing."""
    size = max(recipe.leaf_rows, int(_FEWEST_CENTRES / recipe.share))
    nodes, order, ends = kernels.partition(rows.x, np.arange(len(rows)), recipe.scales, size, rng)
    runs = np.array_split(ends, min(len(rows) // _TASK_ROWS + 2, len(ends)))
    calls = [
        partial(kernels.fit, share=recipe.share, order=order[start : run[-1]], ends=run - start)
        for start, run in zip([0, *(run[-1] for run in runs)], runs, strict=False)
    ]
    residuals = kernels.Residuals(recipe.metric, recipe.noise, rows.x, _STEP * rows.y, rows.weights)
    parts, values = zip(*run_each("patches", calls, residuals, local=True), strict=True)
    fitted = np.empty(len(rows))
    fitted[order] = np.concatenate(values)
    return Layer(recipe.metric, nodes, kernels.Centres.join(parts)), fitted
