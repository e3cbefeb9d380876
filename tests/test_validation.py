"""Cross-validation, and the command line's held-out scores."""

import re

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from helpers import quick_fused
from sklearn.metrics import mean_absolute_error, r2_score, root_mean_squared_error

from blackrubby_dask import FormulaRegressor, SymbolicRegressor, cross_validate, load
from blackrubby_dask.cli import main
from blackrubby_dask.estimators import validation

LINE = FormulaRegressor("a*x + b")


@pytest.fixture
def drifting(rng):
    frame = pd.DataFrame(
        {"x": rng.random(600), "day": rng.permutation(pd.date_range("2024", periods=60).repeat(10))}
    )
    frame["site"] = frame["day"].dt.month.astype(str) + rng.choice(list("abc"), 600)
    return frame.assign(y=frame["x"] + frame["day"].dt.day_of_year / 30 + 0.1 * rng.standard_normal(600))


def test_forward_folds_match_fits_by_hand(drifting, rng):
    weights, stretch = rng.uniform(1, 3, 600), (drifting["day"].dt.day_of_year - 1) // 15
    table = cross_validate(LINE, drifting, drifting["y"], 3, order=drifting["day"].astype(str))
    for fold, row in table.iterrows():
        past, new = drifting[stretch <= fold], drifting[stretch == fold + 1]
        model = FormulaRegressor("a*x + b").fit(past, past["y"])
        pair, (lower, upper) = (new["y"], model.predict(new)), model.predict_interval(new)
        expected = r2_score(*pair), root_mean_squared_error(*pair), mean_absolute_error(*pair)
        np.testing.assert_allclose(row[:3], expected)
        assert row["coverage"] == pytest.approx(new["y"].between(lower, upper).mean(), abs=0.02)
    assert (
        not LINE.is_fitted_ and len(cross_validate(LINE, drifting, drifting["y"], sample_weight=weights)) == 5
    )


def test_groups_and_copies_never_straddle_a_fold(rng):
    X, y = np.tile(rng.random((150, 5)), (3, 1)), np.tile(rng.standard_normal(150), 3)
    memory = quick_fused(expansion_dim=256, alpha=1e-6, bandwidth=1.0, use_symbolic=False)
    assert memory.fit(X, y).score(X, y) > 0.99 and cross_validate(memory, X, y, 3)["r2"].max() < 0.1
    X, y = X + 1e-6 * rng.random(X.shape), y + 1e-6 * rng.random(450)
    assert cross_validate(memory, X, y, 3, groups=np.arange(450) % 150)["r2"].max() < 0.1
    with pytest.raises(ValueError, match="2 groups, but the split needs 3"):
        cross_validate(memory, X, y, 3, groups=np.arange(450) % 2)


@pytest.mark.parametrize("small_cells", [0, 10**6])
def test_lazy_frames_and_grids_give_the_same_folds_on_a_cluster(client, drifting, monkeypatch, small_cells):
    monkeypatch.setattr(validation, "_SMALL_TABLE_CELLS", small_cells)
    inputs, model, drifting = ["x", "site"], SymbolicRegressor(), drifting.assign(z=-drifting["x"])
    expected, *others = (
        cross_validate(model, data[inputs], data[["y", "z"]], 2, order=data["day"])
        for data in (
            drifting,
            dd.from_pandas(drifting, npartitions=3),
            drifting.astype({"site": object}).to_xarray(),
        )
    )
    assert list(expected.index) == [(0, "y"), (0, "z"), (1, "y"), (1, "z")]
    for table in others:
        np.testing.assert_allclose(table[["r2", "rmse"]], expected[["r2", "rmse"]], atol=1e-6)


def report(capsys, *arguments):
    assert main(list(map(str, arguments))) == 0
    text = capsys.readouterr().out
    return float(re.search(r"(?:Held-out|Test) R²: (\S+),", text)[1]), text


def test_the_command_line_holds_out_the_end_or_groups_and_scores(drifting, tmp_path, capsys):
    data, out = tmp_path / "data.csv", tmp_path / "model.json"
    drifting.to_csv(data, index=False)
    fit = ["fit", data, "--target", "y", "--out", out, "--estimator", "symbolic", "--columns", "x"]
    r2, text = report(capsys, *fit, "--holdout-by", "day")
    last = drifting.nlargest(60, "day")
    assert r2 == pytest.approx(load(out).score(last, last["y"]), abs=1e-4) and "the last along 'day'" in text
    assert "whole groups of 'site'" in report(capsys, *fit, "--groups", "site")[1]
    r2, _ = report(capsys, "score", out, data, "--target", "Y")
    assert r2 == pytest.approx(load(out).score(drifting, drifting["y"]), abs=1e-4)


def test_tripled_noise_scores_nothing_on_the_command_line(rng, tmp_path, capsys):
    pd.DataFrame(np.tile(rng.random((300, 6)), (3, 1)), columns=list("abcdey")).to_csv(
        tmp_path / "data.csv", index=False
    )
    memory = [f"--param={each}" for each in ("alpha=1e-6", "bandwidth=1", "use_symbolic=false")]
    r2, text = report(
        capsys, "fit", tmp_path / "data.csv", "--target", "y", "--out", tmp_path / "m.json", *memory
    )
    assert r2 < 0.1 and "random rows" in text
