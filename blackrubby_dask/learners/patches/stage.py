"""Cuts the rows into cells, has each fit its patches, and joins them."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from ...data import Rows, Schema, Survey, Table, count_of, keys_of, units_of
from ...data.encoder import EFFECT, IDENTITY
from ...execution import run_each
from ...native import Array, limits
from ..ridge import Link, RidgeModel
from . import metric
from .cell import FEWEST_ROWS, Fitted, Orders, fit_cell
from .gathering import Placing, assemble, cut_cells, deal, most_cell_rows, steps_to
from .layers import bytes_per_centre
from .model import Cell, Patches, by_cell
from .space import Space

_HELD_OUT_SHARE = 1 / 6
# Of the target's deviation: smaller residuals are rounding.
_ROUNDING = 1e-8
_PROBE_ROWS = 2**18
# They take a third less time than the largest, for about a percent of error.
_QUICK_LEAF_ROWS = 320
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

    def outcome(self, results: dict[int, Fitted]) -> tuple[Array, Array]:
        """For each judge, what its cell left of its residual, and the variance of that cell's noise."""
        misses, noises = self.judges.y.copy(), np.ones(len(self.judges))
        for index in results.keys() & self.places.keys():
            _, misses[self.places[index]], noises[self.places[index]] = results[index]
        return misses, noises


class Global(NamedTuple):
    """The model that is patched."""

    model: RidgeModel
    link: Link | None
    scored: Rows
    left_out: Array
    """Its predictions for `scored`, each without its own unit."""
    ignored: Array
    """The columns of wide data that are not worth a coordinate."""


class _Layout(NamedTuple):
    placing: Placing
    scales: Array
    """For each owner, a guess at one over its length scale."""
    learn: Callable[..., list[metric.Process]]


def patch(table: Table, overview: Survey, fit: Global, most_bytes: float, seed: int) -> Patched | None:
    sample, has_groups = overview.sample.rows, overview.sample.rows.groups is not None
    units, ranks = count_of(units_of(sample), len(sample)), units_of(fit.scored)
    residuals = steps_to(fit.scored.y, fit.left_out, fit.link)
    unit = float(np.sqrt(np.average(residuals**2, weights=fit.scored.weights)))
    if (
        len(sample) if has_groups else units
    ) < 2 * FEWEST_ROWS or unit < _ROUNDING * fit.model.design.target.spreads[0]:
        return None
    layout = _lay_out(table.schema, overview, fit, unit, seed)
    if layout is None:
        return None
    placing, owners = layout.placing, layout.placing.space.owners
    most_rows = _MOST_ROWS_PER_CENTRE * most_bytes / bytes_per_centre(len(owners))
    cuts = cut_cells(placing(sample).x, layout.scales[owners], overview.count, most_rows)
    held = np.flatnonzero((np.arange(len(residuals)) if ranks is None else ranks) < _HELD_OUT_SHARE * units)
    judges = placing(fit.scored.take(held))
    judges = replace(
        judges, y=residuals[held] / unit, weights=judges.weights / judges.weights.mean(dtype=np.float64)
    )
    leaf_rows = limits.MAX_PATCH_ROWS if len(cuts.shares) == 1 else _QUICK_LEAF_ROWS
    orders = Orders(owners, layout.learn, keys_of(judges), leaf_rows, most_bytes / cuts.rows, seed)
    fitting = _Fitting(judges, by_cell(cuts.tree, judges.x), orders, has_groups)
    if overview.is_whole and len(placing.steady) == sample.x.shape[1]:
        # The sample spares a reading.
        table = Table.of_rows(table.schema, sample.weighted(sample.weights * overview.max_weight))
    size = (4 * len(owners) + _BYTES_PER_ROW) * cuts.rows
    results = table.as_new().regroup("patches", deal, fitting.fit, len(cuts.shares), size, placing, cuts)
    cells = tuple(results[k].cell if k in results else Cell.bare() for k in range(len(cuts.shares)))
    if not any(cell.layers for cell in cells):
        return None
    misses, noises = fitting.outcome(results)
    doubt = unit * max(float(np.mean(judges.weights * misses**2 - noises)), 0) ** 0.5
    return Patched(Patches(placing.space, cuts.tree, cells, unit), held, unit * (judges.y - misses), doubt)


def _lay_out(schema: Schema, overview: Survey, fit: Global, unit: float, seed: int) -> _Layout | None:
    """Where rows are too many for one cell, those at hand show whether to read all, and which coordinates."""
    x = overview.sample.rows.x
    space = Space.of(
        x, fit.model.predict(x), schema.columns_of(IDENTITY), [*schema.columns_of(EFFECT), *fit.ignored]
    )
    if len(space.owners) == 0:
        return None
    steady = np.setdiff1d(np.arange(x.shape[1]), schema.columns_of(EFFECT))
    placing = Placing(fit.model.predict, fit.link, space, unit, overview.max_weight, steady)
    hints = _hints(fit.model, space)
    if overview.plenty is None or overview.count <= most_cell_rows(len(space.owners)):
        return _Layout(placing, np.exp(hints), partial(metric.learn, hints=hints))
    halves = [partial(placing.__call__, overview.plenty.take(slice(k, _PROBE_ROWS, 2))) for k in range(2)]
    probe = assemble(run_each("probe", halves, local=True), overview.plenty.groups is not None)
    processes = metric.learn(probe, space.owners, hints, [seed, 5])
    if not processes:
        return None
    is_kept = metric.worthwhile(processes)
    starts = [each.keeping(is_kept) for each in processes]
    return _Layout(
        placing._replace(space=space.keeping(is_kept)), starts[0].scales, partial(metric.adapt, starts=starts)
    )


def _hints(model: RidgeModel, space: Space) -> Array:
    """The global kernel's own scales."""
    fourier = model.design.fourier
    speeds = np.log(fourier.speeds(fourier.amplitudes**2, model.design.linear.width) + 1e-300) / 2
    hints = np.clip(speeds - np.log(np.mean(np.exp(2 * speeds))) / 2, -3, 3)
    # The prediction and the labels count as usual ones.
    return np.append(np.append(hints, 0)[space.numbers], np.zeros(len(space.labels)))
