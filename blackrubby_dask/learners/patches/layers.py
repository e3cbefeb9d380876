"""One layer: a ridge in each leaf of a tree, on kernels around the means of small clusters."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from ... import native
from ...data import Rows
from ...execution import raise_if_cancelled, run_each
from ...native import Array, lapack
from .model import Layer
from .tree import grow

_LEAF_ROWS, _LEAVES_PER_TASK = 384, 16
# A layer leaves a little to the next, whose patches end elsewhere.
_STEP = 0.8
# Far above the rounding of single-precision kernels, and far below any noise.
_JITTER = 1e-4


class Recipe(NamedTuple):
    metric: Array
    scales: Array
    noise: float
    rows_per_centre: float


def fit_layer(rows: Rows, recipe: Recipe, rng: np.random.Generator) -> tuple[Layer, Array]:
    """Also its values on the rows, which are in random order."""
    nodes, leaves = grow(rows.x, recipe.scales, _LEAF_ROWS, rng)
    seed, starts = int(rng.integers(2**32)), range(0, len(leaves), _LEAVES_PER_TASK)
    calls = [partial(_fit_leaves, leaves[k : k + _LEAVES_PER_TASK], (seed, k)) for k in starts]
    centres, values = zip(
        *(leaf for part in run_each("patches", calls, rows, recipe, local=True) for leaf in part), strict=True
    )
    ends = np.cumsum([len(each) for each in centres])
    nodes[nodes[:, 0] < 0, 2:] = np.column_stack([np.append(0, ends[:-1]), ends])
    layer, fitted = (
        Layer(recipe.metric, nodes, np.ascontiguousarray(np.vstack(centres).T)),
        np.full(len(rows), np.nan),
    )
    fitted[np.concatenate(leaves)] = np.concatenate(values)
    is_left = np.isnan(fitted)
    fitted[is_left] = layer.predict(rows.x[is_left])
    return layer, fitted


def _fit_leaves(
    leaves: Sequence[Array], seed: tuple[int, int], rows: Rows, recipe: Recipe
) -> list[tuple[Array, Array]]:
    raise_if_cancelled()
    rng = np.random.default_rng(seed)
    return [_fit_leaf(rows.take(leaf), recipe, rng) for leaf in leaves]


def _fit_leaf(rows: Rows, recipe: Recipe, rng: np.random.Generator) -> tuple[Array, Array]:
    """Centres with their weights, and the fitted values."""
    centres = _centres(rows.x, recipe, rng)
    features, roots = native.matern(recipe.metric, rows.x, centres), np.sqrt(rows.weights)
    prior = native.matern(recipe.metric, centres, centres)
    if len(centres) and lapack.cholesky(factor := (prior + _JITTER * np.eye(len(prior))).T):
        # What the centres cannot express at a row counts as more noise there.
        half = lapack.solve_factor(factor, features.T, transposed=True)
        missed = np.maximum(recipe.metric[:, -1].sum() - np.einsum("ij,ij->j", half, half), 0)
        roots = (1 / rows.weights + missed / recipe.noise) ** -0.5
    weighted = features * roots[:, None]
    system = weighted.T @ weighted + recipe.noise * prior
    system.flat[:: len(system) + 1] += _JITTER
    weights = np.zeros(len(centres))
    if len(centres) and lapack.cholesky(factor := system.T):
        half = lapack.solve_factor(factor, (rows.y * roots) @ weighted, transposed=True)
        weights = _STEP * lapack.solve_factor(factor, half)
    return np.column_stack([centres, weights.astype(np.float32)]), features @ weights


def _centres(x: Array, recipe: Recipe, rng: np.random.Generator) -> Array:
    """The midpoint of each row and its nearest, or the means of clusters. The model holds no single row."""
    points = (x - x[0]) * recipe.scales.astype(np.float32)
    if recipe.rows_per_centre < 2:
        closeness = points @ points.T.copy() - np.einsum("ij,ij->i", points, points) / 2
        np.fill_diagonal(closeness, -np.inf)
        own, nearest = np.arange(len(x)), closeness.argmax(axis=1)
        own = own[(nearest[nearest] != own) | (own < nearest)]
        return np.asfortranarray((x[own] + x[nearest[own]]) / 2)
    seeds = points[rng.permutation(len(x))[: int(len(x) / recipe.rows_per_centre) + 1]]
    nearest = (points @ seeds.T - np.einsum("ij,ij->i", seeds, seeds) / 2).argmax(axis=1)
    counts = np.bincount(nearest)
    counts = counts[counts > 0]
    sums = np.add.reduceat(x[np.argsort(nearest, kind="stable")], counts.cumsum() - counts, dtype=np.float64)
    return np.asfortranarray((sums / counts[:, None])[counts > 1], np.float32)
