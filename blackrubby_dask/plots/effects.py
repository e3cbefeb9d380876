"""Accumulated local effects: how the prediction changes along an input, among rows that are really there."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib import pyplot
from matplotlib.figure import Figure
from scipy.ndimage import uniform_filter1d

from .. import parameters
from ..data.encoder import DAY, wall_clock
from ..data.kinds import is_date
from ..estimators.regressor import Regressor
from ..native import Array
from ..statistics.bands import summarize_rows
from ..statistics.importances import importances, moved
from ..uncertainty.result import BootstrapResult
from .canvas import PLAIN, Scene

_ROWS, _STEPS, _ROWS_PER_STEP, _MOST_LABELS = 4000, 32, 96, 12
# On many rows, the outermost are too sparse to show an effect.
_TRIMMED_SHARE = 0.005
_SMOOTHED_POINTS, _FEWEST_CYCLES = 5, 8
_WEEKDAYS = np.array(["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"])


class Effect(NamedTuple):
    column: int
    grid: Array
    shares: Array
    """Of the rows, near each point of the grid."""
    members: Array
    """The rows that take each step."""
    is_discrete: bool
    rows: Array
    """The codes, and then what a cycle's phase leaves of the column."""
    period: float

    @classmethod
    def along(cls, scene: Scene, column: int, period: float = 0.0) -> "Effect":
        """With a `period`, along that cycle of a date."""
        rows, is_label = np.column_stack([scene.rows.x, np.zeros(len(scene.rows))]), column in scene.labelled
        values = rows[:, column]
        if period:
            phases = wall_clock(np.nan_to_num(values), scene.kinds[column]) % period + 0 * values
            phases -= phases % DAY * (period > DAY)
            rows[:, -1], values[:] = values - phases, phases
        if is_label:
            # Labels whose rows are predicted alike are neighbours.
            table = pd.Series(scene.fit.predict(scene.rows.x)).groupby(values).agg(["mean", "size"])
            grid = table.nlargest(_MOST_LABELS, "size").sort_values("mean").index.to_numpy()
            places = pd.Index(grid).get_indexer(values).astype(float)
            places[places < 0] = np.nan
        else:
            known = values[~np.isnan(values)] if not np.isnan(values).all() else np.zeros(1)
            grid = np.unique(known)
            if len(grid) > _STEPS:
                # Even steps as well, where the rows thin out.
                ranked = np.quantile(
                    known, np.linspace(_TRIMMED_SHARE, 1 - _TRIMMED_SHARE, _STEPS), method="nearest"
                )
                even = grid[grid.searchsorted(np.linspace(ranked[0], ranked[-1], _STEPS // 2)[1:-1])]
                grid = np.union1d(ranked, even)
            if is_date(scene.kinds[column]) and not period:
                grid = _in_step(grid)
            places = np.interp(values, grid, np.arange(len(grid)), np.nan, np.nan)
        inside = (np.flatnonzero((step <= places) & (places <= step + 1)) for step in range(len(grid) - 1))
        members = np.array(
            [np.resize(each if len(each) else 0, _ROWS_PER_STEP) for each in inside], np.intp
        ).reshape(-1, _ROWS_PER_STEP)
        counts = np.bincount(np.round(places[~np.isnan(places)]).astype(np.intp), minlength=len(grid)) + 1e-9
        return cls(
            column,
            grid,
            counts / counts.sum(),
            members,
            is_label or len(grid) <= 2 or period > DAY,
            rows,
            period,
        )

    def moved(self, predict: Callable[[Array], Array]) -> Array:
        def with_whole_column(rows: Array) -> Array:
            rows[:, self.column] += rows[:, -1]
            return predict(rows[:, :-1])

        return moved(with_whole_column, self.rows, np.array([self.column]), self.grid[:, None], self.members)

    def curve(self, scene: Scene, predict: Callable[[Array], Array]) -> Array:
        """A row for each point of the grid. Its mean over the rows is the mean prediction."""
        level = np.nanmean(predict(scene.rows.x), axis=0)
        if len(self.members) == 0:
            return level[None]
        below, above = self.moved(predict)
        sums = np.concatenate([0 * level[None], np.nanmean(above - below, axis=1).cumsum(axis=0)])
        return sums - self.shares @ sums + level

    def band(self, scene: Scene, curve: Array, alpha: float, result: BootstrapResult | None) -> Array:
        """Lower and upper: of the fit if a bootstrap's `result` is given, and else of a new observation."""
        if result is not None:
            members = self.curve(scene, result.encoder.before(result.ensemble.predict))
            return summarize_rows(members, alpha, result.units).T[-2:]

        def reaches(x: Array) -> Array:
            prediction, bounds = scene.fit.with_bounds(alpha, x)
            return bounds - prediction[:, None]

        if len(self.members) == 0:
            return (curve[:, None] + np.nanmean(reaches(scene.rows.x), axis=0)).T
        below, above = self.moved(reaches)
        means = np.nanmean(np.concatenate([below, above[-1:]]), axis=1)
        # Each point has other rows, whose luck would make the band ragged.
        return (
            curve[:, None] + uniform_filter1d(means, 1 if self.is_discrete else _SMOOTHED_POINTS, axis=0)
        ).T

    def draw(self, scene: Scene, ax: Any, curve: Array, band: Array) -> None:
        places = self.grid / 3600 if self.period else scene.placed(self.column, self.grid)
        if self.is_discrete:
            ax.vlines(range(len(places)), *band, alpha=0.35, linewidth=5)
            ax.plot(curve, "o")
        else:
            ax.fill_between(places, *band, alpha=0.25, linewidth=0)
            ax.plot(places, curve)
        if not self.period:
            scene.label_x(ax, self.column, scene.texts(self.column, self.grid) if self.is_discrete else None)
            return
        ax.set_xlabel(f"{scene.title(self.column)}: {'hour' if self.period == DAY else 'weekday'}", **PLAIN)
        if self.is_discrete:
            ticks = places.round(1) if self.period == DAY else _WEEKDAYS[(self.grid // DAY).astype(np.intp)]
            ax.set_xticks(range(len(ticks)), ticks, fontsize="small")


def _in_step(dates: Array) -> Array:
    """Whole weeks or days apart, so that those cycles do not show as random spikes."""
    period = next((each for each in (7 * DAY, DAY) if np.ptp(dates) > _FEWEST_CYCLES * each), None)
    return dates if period is None else dates[0] + np.unique((dates - dates[0]) // period) * period


def _cycles(scene: Scene, column: int) -> list[float]:
    """0 for the column itself, and the short periods that the model has for it."""
    own = (
        each.number
        for each in scene.fit.encoder.features
        if each.column == column and each.kind in ("cos", "phase")
    )
    return [0.0, *(period for period in own if period <= 7 * DAY)]


def shares_of(scene: Scene) -> Array:
    """Each column's importance."""
    known = getattr(scene.model, "feature_importances_", None)
    if known is not None:
        return known
    x, encoder = scene.rows.x, scene.fit.encoder
    return importances(
        scene.fit.model.predict, encoder(x), np.array([each.column for each in encoder.features])
    )


def plot_effects(
    model: Regressor[Any],
    X: Any,
    y: Any,
    result: BootstrapResult | None = None,
    alpha: float = 0.1,
    max_columns: int = 12,
) -> Figure:
    """The accumulated local effects of the most important inputs, which hold however these are correlated.

    The band is that of the fit if a bootstrap `result` is given, and else that of a new observation.
    """
    scene, alpha = Scene(model, X, y, _ROWS), parameters.fraction("alpha", alpha)
    shares = shares_of(scene)
    columns = np.argsort(-shares, kind="stable")[: parameters.whole("max_columns", max_columns, 1)].tolist()
    effects = [Effect.along(scene, column, period) for column in columns for period in _cycles(scene, column)]
    across = min(len(effects), 2 if len(effects) == 4 else 3)
    down = -(-len(effects) // across)
    figure, panels = pyplot.subplots(
        down,
        across,
        figsize=(0.8 + 3.1 * across, 2.6 * down + 0.5),
        sharey=True,
        squeeze=False,
        layout="constrained",
    )
    for ax, effect in zip(panels.flat, effects, strict=False):
        curve = effect.curve(scene, scene.fit.predict)
        effect.draw(scene, ax, curve, effect.band(scene, curve, alpha, result))
        ax.set_title(
            "" if effect.period else f"importance {shares[effect.column]:.0%}",
            fontsize="small",
            loc="right",
            color="0.35",
        )
    for ax in panels.flat[len(effects) :]:
        ax.remove()
    figure.supylabel(scene.y_title(), fontsize="medium", **PLAIN)
    figure.suptitle(f"Effects, with {band_name(alpha, result)}s", fontsize="medium")
    return figure


def band_name(alpha: float, result: BootstrapResult | None) -> str:
    return f"{100 * (1 - alpha):g}% " + ("prediction interval" if result is None else "bootstrap band")
