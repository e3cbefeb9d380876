"""The data beside the model: its curve, its predictions and its residuals."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure

from .. import parameters
from ..estimators.regressor import Regressor
from ..formula import column_name
from ..native import Array
from ..statistics import scores
from ..statistics.bands import summarize_rows
from ..uncertainty.result import BootstrapResult
from .canvas import PLAIN, Scene, axes, scatter
from .effects import Effect, band_name, shares_of

_CURVE_POINTS = 2000
# With more labels, each keeps its curve, but not its band or its line in the legend.
_MOST_BANDS, _MOST_CURVES = 5, 40
_RESIDUAL_BINS, _ROWS_PER_BIN = 24, 5


def _scene(model: Regressor[Any], X: Any, y: Any, max_points: int) -> Scene:
    return Scene(model, X, y, parameters.whole("max_points", max_points, 1))


def plot_fit(
    model: Regressor[Any],
    X: Any,
    y: Any,
    column: str | int | None = None,
    result: BootstrapResult | None = None,
    alpha: float = 0.1,
    max_points: int = 5000,
    ax: Any = None,
) -> Figure:
    """The data along one input, by default the most important, with the fitted curve and its band.

    One further input of labels gets a curve for each. Beside other inputs, the curve is this one's effect,
    and the points are their residuals around it. The band is as for `plot_effects`.
    """
    scene, ax, alpha = _scene(model, X, y, max_points), axes(ax), parameters.fraction("alpha", alpha)
    names, shares = scene.fit.schema.names, shares_of(scene)
    if column is None:
        along = int((shares - np.isin(np.arange(len(names)), list(scene.labelled))).argmax())
    else:
        along = names.index(parameters.one_of("column", column_name(column), names))
    others = [k for k in np.flatnonzero(shares).tolist() if k != along]
    codes = np.unique(scene.rows.x[:, others]) if len(others) == 1 and others[0] in scene.labelled else None
    if along in scene.labelled or (others and (codes is None or len(codes) > _MOST_CURVES)):
        _draw_adjusted(scene, ax, along, alpha, result)
    else:
        texts = [""] if codes is None else scene.texts(others[0], codes)
        for k in range(len(texts)):
            is_own = slice(None) if codes is None else scene.rows.x[:, others[0]] == codes[k]
            _draw_curve(
                scene, ax, along, is_own, f"C{k}", (alpha, result) if len(texts) <= _MOST_BANDS else None
            )
        scene.label_x(ax, along)
        ax.set_ylabel(scene.y_title(), **PLAIN)
        if 1 < len(texts) <= _MOST_BANDS:
            legend = ax.legend(
                ax.lines[-len(texts) :], [""] * len(texts), title=scene.title(others[0]), frameon=False
            )
            # Given to `legend`, a label that starts with an underscore would be dropped.
            for entry, text in zip(legend.get_texts(), texts, strict=True):
                entry.set_text(text)
            for each in (*legend.get_texts(), legend.get_title()):
                each.set(**PLAIN)
        if len(texts) > _MOST_BANDS:
            ax.set_title(f"Fit for each {scene.title(others[0])}", fontsize="medium", **PLAIN)
            return ax.figure
    ax.set_title(f"Fit, with its {band_name(alpha, result)}", fontsize="medium")
    return ax.figure


def _draw_curve(
    scene: Scene,
    ax: Any,
    column: int,
    chosen: Array | slice,
    colour: str,
    band: tuple[float, BootstrapResult | None] | None,
) -> None:
    rows = scene.rows.take(chosen)
    ends = np.nanmin(scene.rows.x[:, column]), np.nanmax(scene.rows.x[:, column])
    x = np.repeat(rows.x[:1], _CURVE_POINTS, axis=0)
    x[:, column] = (np.geomspace if scene.is_logarithmic(column) else np.linspace)(*ends, _CURVE_POINTS)
    grid = scene.placed(column, x[:, column])
    if band is not None:
        alpha, result = band
        bounds = (
            scene.fit.with_bounds(alpha, x)[1]
            if result is None
            else summarize_rows(result.ensemble.predict(result.encoder(x)), alpha, result.units)
        )
        ax.fill_between(grid, *bounds.T[-2:], color=colour, alpha=0.2, linewidth=0)
    scatter(ax, scene.placed(column, rows.x[:, column]), rows.y, len(scene.rows), color=colour)
    ax.plot(grid, scene.fit.predict(x), color=colour if len(rows) < 500 else "0.1", linewidth=1.5)


def _draw_adjusted(scene: Scene, ax: Any, column: int, alpha: float, result: BootstrapResult | None) -> None:
    effect, values = Effect.along(scene, column), scene.rows.x[:, column]
    curve, order = effect.curve(scene, scene.fit.predict), np.argsort(effect.grid)
    levels = np.interp(values, effect.grid[order], curve[order], np.nan, np.nan)
    places = scene.placed(column, values)
    if effect.is_discrete:
        places = np.interp(values, effect.grid[order], order) + np.random.default_rng(0).uniform(
            -0.25, 0.25, len(values)
        )
        levels[~np.isin(values, effect.grid)] = np.nan
    is_shown, residuals = ~np.isnan(levels), scene.rows.y - scene.fit.predict(scene.rows.x)
    scatter(ax, places[is_shown], (levels + residuals)[is_shown], len(values), color="0.45")
    effect.draw(scene, ax, curve, effect.band(scene, curve, alpha, result))
    ax.set_ylabel(scene.y_title("{}, adjusted for the other inputs"), **PLAIN)


def plot_predictions(model: Regressor[Any], X: Any, y: Any, max_points: int = 5000, ax: Any = None) -> Figure:
    """Predicted against actual values, for a sample of the rows."""
    scene, ax = _scene(model, X, y, max_points), axes(ax, 5.5)
    rows = scene.rows
    scatter(ax, rows.y, scene.fit.predict(rows.x), len(rows))
    ax.axline((rows.y[0], rows.y[0]), slope=1, color="0.3", linewidth=1)
    ax.set_xlabel(scene.y_title("actual {}"), **PLAIN)
    ax.set_ylabel(scene.y_title("predicted {}"), **PLAIN)
    ax.set_title(
        f"R² = {scores.of_rows(rows, scene.fit.predict).r2:.4f} on {len(rows):,} rows", fontsize="medium"
    )
    return ax.figure


def plot_residuals(
    model: Regressor[Any], X: Any, y: Any, alpha: float = 0.1, max_points: int = 5000, ax: Any = None
) -> Figure:
    """Residuals against predictions, with the mean reach of the intervals.

    New rows show more than fitted ones.
    """
    scene, ax, alpha = _scene(model, X, y, max_points), axes(ax), parameters.fraction("alpha", alpha)
    prediction, bounds = scene.fit.with_bounds(alpha, scene.rows.x)
    residuals, reaches = scene.rows.y - prediction, bounds - prediction[:, None]
    bins = np.array_split(
        np.argsort(prediction), np.clip(len(prediction) // _ROWS_PER_BIN, 1, _RESIDUAL_BINS)
    )
    places = [prediction.min(), *(prediction[rows].mean() for rows in bins), prediction.max()]
    means = [
        reaches[rows].mean(axis=0) for rows in (bins[0][:_ROWS_PER_BIN], *bins, bins[-1][-_ROWS_PER_BIN:])
    ]
    ax.fill_between(places, *np.transpose(means), alpha=0.2, linewidth=0)
    scatter(ax, prediction, residuals, len(prediction), color="C0")
    ax.axhline(0, color="0.3", linewidth=1)
    ax.set_xlabel(scene.y_title("predicted {}"), **PLAIN)
    ax.set_ylabel(scene.y_title("residual"), **PLAIN)
    covered = np.mean((reaches[:, 0] <= residuals) & (residuals <= reaches[:, 1]))
    ax.set_title(
        f"{covered:.0%} of {len(prediction):,} rows lie in their {band_name(alpha, None)}", fontsize="medium"
    )
    return ax.figure
