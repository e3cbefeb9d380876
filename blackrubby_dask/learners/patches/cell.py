"""Fits one cell's layers, for as long as held-out rows gain."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import cycle, islice
from typing import NamedTuple

import numpy as np
import pandas as pd

from ... import native
from ...data import Rows
from ...native import Array
from . import metric
from .layers import Recipe, bytes_per_centre, fit_layer
from .model import Cell, Layer

# On fewer, the global kernel has features enough for every row.
FEWEST_ROWS = 1000
# Beside the sample's rows, which a cell may have few of, this share of its own is held out.
_OWN_JUDGES = 0.01
# Held-out rows that are a larger share than this are worth fitting the layers again.
_NOTABLE_SHARE = 0.03
# A last layer gains about a percent, which on more rows is not worth its time.
_MOST_LAYERS, _FEW_ROWS = 4, 100_000
# In standard errors: the gain that the layers must show together.
_LEAST_EVIDENCE = 1


class Orders(NamedTuple):
    """What every cell is told."""

    owners: Array
    learn: Callable[..., list[metric.Process]]
    """`metric.learn` or `metric.adapt`, with where to start."""
    held_keys: Array
    leaf_rows: int
    bytes_per_row: float
    seed: int


class Fitted(NamedTuple):
    cell: Cell
    misses: Array
    """What the layers left of the judges' residuals, before they were fitted to those too."""
    noise: float


def fit_cell(index: int, rows: Rows, judges: Rows, orders: Orders) -> Fitted:
    """Both have coordinates and residuals, and their groups are the keys of their units."""
    assert rows.groups is not None
    bare, rng = Fitted(Cell.bare(), judges.y, 1.0), np.random.default_rng([orders.seed, 4, index])
    is_sampled = pd.Series(rows.groups).isin(orders.held_keys).to_numpy()
    is_own = ~is_sampled & (native.hashes(rows.groups, 2) < _OWN_JUDGES * 2**64) & (len(rows) > _FEW_ROWS)
    is_held = is_sampled | is_own
    if np.count_nonzero(~is_held) < FEWEST_ROWS or len(judges) + is_own.sum() < 2:
        return bare
    training = rows.weighted(rows.weights * ~is_held)
    processes = orders.learn(training, orders.owners, seed=[orders.seed, 5, index])
    if not processes:
        return bare
    columns = np.flatnonzero(metric.worthwhile(processes)[orders.owners])
    recipes = _recipes(processes, orders.owners[columns], len(rows), orders)
    panel = Rows.join([judges, rows.take(is_own)])
    if len(columns) < rows.x.shape[1]:
        training = replace(training, x=np.asfortranarray(rows.x[:, columns]))
    kept, misses = _helpful(recipes, training, replace(panel, x=panel.x[:, columns]), rng)
    if not _is_evident(panel, misses):
        return bare
    layers = [layer for _, layer in kept]
    if is_held.mean() > _NOTABLE_SHARE:
        training = training.weighted(rows.weights)
        for k, (recipe, _) in enumerate(kept):
            layers[k], fitted = fit_layer(training, recipe, rng)
            training = replace(training, y=training.y - fitted)
    return Fitted(Cell(columns, tuple(layers)), misses[: len(judges)], kept[0][0].noise)


def _helpful(
    recipes: Sequence[Recipe], rows: Rows, judges: Rows, rng: np.random.Generator
) -> tuple[list[tuple[Recipe, Layer]], Array]:
    """The layers that lower the judges' error, and what they leave. A metric that fails is dropped."""
    kept, misses, failed = [], judges.y, set()
    for recipe in recipes:
        if recipe.noise in failed:
            continue
        layer, fitted = fit_layer(rows, recipe, rng)
        after = misses - layer.predict(judges.x)
        if judges.weights @ after**2 < judges.weights @ misses**2:
            kept.append((recipe, layer))
            rows, misses = replace(rows, y=rows.y - fitted), after
        else:
            failed.add(recipe.noise)
    return kept, misses


def _is_evident(judges: Rows, misses: Array) -> bool:
    gains = np.bincount(pd.factorize(judges.groups)[0], judges.weights * (judges.y**2 - misses**2))
    return len(gains) > 1 and bool(gains.mean() > _LEAST_EVIDENCE * gains.std(ddof=1) / len(gains) ** 0.5)


def _recipes(processes: list[metric.Process], owners: Array, rows: int, orders: Orders) -> list[Recipe]:
    """One for each layer. The processes take turns."""
    count = _MOST_LAYERS - (rows > _FEW_ROWS)
    share = min(orders.bytes_per_row / count / bytes_per_centre(len(owners)), 1)
    return [
        Recipe(each.metric(owners), each.scales[owners], each.noise_variance, orders.leaf_rows, share)
        for each in islice(cycle(processes), count)
    ]
