"""Fits layers of patches for as long as held-out rows gain."""

from dataclasses import replace
from functools import partial
from itertools import cycle, islice
from typing import NamedTuple

import numpy as np

from ...data import Rows, Survey, Table, count_of, units_of
from ...data.encoder import EFFECT, IDENTITY
from ...execution import run_each
from ...native import Array
from ..ridge import RidgeModel
from . import metric
from .gathering import Placing, gather
from .layers import Recipe, fit_layer
from .model import Patches
from .space import Space

# On fewer, the global kernel has features enough for every row.
_FEWEST_UNITS = 2000
_HELD_OUT_SHARE = 1 / 6
# Held-out rows that are a larger share than this are worth fitting the layers again.
_NOTABLE_SHARE = 0.02
_MOST_LAYERS, _MOST_OWNERS = 4, 32
# While the model's size allows, each of up to so many rows gets a centre. More are quicker in clusters.
_PAIRED_ROWS = 150_000
_ROWS_PER_CENTRE = 2.5
# A coordinate is dropped if this many of its deviations are less than a length scale.
_FLAT_DEVIATIONS = 30
# In standard errors: the gain that the layers must show together.
_LEAST_EVIDENCE = 1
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
    model: RidgeModel,
    scored: Rows,
    left_out: Array,
    most_bytes: float,
    seed: int,
) -> Patched | None:
    """`left_out` has the global model's predictions for `scored`, each without its own unit."""
    sample, predict = overview.sample.rows, model.predict
    units = count_of(units_of(sample), len(sample))
    unit = float(np.sqrt(np.average((scored.y - left_out) ** 2, weights=scored.weights)))
    if units < _FEWEST_UNITS or not unit > 1e-9 * np.ptp(sample.y):
        return None
    ranks = units_of(scored)
    held = np.flatnonzero((np.arange(len(scored)) if ranks is None else ranks) < _HELD_OUT_SHARE * units)
    judges, left_out, rng = scored.take(held), left_out[held], np.random.default_rng([seed, 4])
    space = Space.of(sample.x, predict(sample.x), table.schema.columns_of(IDENTITY))
    if len(space.owners) == 0:
        return None
    steady = np.setdiff1d(np.arange(sample.x.shape[1]), table.schema.columns_of(EFFECT))
    placing = Placing(predict, space, unit, overview.max_weight, steady)
    rows, keys = gather(table, overview, placing)
    is_held = np.isin(keys, placing.keys(judges))
    if len(rows) - is_held.sum() < _FEWEST_UNITS / 2:
        return None
    starts = [
        partial(metric.learn, owners=space.owners, hints=hints, seed=[seed, 5, k])
        for k, hints in enumerate(_hints(model, space))
    ]
    processes = list(filter(None, run_each("metric", starts, rows.take(~is_held), local=True)))
    if not processes:
        return None
    is_kept = _telling(processes)
    rows, space = replace(rows, x=np.asfortranarray(rows.x[:, is_kept[space.owners]])), space.keeping(is_kept)
    recipes = _recipes(
        [each._replace(inverse_lengths=each.inverse_lengths[:, is_kept]) for each in processes],
        space,
        len(rows),
        most_bytes,
    )

    points, weights = space(judges.x, predict(judges.x)), judges.weights / judges.weights.mean()
    before = misses = (judges.y - left_out) / unit
    training, kept = rows.take(~is_held), []
    for recipe in recipes:
        layer, fitted = fit_layer(training, recipe, rng)
        after = misses - layer.predict(points)
        if weights @ after**2 < weights @ misses**2:
            kept.append((recipe, layer))
            training, misses = replace(training, y=training.y - fitted), after
    gains = weights * (before**2 - misses**2)
    if not gains.mean() > _LEAST_EVIDENCE * gains.std() / len(gains) ** 0.5:
        return None
    layers = [layer for _, layer in kept]
    for k, (recipe, _) in enumerate(kept if is_held.mean() > _NOTABLE_SHARE else []):
        layers[k], fitted = fit_layer(rows, recipe, rng)
        rows = replace(rows, y=rows.y - fitted)
    doubt = unit * max(np.mean(weights * misses**2) - kept[0][0].noise, 0) ** 0.5
    return Patched(Patches(space, tuple(layers), unit), held, judges.y - unit * misses, doubt)


def _telling(processes: list[metric.Process]) -> Array:
    """Which owners are worth their coordinates."""
    scales = np.max([process.scales for process in processes], axis=0)
    return scales >= max(min(1 / _FLAT_DEVIATIONS, scales.max()), np.sort(scales)[-_MOST_OWNERS:][0])


def _recipes(processes: list[metric.Process], space: Space, rows: int, most_bytes: float) -> list[Recipe]:
    """One for each layer. The processes take turns."""
    count, finest = (_MOST_LAYERS, 1) if rows <= _PAIRED_ROWS else (_MOST_LAYERS - 1, _ROWS_PER_CENTRE)
    needed = count * rows * (len(space.owners) + 1) * _BYTES_PER_NUMBER
    return [
        Recipe(
            each.metric(space.owners),
            each.scales[space.owners],
            each.noise_variance,
            max(finest, needed / most_bytes),
        )
        for each in islice(cycle(processes), count)
    ]


def _hints(model: RidgeModel, space: Space) -> list[Array]:
    """Two starts, as either can end in a poor optimum: the global kernel's own scales, and even ones."""
    fourier = model.design.fourier
    speeds = np.log(fourier.amplitudes**2 @ fourier.frequencies**2 + 1e-300) / 2
    hints = np.clip(speeds - np.log(np.mean(np.exp(2 * speeds))) / 2, -3, 3)
    # The prediction and the labels count as usual ones.
    hints = np.append(np.append(hints, 0)[space.numbers], np.zeros(len(space.labels)))
    return [hints, np.zeros_like(hints)]
