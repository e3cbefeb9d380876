"""Plots, with Matplotlib (the extra `plot`). Each function returns its figure, and takes data of any size."""

from typing import Any

import numpy as np

from . import parameters
from .data import Rows, survey
from .data.kinds import LABEL, NUMBER, is_date
from .estimators.regressor import Regressor
from .estimators.rubby import RubbyRegressor
from .statistics import scores
from .statistics.bands import summarize_rows
from .uncertainty.result import BootstrapResult

try:
    from matplotlib import pyplot
    from matplotlib.figure import Figure
except ImportError as error:
    raise ImportError("Plots need Matplotlib: install this package with its extra `plot`.") from error

_PLAIN: dict[str, Any] = {"parse_math": False}
_GRID_POINTS = 40
_MOST_LABELS, _LABEL_LETTERS = 12, 14


def _axes(ax: Any, height: float = 4.0) -> Any:
    return pyplot.subplots(figsize=(6.5, height), layout="constrained")[1] if ax is None else ax


def _sample(model: Regressor, X: Any, y: Any, count: int) -> Rows:
    return survey(model._open(X, y, None, fitted=model._expected), count, 0, allows_gaps=True).sample.rows


def plot_pareto_front(model: RubbyRegressor, ax: Any = None) -> Figure:
    """The loss of the best formula of each size, with the chosen one marked."""
    ax, front = _axes(ax), model.pareto_front_
    losses = front["loss"].clip(lower=1e-30)
    ax.step(front["size"], losses, where="post", marker="o")
    ax.scatter(
        front["size"][front["chosen"]],
        losses[front["chosen"]],
        s=220,
        marker="*",
        color="C3",
        zorder=3,
        label="chosen",
    )
    ax.set(yscale="log", xlabel="size", ylabel="mean squared error / variance")
    ax.xaxis.get_major_locator().set_params(integer=True)
    ax.set_title(f"${model.formula_.to_latex(digits=3)}$", fontsize=12 if model.formula_.size < 30 else 8)
    ax.legend()
    return ax.figure


def plot_predictions(model: Regressor, X: Any, y: Any, max_points: int = 5000, ax: Any = None) -> Figure:
    """Predicted against actual values, for a sample of the rows."""
    ax, rows = _axes(ax, 5.5), _sample(model, X, y, parameters.whole("max_points", max_points, 1))
    ax.scatter(
        rows.y,
        model._fit.predict(rows.x),
        s=8,
        alpha=float(np.clip(1000 / len(rows.y), 0.15, 0.8)),
        linewidths=0,
    )
    ax.axline((rows.y[0], rows.y[0]), slope=1, color="0.3", linewidth=1)
    ax.set(
        xlabel="actual",
        ylabel="predicted",
        title=f"R² = {scores.of_rows(rows, model._fit.predict).r2:.4f} on {len(rows.y):,} rows",
    )
    return ax.figure


def _grid(values: np.ndarray, kind: str) -> np.ndarray:
    """Even steps or, of labels, the commonest."""
    if kind == LABEL:
        codes, counts = np.unique(values, return_counts=True)
        return codes[np.argsort(-counts, kind="stable")[:_MOST_LABELS]]
    known = values[~np.isnan(values)]
    low, high = np.quantile(known, [0.01, 0.99]) if len(known) else (0, 0)
    return np.linspace(low, high, _GRID_POINTS)


def plot_effects(
    model: Regressor,
    X: Any,
    y: Any,
    result: BootstrapResult | None = None,
    alpha: float = 0.1,
    max_columns: int = 12,
) -> Figure:
    """The mean prediction as each input alone varies, for the inputs that move it the most.

    The band is that of the fit if a bootstrap `result` is given, and else that of a new observation.
    """
    x, alpha = _sample(model, X, y, 1000).x, parameters.fraction("alpha", alpha)
    background, fit = x[:50], model._fit
    kinds = fit.schema.kinds or (NUMBER,) * x.shape[1]

    def varied(column: int) -> tuple[np.ndarray, np.ndarray]:
        grid = _grid(x[:, column], kinds[column])
        rows = np.tile(background, (len(grid), 1))
        rows[:, column] = np.repeat(grid, len(background))
        return grid, rows

    def averaged(values: np.ndarray) -> np.ndarray:
        return values.reshape(-1, len(background), *values.shape[1:]).mean(axis=1)

    curves = [averaged(fit.predict(varied(column)[1])) for column in range(x.shape[1])]
    columns = np.argsort([-np.ptp(curve) for curve in curves], kind="stable")[:max_columns]
    labelled = {column: varied(column)[0] for column in columns.tolist() if kinds[column] == LABEL}
    texts = model._open(X, y, None, fitted=model._expected).texts_of(labelled) if labelled else {}
    across = min(len(columns), 3)
    down = -(-len(columns) // across)
    figure, panels = pyplot.subplots(
        down,
        across,
        figsize=(3.2 * across, 2.4 * down + 0.5),
        sharey=True,
        squeeze=False,
        layout="constrained",
    )
    for ax, column in zip(panels.flat, columns, strict=False):
        grid, rows = varied(column)
        if result is None:
            lower, upper = averaged(fit.bounds(alpha, rows)).T
        else:
            members = result.ensemble.predict(result.encoder(rows))
            lower, upper = summarize_rows(averaged(members), alpha, result.units).T[-2:]
        if kinds[column] == LABEL:
            order = np.argsort(curves[column])
            ax.vlines(range(len(grid)), lower[order], upper[order], alpha=0.4, linewidth=4)
            ax.plot(curves[column][order], "o")
            labels = [texts.get(code, "missing")[:_LABEL_LETTERS] for code in grid[order].tolist()]
            ax.set_xticks(range(len(grid)), labels, rotation=60, ha="right", fontsize="small", **_PLAIN)
        else:
            grid = grid.astype("datetime64[s]") if is_date(kinds[column]) else grid
            ax.fill_between(grid, lower, upper, alpha=0.3, linewidth=0)
            ax.plot(grid, curves[column])
            ax.tick_params("x", rotation=45 * is_date(kinds[column]))
        ax.set_xlabel(model._fit.schema.names[column], **_PLAIN)
    for ax in panels.flat[len(columns) :]:
        ax.remove()
    figure.supylabel("mean prediction", fontsize="medium")
    figure.suptitle(
        f"Effects, with {1 - alpha:.0%} " + ("prediction intervals" if result is None else "bootstrap bands")
    )
    return figure


def plot_inclusion(result: BootstrapResult, max_terms: int = 20, ax: Any = None) -> Figure:
    """The share of resamples that chose each term."""
    shares = dict(list(result.inclusion_probabilities.items())[:max_terms])
    if not shares:
        raise ValueError(
            "This result has no inclusion probabilities: its terms were held fixed, or none was chosen."
        )
    ax = _axes(ax, 1 + 0.28 * len(shares))
    ax.barh(range(len(shares)), list(shares.values()))
    ax.set_yticks(range(len(shares)), list(shares), **_PLAIN)
    ax.set(
        xlim=(0, 1),
        ylim=(len(shares) - 0.4, -0.6),
        xlabel=f"share of {result.n_bootstrap} resamples that chose the term",
    )
    return ax.figure
