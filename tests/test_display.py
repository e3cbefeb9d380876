"""Plots and progress."""

import io
import sys

import dask.array as da
import matplotlib
import numpy as np
import pandas as pd
import pytest
from helpers import quick_fused, quick_rubby, wavy

from blackrubby_dask import bootstrap, plots
from blackrubby_dask.additive import StagewiseSymbolicRegressor
from blackrubby_dask.execution import progress

matplotlib.use("agg")
X, y = wavy(500)
FRAME = pd.DataFrame(X, columns=["$x_1", "50% \\", "a b"])


def test_plots_draw_the_models_numbers():
    model, result = quick_rubby().fit(FRAME, y), bootstrap(StagewiseSymbolicRegressor(), FRAME, y, 10, 0)
    figures = [
        plots.plot_pareto_front(model),
        plots.plot_predictions(model, FRAME, y),
        plots.plot_inclusion(result),
        plots.plot_effects(model, FRAME, y),
        plots.plot_effects(model, FRAME, y, result),
    ]
    for figure in figures:
        figure.savefig(io.BytesIO())
    front, scatter, bars, effect, _ = (figure.axes[0] for figure in figures)
    np.testing.assert_array_equal(front.lines[0].get_ydata(), model.pareto_front_["loss"])
    np.testing.assert_array_equal(
        np.sort(scatter.collections[0].get_offsets()[:, 1]), np.sort(model.predict(X))
    )
    assert [bar.get_width() for bar in bars.patches] == list(result.inclusion_probabilities.values())
    grid, curve = effect.lines[0].get_data()
    assert effect.get_xlabel() == "$x_1" and np.ptp(curve - np.sin(2 * grid)) < 0.1


@pytest.mark.xdist_group("cluster")
@pytest.mark.parametrize("on_cluster", [False, True])
@pytest.mark.parametrize("is_terminal", [False, True])
def test_progress_shows_only_in_a_terminal(request, monkeypatch, on_cluster, is_terminal):
    if on_cluster:
        request.getfixturevalue("client")
    stream = io.StringIO()
    stream.isatty = lambda: is_terminal
    monkeypatch.setattr(sys, "stderr", stream)
    monkeypatch.setattr(progress, "_DELAY_SECONDS", 0)
    monkeypatch.setattr(progress, "_REDRAW_SECONDS", 0)
    inputs, target = wavy(20_000)
    assert quick_fused().fit(da.from_array(inputs, 5000), target).score(X, y) > 0.9
    assert (
        ("search: 100%" in stream.getvalue() and "gram: 100%" in stream.getvalue())
        if is_terminal
        else stream.getvalue() == ""
    )
