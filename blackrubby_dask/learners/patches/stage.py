"""Fits layers of patches for as long as held-out rows gain."""

import operator
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from ... import native
from ...data import Rows, Survey, Table, count_of, keys_of, merged, units_of
from ...data.encoder import IDENTITY
from ...native import Array
from . import metric
from .layers import Recipe, fit_layer
from .model import Layer, Patches
from .space import Space

# On fewer, the global kernel has features enough for every row.
_FEWEST_UNITS = 2000
_HELD_OUT_SHARE = 1 / 6
# Held-out rows that are a larger share than this are worth fitting the layers again.
_NOTABLE_SHARE = 0.02
# The rows are held in memory, in single precision: 128 MB.
_MOST_ROWS, _MOST_CELLS = 2**21, 2**25
_MOST_LAYERS, _MOST_OWNERS = 3, 32
# Rows for each centre, while the model's size allows. Fewer would leave most seeds without a neighbour.
_ROWS_PER_CENTRE = 2.5
# A coordinate is dropped if this many of its deviations are less than a length scale.
_FLAT_DEVIATIONS = 30
# In standard errors: the gain that the layers must show together.
_LEAST_EVIDENCE = 2
# A saved number is four bytes, in base64.
_BYTES_PER_NUMBER = 16 / 3


class Patched(NamedTuple):
    patches: Patches
    held: Array
    """Which of the scored rows shaped no patch when they were judged."""
    left_out: Array
    """Their predictions, with those patches."""
    doubt: float
    """The deviation of what those leave that is not noise."""


def patch(
    table: Table,
    overview: Survey,
    predict: Callable[[Array], Array],
    scored: Rows,
    left_out: Array,
    most_bytes: float,
    seed: int,
) -> Patched | None:
    """`left_out` has the global model's predictions for `scored`, each without its own unit."""
    sample = overview.sample.rows
    units = count_of(units_of(sample), len(sample))
    unit = float(np.sqrt(np.average((scored.y - left_out) ** 2, weights=scored.weights)))
    if units < _FEWEST_UNITS or not unit > 1e-9 * np.ptp(sample.y):
        return None
    ranks = units_of(scored)
    held = np.flatnonzero((np.arange(len(scored)) if ranks is None else ranks) < _HELD_OUT_SHARE * units)
    judges, left_out, rng = scored.take(held), left_out[held], np.random.default_rng([seed, 4])
    labels, owners = table.schema.columns_of(IDENTITY), table.schema.owners
    # Beside a label's identity, its effect would tell a row's fold, and so something of its target.
    effects = [k for k, owner in enumerate(owners) if owner in {owners[label] for label in labels}]
    space = Space.of(sample.x, predict(sample.x), labels, effects)
    if len(space.owners) == 0:
        return None
    rows, keys = _placed(table, overview, _Placing(predict, space, unit, overview.max_weight, 1.0))
    is_held = np.isin(keys, keys_of(judges))
    training = rows.take(~is_held)
    process = metric.learn(training, space.owners, rng)
    if process is None:
        return None

    is_kept = process.scales >= max(
        min(1 / _FLAT_DEVIATIONS, process.scales.max()), np.sort(process.scales)[-_MOST_OWNERS:][0]
    )
    columns, space = is_kept[space.owners], space.keeping(is_kept)
    process = process._replace(inverse_lengths=process.inverse_lengths[:, is_kept])
    rows, training = (replace(each, x=np.asfortranarray(each.x[:, columns])) for each in (rows, training))
    needed = _MOST_LAYERS * len(rows) * (columns.sum() + 1) * _BYTES_PER_NUMBER
    recipe = Recipe(
        process.metric(space.owners),
        process.scales[space.owners],
        process.noise_variance,
        max(_ROWS_PER_CENTRE, needed / most_bytes),
    )
    points, weights = space(judges.x, predict(judges.x)), judges.weights / judges.weights.mean()
    before = misses = (judges.y - left_out) / unit
    layers: list[Layer] = []
    while len(layers) < _MOST_LAYERS:
        layer, fitted = fit_layer(training, recipe, rng)
        after = misses - layer.predict(recipe.metric, points)
        if not weights @ after**2 < weights @ misses**2:
            break
        layers.append(layer)
        training, misses = replace(training, y=training.y - fitted), after
    gains = weights * (before**2 - misses**2)
    if not gains.mean() > _LEAST_EVIDENCE * gains.std() / len(gains) ** 0.5:
        return None
    for k in range(len(layers) if is_held.mean() > _NOTABLE_SHARE else 0):
        layers[k], fitted = fit_layer(rows, recipe, rng)
        rows = replace(rows, y=rows.y - fitted)
    doubt = unit * max(np.mean(weights * misses**2) - recipe.noise, 0) ** 0.5
    return Patched(Patches(space, recipe.metric, tuple(layers), unit), held, judges.y - unit * misses, doubt)


class _Placing(NamedTuple):
    predict: Callable[[Array], Array]
    space: Space
    unit: float
    max_weight: float
    share: float

    def __call__(self, block: Rows) -> Rows:
        """Coordinates and residuals. The groups are the keys of the rows' units."""
        prediction = self.predict(block.x)
        residuals, shares = (block.y - prediction) / self.unit, block.weights / self.max_weight
        return Rows(self.space(block.x, prediction), residuals, shares, block.positions, keys_of(block))


def _placed(table: Table, overview: Survey, placing: _Placing) -> tuple[Rows, Array]:
    """As many rows as may be held, in a random order that no chunking changes; and their keys."""
    if overview.is_whole:
        rows = placing(overview.sample.rows)
    else:
        share = min(_MOST_ROWS, _MOST_CELLS / len(placing.space.owners)) / overview.count
        parts = table.reduce(
            "residuals", _place, operator.add, placing._replace(share=share), task_rows=2**16
        )
        rows = Rows.join(parts)
        rows = rows.take(np.argsort(native.hashes(rows.positions, 0)))
    assert rows.groups is not None
    keys, (units, distinct) = rows.groups, pd.factorize(rows.groups)
    if overview.sample.rows.groups is None and len(distinct) < len(keys):
        # Copies would pass for neighbours that agree without noise.
        rows, keys = merged(rows, units), distinct
    return Rows(np.asfortranarray(rows.x), rows.y, rows.weights / rows.weights.mean()), keys


def _place(blocks: Iterable[Rows], placing: _Placing) -> list[Rows]:
    return [
        placing(block.take(native.hashes(block.positions, 0) / 2.0**64 < placing.share)) for block in blocks
    ]
