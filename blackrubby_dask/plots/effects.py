"""Accumulated local effects: how the prediction changes along an input, among rows that are really there."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib import pyplot
from matplotlib.figure import Figure

from .. import parameters
from ..estimators.regressor import Regressor
from ..native import Array
from ..statistics.bands import summarize_rows
from ..statistics.importances import importances, moved
from ..uncertainty.result import BootstrapResult
from .canvas import PLAIN, Scene

_ROWS, _STEPS, _ROWS_PER_STEP, _MOST_LABELS = 4000, 32, 96, 12
# On many rows, the outermost are too sparse to show an effect.
_TRIMMED_SHARE = 0.005


class Effect(NamedTuple):
    column: int
    grid: Array
    shares: Array
    """Of the rows, near each point of the grid."""
    members: Array
    """The rows that take each step."""
    is_discrete: bool

    @classmethod
    def along(cls, scene: Scene, column: int) -> "Effect":
        values, is_label = scene.rows.x[:, column], column in scene.labelled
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
            places = np.interp(values, grid, np.arange(len(grid)), np.nan, np.nan)
        inside = (np.flatnonzero((step <= places) & (places <= step + 1)) for step in range(len(grid) - 1))
        members = np.array([np.resize(rows, _ROWS_PER_STEP) for rows in inside], np.intp).reshape(
            -1, _ROWS_PER_STEP
        )
        counts = np.bincount(np.round(places[~np.isnan(places)]).astype(np.intp), minlength=len(grid)) + 1e-9
        return cls(column, grid, counts / counts.sum(), members, is_label or len(grid) <= 2)

    def curve(self, scene: Scene, predict: Callable[[Array], Array]) -> Array:
        """A row for each point of the grid. Its mean over the rows is the mean prediction."""
        level = np.nanmean(predict(scene.rows.x), axis=0)
        if len(self.members) == 0:
            return level[None]
        below, above = moved(predict, scene.rows.x, np.array([self.column]), self.grid[:, None], self.members)
        sums = np.concatenate([0 * level[None], np.nanmean(above - below, axis=1).cumsum(axis=0)])
        return sums - self.shares @ sums + level

    def band(self, scene: Scene, curve: Array, alpha: float, result: BootstrapResult | None) -> Array:
        """Lower and upper: of the fit if a bootstrap's `result` is given, and else of a new observation."""
        if result is not None:
            members = self.curve(scene, result.encoder.before(result.ensemble.predict))
            return summarize_rows(members, alpha, result.units).T[-2:]

        def reaches(x: Array) -> Array:
            return scene.fit.bounds(alpha, x) - scene.fit.predict(x)[:, None]

        if len(self.members) == 0:
            return (curve[:, None] + np.nanmean(reaches(scene.rows.x), axis=0)).T
        below, above = moved(reaches, scene.rows.x, np.array([self.column]), self.grid[:, None], self.members)
        return (curve[:, None] + np.nanmean(np.concatenate([below, above[-1:]]), axis=1)).T

    def draw(self, scene: Scene, ax: Any, curve: Array, band: Array) -> None:
        if self.is_discrete:
            ax.vlines(range(len(self.grid)), *band, alpha=0.35, linewidth=5)
            ax.plot(curve, "o")
            scene.label_x(ax, self.column, scene.texts(self.column, self.grid))
        else:
            ax.fill_between(scene.placed(self.column, self.grid), *band, alpha=0.25, linewidth=0)
            ax.plot(scene.placed(self.column, self.grid), curve)
            scene.label_x(ax, self.column)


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
    across = min(len(columns), 2 if len(columns) == 4 else 3)
    down = -(-len(columns) // across)
    figure, panels = pyplot.subplots(
        down,
        across,
        figsize=(0.8 + 3.1 * across, 2.6 * down + 0.5),
        sharey=True,
        squeeze=False,
        layout="constrained",
    )
    for ax, column in zip(panels.flat, columns, strict=False):
        effect = Effect.along(scene, column)
        curve = effect.curve(scene, scene.fit.predict)
        effect.draw(scene, ax, curve, effect.band(scene, curve, alpha, result))
        ax.set_title(f"importance {shares[column]:.0%}", fontsize="small", loc="right", color="0.35")
    for ax in panels.flat[len(columns) :]:
        ax.remove()
    figure.supylabel(scene.y_title(), fontsize="medium", **PLAIN)
    figure.suptitle(f"Effects, with {band_name(alpha, result)}s", fontsize="medium")
    return figure


def band_name(alpha: float, result: BootstrapResult | None) -> str:
    return f"{100 * (1 - alpha):g}% " + ("prediction interval" if result is None else "bootstrap band")
