"""Plots and progress."""

import io
import re
import sys

import dask.array as da
import matplotlib
import numpy as np
import pandas as pd
import pytest
from helpers import QUICK, quick_fused, quick_rubby, wavy

from blackrubby_dask import FormulaRegressor, bootstrap, plots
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


def test_effects_and_importances_hold_under_correlated_inputs(rng):
    a = rng.random(3000)
    frame = pd.DataFrame({"a": a, "b": a + 0.03 * rng.standard_normal(3000), "flag": rng.random(3000) < 0.1})
    # The last term is nothing among the rows, and rules wherever one input is varied alone.
    model = FormulaRegressor("k*(2*b - a + flag) + 300*(a - b)**7")
    model.fit(frame, 2 * frame["b"] - frame["a"] + frame["flag"])
    lines = {ax.get_xlabel(): ax.lines[0] for ax in plots.plot_effects(model, frame, frame["a"]).axes}
    assert list(lines) == ["b", "flag", "a"] and lines["flag"].get_linestyle() == "None"
    slopes = [np.polyfit(*line.get_data(), 1)[0] for line in lines.values()]
    np.testing.assert_allclose(slopes, [2, 1, -1], atol=0.02)


def test_an_interaction_is_important_although_it_averages_out(rng):
    inputs = rng.uniform(-1, 1, (2000, 4))
    model = quick_fused().fit(inputs, 3**0.5 * inputs[:, 0] * inputs[:, 1] + inputs[:, 2])
    np.testing.assert_allclose(model.feature_importances_, [1 / 3, 1 / 3, 1 / 3, 0], atol=0.05)


def test_the_fit_and_its_residuals_are_drawn_with_names_and_units(rng):
    data = pd.DataFrame({"t": rng.uniform(0, 5, 60), "$kind": rng.choice(["_a", "$b"], 60)})
    data["level"] = np.exp(-data["t"]) * (1 + (data["$kind"] == "_a")) + 0.02 * rng.standard_normal(60)
    grid = data.astype({"$kind": object}).to_xarray()
    grid["t"].attrs["units"], grid["level"].attrs["units"] = "h", "mg/L"
    model = FormulaRegressor("A*exp(-k*t)", per={"A": "$kind"}).fit(grid, grid["level"])
    figures = [plot(model, grid, grid["level"]) for plot in (plots.plot_fit, plots.plot_residuals)]
    figures += [
        plots.plot_fit(quick_fused().fit(FRAME, y), FRAME, y, "a b"),
        plots.plot_fit(model, grid, grid["level"], "$kind"),
    ]
    for figure in figures:
        figure.savefig(io.BytesIO())
    fit, residuals = (figure.axes[0] for figure in figures[:2])
    assert (fit.get_xlabel(), fit.get_ylabel()) == ("t (h)", "level (mg/L)")
    for line, text in zip(fit.lines, fit.get_legend().get_texts(), strict=True):
        np.testing.assert_allclose(
            line.get_ydata(), model.predict(pd.DataFrame({"t": line.get_xdata(), "$kind": text.get_text()}))
        )
    drawn = np.sort(residuals.collections[1].get_offsets()[:, 1])
    np.testing.assert_allclose(drawn, np.sort(data["level"] - model.predict(data)))


@pytest.mark.parametrize("name", QUICK)
def test_a_summary_shows_the_inputs_and_an_honest_error(name):
    frame, (new, observed) = FRAME.rename(columns={"a b": "<b>"}), wavy(3000, seed=1)
    model = QUICK[name]().fit(frame, y)
    text, page = str(model), model._repr_mimebundle_()["text/html"]
    error = float(re.search(r"held-out error: RMSE (\S+),", text)[1])
    assert error == pytest.approx(np.std(model.predict(new) - observed), rel=0.15)
    assert "<b>" in text and "noise: " in text and "&lt;b&gt;" in page and "<b>" not in page


def test_a_champion_that_explains_nothing_is_not_shown(rng):
    assert "champion" not in str(quick_fused().fit(X, rng.standard_normal(len(X))))
    assert "champion (only a part of the model, R² 0.9" in str(quick_fused().fit(X, y))


def test_the_front_prints_whole_formulas_and_their_losses():
    front = quick_rubby().fit(FRAME, y).pareto_front_
    assert all(f"{row.loss:.2e}  {row.formula.to_text(5)}" in repr(front) for row in front.itertuples())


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
