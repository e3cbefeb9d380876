"""A search's front, and the terms that a bootstrap chose."""

from typing import Any

from matplotlib.figure import Figure

from ..estimators.rubby import RubbyRegressor
from ..uncertainty.result import BootstrapResult
from .canvas import PLAIN, axes, shortened

# A larger formula does not fit above the axes.
_LARGEST_TITLE, _TERM_LETTERS = 40, 48


def plot_pareto_front(model: RubbyRegressor, ax: Any = None) -> Figure:
    """The loss of the best formula of each size, with the chosen one and the user's own marked."""
    ax, front = axes(ax), model.pareto_front_
    points, is_given = front.assign(loss=front["loss"].clip(lower=1e-30))[["size", "loss"]], front["given"]
    ax.step(*points[~is_given].to_numpy().T, where="post", marker="o")
    if is_given.any():
        ax.scatter(*points[is_given].to_numpy().T, marker="s", color="C2", zorder=3, label="given")
    ax.scatter(*points[front["chosen"]].to_numpy().T, s=220, marker="*", color="C3", zorder=4, label="chosen")
    ax.set(yscale="log", xlabel="size", ylabel="mean squared error / variance")
    ax.xaxis.get_major_locator().set_params(integer=True)
    if (size := model.formula_.size) <= _LARGEST_TITLE:
        ax.set_title(
            f"${model.formula_.to_latex(digits=3)}$", fontsize=12 if size < _LARGEST_TITLE / 2 else 8
        )
    ax.legend(frameon=False)
    return ax.figure


def plot_inclusion(result: BootstrapResult, max_terms: int = 20, ax: Any = None) -> Figure:
    """The share of resamples that chose each term."""
    shares = dict(list(result.inclusion_probabilities.items())[:max_terms])
    if not shares:
        raise ValueError(
            "This result has no inclusion probabilities: its terms were held fixed, or none was chosen."
        )
    ax = axes(ax, 1 + 0.28 * len(shares))
    ax.barh(range(len(shares)), list(shares.values()))
    ax.set_yticks(range(len(shares)), [shortened(name, _TERM_LETTERS) for name in shares], **PLAIN)
    ax.set(
        xlim=(0, 1),
        ylim=(len(shares) - 0.4, -0.6),
        xlabel=f"share of {result.n_bootstrap} resamples that chose the term",
    )
    return ax.figure
