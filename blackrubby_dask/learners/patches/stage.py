"""Cuts the rows into cells, has each fit its patches, and joins them."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ...data import Rows, Survey, Table, count_of, keys_of, units_of
from ...data.encoder import EFFECT, IDENTITY
from ...native import Array
from ..ridge import Link, RidgeModel
from .cell import FEWEST_ROWS, Fitted, Orders, fit_cell
from .gathering import Placing, assemble, cut_cells, deal, steps_to
from .layers import bytes_per_centre
from .model import Cell, Patches, by_cell
from .space import Space

_HELD_OUT_SHARE = 1 / 6
# With more rows than this for each centre, further ones change little.
_MOST_ROWS_PER_CENTRE = 64
# Beside its coordinates, a row has a residual, a weight, a position and a key.
_BYTES_PER_ROW = 24


class Patched(NamedTuple):
    patches: Patches
    held: Array
    """Which of the scored rows shaped no patch when they were judged."""
    steps: Array
    """What those patches add to them."""
    doubt: float
    """The deviation of what those leave that is not noise."""


class _Fitting(NamedTuple):
    judges: Rows
    places: dict[int, Array]
    """Which of the judges are in each cell."""
    orders: Orders
    has_groups: bool

    def fit(self, index: int, parts: Sequence[Rows]) -> Fitted:
        judges = self.judges.take(self.places.get(index, slice(0)))
        return fit_cell(index, assemble(parts, self.has_groups), judges, self.orders)


def patch(
    table: Table,
    overview: Survey,
    model: RidgeModel,
    link: Link | None,
    scored: Rows,
    left_out: Array,
    most_bytes: float,
    seed: int,
) -> Patched | None:
    """`left_out` has the global model's predictions for `scored`, each without its own unit."""
    sample, has_groups = overview.sample.rows, overview.sample.rows.groups is not None
    units, ranks = count_of(units_of(sample), len(sample)), units_of(scored)
    residuals = steps_to(scored.y, left_out, link)
    unit = float(np.sqrt(np.average(residuals**2, weights=scored.weights)))
    if (
        len(sample) if has_groups else units
    ) < 2 * FEWEST_ROWS or not unit > 1e-9 * model.design.target.spreads[0]:
        return None
    prediction = model.predict(sample.x)
    space = Space.of(sample.x, prediction, table.schema.columns_of(IDENTITY))
    dimension = len(space.owners)
    if dimension == 0:
        return None
    steady = np.setdiff1d(np.arange(sample.x.shape[1]), table.schema.columns_of(EFFECT))
    placing, hints = (
        Placing(model.predict, link, space, unit, overview.max_weight, steady),
        _hints(model, space),
    )
    most_rows = _MOST_ROWS_PER_CENTRE * most_bytes / bytes_per_centre(dimension)
    cuts = cut_cells(space(sample.x, prediction), np.exp(hints)[space.owners], overview.count, most_rows)

    held = np.flatnonzero((np.arange(len(scored)) if ranks is None else ranks) < _HELD_OUT_SHARE * units)
    judges, misses = scored.take(held), residuals[held] / unit
    judges = replace(placing(judges), y=misses.copy(), weights=judges.weights / judges.weights.mean())
    orders = Orders(space.owners, hints, keys_of(judges), most_bytes / cuts.rows, seed)
    fitting, size = (
        _Fitting(judges, by_cell(cuts.tree, judges.x), orders, has_groups),
        4 * dimension + _BYTES_PER_ROW,
    )
    if overview.is_whole and len(steady) == sample.x.shape[1]:
        # The sample spares a reading.
        table = Table.of_rows(table.schema, sample.weighted(sample.weights * overview.max_weight))
    results: dict[int, Fitted] = table.as_new().regroup(
        "patches", deal, fitting.fit, len(cuts.shares), size * cuts.rows, placing, cuts
    )
    if not any(each.cell.layers for each in results.values()):
        return None
    noises = np.ones(len(misses))
    for index in results.keys() & fitting.places.keys():
        misses[fitting.places[index]], noises[fitting.places[index]] = results[index][1:]
    cells = tuple(results[k].cell if k in results else Cell.bare() for k in range(len(cuts.shares)))
    doubt = unit * max(float(np.mean(judges.weights * misses**2 - noises)), 0) ** 0.5
    return Patched(Patches(space, cuts.tree, cells, unit), held, residuals[held] - unit * misses, doubt)


def _hints(model: RidgeModel, space: Space) -> Array:
    """The global kernel's own scales."""
    fourier = model.design.fourier
    speeds = np.log(fourier.amplitudes**2 @ fourier.frequencies**2 + 1e-300) / 2
    hints = np.clip(speeds - np.log(np.mean(np.exp(2 * speeds))) / 2, -3, 3)
    # The prediction and the labels count as usual ones.
    return np.append(np.append(hints, 0)[space.numbers], np.zeros(len(space.labels)))
