"""Plots, with Matplotlib (the extra `plot`). Each function returns its figure, and takes data of any size."""

from typing import Any

import numpy as np

from . import parameters
from .data import Rows, survey
from .estimators.regressor import Regressor
from .estimators.rubby import RubbyRegressor
from .statistics.bands import summarize_rows
from .uncertainty.result import BootstrapResult

try:
    from matplotlib import pyplot
    from matplotlib.figure import Figure
except ImportError as error:
    raise ImportError("Plots need Matplotlib: install this package with its extra `plot`.") from error

_PLAIN: dict[str, Any] = {"parse_math": False}
_GRID_POINTS = 40


def _axes(ax: Any, height: float = 4.0) -> Any:
    return pyplot.subplots(figsize=(6.5, height), layout="constrained")[1] if ax is None else ax


def _sample(model: Regressor, X: Any, y: Any, count: int) -> Rows:
    return survey(model._open(X, y, None, fitted=model._expected), count, 0).sample.rows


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
        rows.y, model.predict(rows.x), s=8, alpha=float(np.clip(1000 / len(rows.y), 0.15, 0.8)), linewidths=0
    )
    ax.axline((rows.y[0], rows.y[0]), slope=1, color="0.3", linewidth=1)
    ax.set(
        xlabel="actual",
        ylabel="predicted",
        title=f"R² = {model.score(rows.x, rows.y):.4f} on {len(rows.y):,} rows",
    )
    return ax.figure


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
    background = x[:50]

    def varied(column: int) -> tuple[np.ndarray, np.ndarray]:
        low, high = np.quantile(x[:, column], [0.01, 0.99])
        grid = np.linspace(low, high, _GRID_POINTS)
        rows = np.tile(background, (_GRID_POINTS, 1))
        rows[:, column] = np.repeat(grid, len(background))
        return grid, rows

    def averaged(values: np.ndarray) -> np.ndarray:
        return values.reshape(_GRID_POINTS, len(background), *values.shape[1:]).mean(axis=1)

    curves = [averaged(model.predict(varied(column)[1])) for column in range(x.shape[1])]
    columns = np.argsort([-np.ptp(curve) for curve in curves], kind="stable")[:max_columns]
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
            lower, upper = map(averaged, model.predict_interval(rows, alpha))
        else:
            lower, upper = summarize_rows(averaged(result.ensemble.predict(rows)), alpha, result.units).T[-2:]
        ax.fill_between(grid, lower, upper, alpha=0.3, linewidth=0)
        ax.plot(grid, curves[column])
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
