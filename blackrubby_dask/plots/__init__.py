"""Plots, with Matplotlib (the extra `plot`). Each function returns its figure, and takes data of any size."""

try:
    from .effects import plot_effects
    from .fits import plot_fit, plot_predictions, plot_residuals
    from .formulas import plot_inclusion, plot_pareto_front
except ModuleNotFoundError as error:
    raise ImportError("Plots need Matplotlib: install this package with its extra `plot`.") from error

__all__ = [
    "plot_effects",
    "plot_fit",
    "plot_inclusion",
    "plot_pareto_front",
    "plot_predictions",
    "plot_residuals",
]
