"""Frames as users hold them: labels, gaps, dates and several targets."""

import sys

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import sympy
import xarray as xr
from helpers import QUICK

from blackrubby_dask import BlackRubbyRegressor, RubbyRegressor, SymbolicRegressor, bootstrap, load, plots
from blackrubby_dask.additive import StagewiseSymbolicRegressor, additive_predict
from blackrubby_dask.cli import main
from blackrubby_dask.data import Table

HOSTILE = "a'); import os #\\ $x$ `b`\n"


def fused(**parameters):
    return BlackRubbyRegressor(**{"expansion_dim": 128, "use_symbolic": False} | parameters)


def shop(rows, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "size": rng.uniform(1, 3, rows),
            "shop name": rng.choice(["north", "south", HOSTILE], rows),
            "code": pd.Categorical(rng.integers(3, size=rows)),
            "is_new": rng.random(rows) < 0.5,
            "when": pd.Timestamp("2021-01-01", tz="Europe/Rome")
            + pd.to_timedelta(rng.integers(900 * 24, size=rows), "h"),
            "wait": pd.to_timedelta(rng.integers(600, size=rows), "s"),
        }
    )
    days = (X["when"] - pd.Timestamp("2021-01-01", tz="UTC")) / pd.Timedelta(days=1)
    y = X["size"] + 2 * (X["shop name"] == HOSTILE) - (X["code"] == 2) + X["is_new"] + days / 300
    return X, y + X["wait"].dt.total_seconds() / 400 + 0.05 * rng.standard_normal(rows)


CONTAINERS = {
    "dask": lambda X: dd.from_pandas(X, npartitions=3),
    "arrow": lambda X: pa.Table.from_pandas(X),
    "polars": lambda X: pl.from_pandas(X.astype({"code": str}).astype({"code": "category"})),
    "objects": lambda X: X.astype({"shop name": object, "code": float}).astype({"code": "category"}),
}


@pytest.mark.parametrize("container", CONTAINERS)
@pytest.mark.parametrize("make", [fused, StagewiseSymbolicRegressor])
def test_every_container_gives_the_same_model(make, container):
    (X, y), (new, truth), convert = shop(400), shop(300, 1), CONTAINERS[container]
    expected = make().fit(X, y)
    assert expected.score(new, truth) > 0.99
    np.testing.assert_allclose(
        make().fit(convert(X), y.to_numpy()).predict(convert(new)), expected.predict(new), atol=1e-6
    )


def test_a_cluster_gives_the_same_bits(client):
    X, y = shop(3000)
    X["shop name"] += X["wait"].astype(str).str[-2:]
    lazy = dd.from_pandas(X.assign(y=y), npartitions=4)
    remote = fused().fit(lazy[list(X)], lazy["y"]).predict(X)
    with dask.config.set(scheduler="sync"):
        np.testing.assert_array_equal(fused().fit(lazy[list(X)], lazy["y"]).predict(X), remote)


@pytest.mark.parametrize("name", QUICK)
def test_a_saved_model_keeps_its_encoding(name, tmp_path):
    X, y = shop(200)
    model = QUICK[name]().fit(X, y)
    model.save(tmp_path / "model.json")
    np.testing.assert_array_equal(
        load(tmp_path / "model.json").predict_interval(X), model.predict_interval(X)
    )


@pytest.mark.parametrize("make", [RubbyRegressor, StagewiseSymbolicRegressor])
def test_exports_evaluate_to_predict_on_the_raw_frame(make):
    X, y = shop(600)
    X.loc[:40, "size"] = np.nan
    model, scope = make(nan_policy="learn").fit(X, y), {}
    formula, expected = model.formula_, model.predict(X)
    assert set(formula.variables) == set(X) and f"(`shop name` == {HOSTILE!r})" in str(formula)
    exec(formula.to_python(), scope)
    np.testing.assert_allclose(scope["formula"](*(X[name] for name in X)), expected)
    np.testing.assert_allclose(formula.evaluate(X[X.columns[::-1]]), expected)
    function = sympy.lambdify([sympy.Symbol(name) for name in X], model.to_sympy(), dummify=True)
    np.testing.assert_allclose(function(*(X[name] for name in X)), expected)
    assert r"\$x\$" in model.to_latex() and "\n" not in model.to_latex()


def test_a_formula_with_labels_can_start_a_search():
    X, y = shop(300)
    first = SymbolicRegressor(8).fit(X, y).formula_
    assert RubbyRegressor(generations=1, initial_formulas=[str(first)]).fit(X, y).score(X, y) > 0.99


def test_many_labels_are_shrunken_and_unknown_ones_pooled(rng):
    effects, labels = rng.standard_normal(2000), rng.integers(2000, size=22_000)
    X = pd.DataFrame(
        {"site": labels.astype(str), "x": rng.random(22_000), "id": np.arange(22_000).astype(str)}
    )
    y = effects[labels] + 3 * X["x"] + rng.standard_normal(22_000)
    model = fused().fit(X[:20_000], y[:20_000])
    # With ten rows each, the best possible shrinkage leaves a variance of about 1/10.
    assert np.mean((model.predict(X[20_000:]) - y[20_000:]) ** 2) < 1.2
    lower, upper = model.predict_interval(X[20_000:])
    assert ((lower < y[20_000:]) & (y[20_000:] < upper)).mean() == pytest.approx(0.9, abs=0.03)
    np.testing.assert_allclose(
        model.predict(pd.DataFrame({"site": ["new", None], "x": 0.5, "id": "0"})), 1.5, atol=0.15
    )
    assert model.feature_importances_.shape == (3,) and model.feature_importances_[2] < 1e-6


def test_gaps_are_learned_and_new_ones_widen_intervals(rng):
    X = rng.standard_normal((2000, 2))
    y = X.sum(axis=1) + 0.1 * rng.standard_normal(2000)
    X[X[:, 0] > 1, 0] = np.nan
    y[:7] = np.nan
    with pytest.warns(UserWarning, match="7 rows have no target"):
        model = fused().fit(X, y)
    np.testing.assert_allclose(model.predict([[np.nan, 0], [0, np.nan]]), [1.525, 0], atol=0.15)
    lower, upper = model.predict_interval([[0, 0], [0, np.nan]])
    np.testing.assert_allclose(upper - lower, [0.33, 3.3], rtol=0.35)
    with pytest.raises(ValueError, match="'x1'.*infinite"):
        model.predict([[0, np.inf]])
    with pytest.raises(ValueError, match="'x0'.*non-finite"):
        SymbolicRegressor().fit(X[7:], y[7:])


def test_cycles_follow_the_local_clock_and_forecasts_stay_sane(rng):
    when = pd.Series(pd.date_range("2020-01-01", "2023-06-01", freq="5h", tz="America/New_York"))
    truth = (
        np.cos(when.dt.hour * np.pi / 12)
        + (when.dt.day_of_week > 4)
        + np.sin(when.dt.day_of_year / 58.1)
        + when.index / 2000
    )
    is_past = when < "2023-01-01"
    model = fused(expansion_dim=512).fit(
        when[is_past], truth[is_past] + 0.1 * rng.standard_normal(is_past.sum())
    )
    future = when[~is_past]
    assert np.abs(model.predict(future) - truth[~is_past]).mean() < 0.2
    np.testing.assert_array_equal(model.predict(future.dt.tz_convert("Asia/Tokyo")), model.predict(future))


def test_a_column_of_another_kind_is_refused_by_name():
    X, y = shop(100)
    model = fused().fit(X, y)
    for name, other in [("size", "shop name"), ("when", "size"), ("wait", "when"), ("size", "when")]:
        with pytest.raises(ValueError, match=repr(name)):
            model.predict(X.assign(**{name: X[other]}))


@pytest.mark.parametrize("make", [fused, StagewiseSymbolicRegressor])
def test_bootstrap_and_plots_speak_of_the_users_columns(make):
    X, y = shop(300)
    model, result = make().fit(X, y), bootstrap(make(), X, y, 30, 0)
    np.testing.assert_allclose(result.predict(X)["median"], model.predict(X), atol=0.2)
    assert set(result.column_inclusion_probabilities) <= set(X) and "<" not in "".join(result.coefficients)
    labels = {ax.get_xlabel().partition(":")[0] for ax in plots.plot_effects(model, X, y, result).axes}
    assert labels == set(X) - {"wait"} | {"wait (s)"}


@pytest.mark.parametrize("make", [fused, StagewiseSymbolicRegressor])
def test_several_targets_share_their_passes(rng, make, tmp_path):
    X, reads = rng.random((3000, 2)), []
    Y = np.column_stack([X[:, 0] ** 2, X.prod(axis=1), -X[:, 1]]) + 0.01 * rng.standard_normal((3000, 3))
    lazy = da.from_array(X, (1000, 2)).map_blocks(lambda block: reads.append(len(block)) or block, meta=X[:0])
    model = make().fit(lazy, Y)
    assert sum(reads) == 2 * 3000
    model.save(tmp_path / "model.json")
    predictions = load(tmp_path / "model.json").predict(lazy).compute()
    np.testing.assert_allclose(predictions[:, 1], make().fit(X, Y[:, 1]).predict(X), atol=1e-6)
    np.testing.assert_array_equal(predictions[:, 2], model.estimators_[2].predict(X))
    assert model.predict_interval(X)[0].shape == Y.shape and model.score(lazy, Y) > 0.99


def test_named_targets_come_back_by_name():
    X, y = shop(300)
    Y = pd.DataFrame({"up": y, "down": -y.mask(y.index < 5)})
    with pytest.warns(UserWarning, match="5 rows"):
        model = fused().fit(X, Y)
    pd.testing.assert_frame_equal(model.predict(dd.from_pandas(X, npartitions=2)).compute(), model.predict(X))
    assert list(model.predict(X)) == ["up", "down"] and model.score(X, Y[["down", "up"]]) > 0.99


@pytest.mark.parametrize("chunks", [None, {"time": 20}])
def test_grids_keep_names_and_attributes(rng, chunks, tmp_path):
    times, coords = pd.date_range("2000", periods=60), {"site": np.arange(8)}
    X = xr.Dataset(
        {"z": (("time", "site"), rng.random((60, 8))), "soil": ("site", list("abababab"))},
        coords | {"time": times},
    )
    X["date"] = X["time"]
    heat = (X["z"] + 2 * (X["soil"] == "a")).rename("heat").assign_attrs(units="K", valid=np.float32([0, 9]))
    X = X.chunk(chunks) if chunks else X
    fused().fit(X, xr.Dataset({"heat": heat, "cold": -heat})).save(tmp_path / "model.json")
    both, one = load(tmp_path / "model.json").predict(X), fused().fit(X, heat).predict(X)
    xr.testing.assert_allclose(both["heat"], heat, atol=0.02)
    assert list(both) == ["heat", "cold"] and (one.name, one.attrs) == ("heat", both["heat"].attrs) == (
        "heat",
        {"units": "K", "valid": [0, 9]},
    )


QUICKLY = ["--param", "expansion_dim=128", "--param", "use_symbolic=False", "--holdout", "0"]


@pytest.mark.parametrize("form", ["hive", "iso", "%d/%m/%Y %H:%M", "%m/%d/%y %I:%M %p"])
def test_the_command_line_reads_labels_dates_and_folders(tmp_path, form):
    X, y = shop(600)
    X = X.drop(columns="wait").replace(HOSTILE, "west")
    X["when"] = X["when"] if form in ("hive", "iso") else X["when"].dt.tz_localize(None)
    X.loc[:20, "size"] = np.nan
    data, model, table = str(tmp_path / "data"), str(tmp_path / "model.json"), X.assign(y=y, row=X.index)
    if form == "hive":
        table.to_parquet(data, partition_cols=["shop name", "code"])
    else:
        table.to_csv(data, index=False, date_format=None if form == "iso" else form)
    assert (
        main(["fit", data, "--target", "y", "--drop", "row", "--labels", "code", "--out", model, *QUICKLY])
        == 0
    )
    assert main(["predict", model, data, "--keep", "row", "--out", f"{tmp_path}/out/"]) == 0
    written = pd.read_parquet(tmp_path / "out").astype(float).sort_values("row")["prediction"]
    np.testing.assert_allclose(written, load(model).predict(X), atol=1e-6)
    assert load(model).score(X, y) > 0.9
    assert main(["predict", model, data, "--out", f"{tmp_path}/out/"]) == 1


def test_the_command_line_takes_targets_and_groups_and_refuses_unclear_dates(tmp_path, capsys):
    rows = "".join(f"{k},{2 * k},{-k},g{k % 20},0{k % 9 + 1}/03/2020\n" for k in range(200))
    (data := tmp_path / "t.csv").write_text("x,a,b,site,day\n" + rows)
    command = [
        "fit",
        str(data),
        "--target",
        "a",
        "--target",
        "b",
        "--groups",
        "site",
        "--estimator",
        "symbolic",
        "--out",
        f"{tmp_path}/m.json",
    ]
    assert main(command) == 1 and "day or the month" in capsys.readouterr().err
    assert main([*command, "--drop", "day"]) == 0
    assert main(["predict", f"{tmp_path}/m.json", str(data), "--out", f"{tmp_path}/p.csv"]) == 0
    np.testing.assert_allclose(
        pd.read_csv(tmp_path / "p.csv")[["prediction_a", "prediction_b"]][-1:], [[398, -199]]
    )


def three_labels(rng):
    X = pd.DataFrame({"x": rng.uniform(0, 5, 300), "c": rng.choice(list("abc"), 300)})
    return X, 2 * X["x"] + 3 * (X["c"] == "b") + 0.1 * rng.standard_normal(300)


def test_labels_survive_one_large_group_and_a_constant_target(rng):
    X, y = three_labels(rng)
    assert fused().fit(X, y, groups=np.maximum(X.index - 295, 0)).score(X, y) > 0.95
    np.testing.assert_allclose(fused().fit(X, np.full(300, 0.1)).predict(X), 0.1)


@pytest.mark.parametrize("make", [fused, StagewiseSymbolicRegressor])
def test_an_unseen_label_widens_the_interval(rng, make):
    X, y = three_labels(rng)
    lower, upper = make().fit(X, y).predict_interval(pd.DataFrame({"x": 1.0, "c": ["a", "new"]}))
    assert upper[0] - lower[0] < 0.5 and lower[1] < 2.2 and upper[1] > 4.5


@pytest.mark.parametrize("is_lazy", [False, True])
def test_text_that_spells_dates_or_measurements_is_read_as_those(rng, is_lazy):
    x, days = rng.random(300), pd.Series(pd.date_range("2020", periods=300))
    X = pd.DataFrame({"x": x.astype(str), "day": days.dt.date, "iso": days.astype(str)[::-1].to_numpy()})
    X = dd.from_pandas(X, npartitions=2) if is_lazy else X
    assert SymbolicRegressor().fit(X, x + days.index / 100).score(X, x + days.index / 100) > 0.999
    with pytest.raises(ValueError, match="'x'.*number"):
        SymbolicRegressor().fit(pd.DataFrame({"x": ["?", *x[1:]]}), x)


@pytest.mark.parametrize(
    "spell",
    [
        lambda k: pd.cut(np.append(k[:-1], 9), [-1, 0, 1, 2]),
        lambda k: np.array(["a", "", "c"])[k],
        lambda k: pd.Categorical(k == 1),
        lambda k: pd.Categorical(pd.date_range("2024", periods=3)[k]),
        lambda k: pd.period_range("2024-01", periods=2, freq="M")[1 * (k == 1)],
        lambda k: pd.date_range("2024", periods=2, freq="h", tz="Asia/Tokyo")[1 * (k == 1)],
    ],
)
def test_odd_columns_mean_the_same_everywhere(rng, spell):
    k, scope = np.append(rng.integers(3, size=99), 0), {}
    X, y = pd.DataFrame({"c": spell(k)}), 3.0 * (k == 1)
    model = SymbolicRegressor().fit(X, y)
    exec(model.formula_.to_python(), scope)
    function = sympy.lambdify(sympy.Symbol("c"), model.to_sympy())
    for values in (
        model.predict(pa.Table.from_pandas(X)),
        model.formula_(X),
        scope["formula"](X["c"]),
        function(X["c"]),
    ):
        np.testing.assert_allclose(values, y, atol=1e-6)


def test_a_label_for_each_period_does_not_spoil_a_forecast(rng):
    days = pd.Series(pd.date_range("2024-01-01", periods=3000, freq="2h"))
    X = pd.DataFrame({"day": days, "month": days.dt.month.astype("category"), "x": rng.random(3000)})
    y = X.index / 300 + X["x"] + 0.1 * rng.standard_normal(3000)
    assert np.abs(fused().fit(X[:2100], y[:2100]).predict(X[2100:]) - y[2100:]).max() < 0.8


def test_arrow_dates_and_categories_pass_through_xarray(rng):
    days = pd.Series(pd.date_range("2020", periods=300).date, dtype="date32[pyarrow]")
    frame = pd.DataFrame({"day": days, "kind": pd.Categorical(rng.choice(["a", "b"], 300))})
    y = frame.index + 50.0 * (frame["kind"] == "a")
    grid = frame.assign(y=y).to_xarray()
    model = StagewiseSymbolicRegressor().fit(grid[["day", "kind"]], grid["y"])
    np.testing.assert_allclose([model.predict(grid), model.predict(frame)], [y, y], atol=1e-6)


@pytest.mark.parametrize(("labels", "passes"), [(5, 2), (50_000, 3)])
def test_only_rare_labels_take_a_pass_of_their_own(labels, passes, rng, monkeypatch):
    monkeypatch.setattr(sys.modules["blackrubby_dask.data.survey"], "_PLENTY_ROWS", 30_000)
    codes, effects, made = rng.integers(labels, size=200_000), rng.standard_normal(labels), []
    run = Table.run
    monkeypatch.setattr(Table, "run", lambda table, wanted: made.append(len(table)) or run(table, wanted))
    X, y = pd.DataFrame({"kind": codes.astype(str)}), effects[codes] + 0.1 * rng.standard_normal(len(codes))
    model = BlackRubbyRegressor(16, use_symbolic=False, patch_megabytes=0).fit(X, y)
    assert len(made) == passes and model.score(X, effects[codes]) > 0.9


def test_counting_a_frame_reads_one_column_of_each_input(rng):
    frame, reads = pd.DataFrame(rng.random((200, 4)), columns=list("abcy")), []

    def read(start, columns=None):
        reads.append(set(frame if columns is None else columns))
        return frame[start : start + 100][list(frame) if columns is None else columns]

    lazy = dd.from_map(read, [0, 100], meta=frame[:0])
    StagewiseSymbolicRegressor().fit(lazy.drop(columns="y"), lazy["y"])
    assert reads[0] <= {"a", "y"} and reads[-1] == set(frame)


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_a_bad_target_among_several_is_named(value, rng):
    with pytest.raises(ValueError, match="Column 'bad' of y"):
        BlackRubbyRegressor(8).fit(rng.random(9), pd.DataFrame({"good": rng.random(9), "bad": value}))


@pytest.mark.parametrize("name", ["version", "str"])
def test_labels_that_differ_by_a_zero_stay_apart(name):
    X = pd.DataFrame({name: ["1.0.1", "1.1.0", "1.1", "1.1.1"] * 10})
    y = np.tile([1.0, 5, 9, 20], 10)
    model, scope = SymbolicRegressor().fit(X, y), {}
    exec(model.formula_.to_python(), scope)
    np.testing.assert_allclose(model.predict(X), y)
    np.testing.assert_allclose(scope["formula"](X[name]), y)


def test_terms_that_were_fitted_apart_add_up():
    X = pd.DataFrame({"day": pd.date_range("2020-01-01", periods=60), "kind": list("abc") * 20})
    y = np.arange(60.0) + 9 * (X.kind == "c")
    terms = [SymbolicRegressor().fit(X[rows], y[rows]) for rows in (slice(30), slice(31, None))]
    np.testing.assert_allclose(additive_predict(X, 1, terms, [2, 3]), 1 + 5 * y, atol=1e-8)
    with pytest.raises(ValueError, match="same order"):
        additive_predict(X, 1, [terms[0], SymbolicRegressor().fit(X[["kind", "day"]], y)], [2, 3])


def test_a_loaded_form_reads_as_it_did(rng, tmp_path):
    X = pd.DataFrame({"x": rng.random(60), "kind": list("ab") * 30})
    model = QUICK["rubby"]().fit(X, 2.37 * X.x + 3.61 * (X.kind == "b"))
    model.save(tmp_path / "model.json")
    assert "kind == " in model.form_ and load(tmp_path / "model.json").form_ == model.form_


def test_past_the_most_labels_a_column_keeps_those_of_its_sample(rng, monkeypatch):
    monkeypatch.setattr("blackrubby_dask.learners.encoding.effects._MOST_LABELS", 500)
    rows = 60_000
    is_common = rng.random(rows) < 0.5
    places = np.where(is_common, rng.integers(40, size=rows), 40 + np.arange(rows))
    frame = pd.DataFrame(
        {"label": places.astype(str), "y": places % 7 * is_common + rng.normal(0, 0.1, rows)}
    )
    lazy = dd.from_pandas(frame, npartitions=4)
    monkeypatch.setattr("blackrubby_dask.data.table._TASK_CELLS", 2**15)
    model = fused(bandwidth=1.0).fit(lazy[["label"]], lazy["y"])
    assert len(model._fit.encoder.effects[0].codes) < rows / 4
    assert model.score(frame[is_common], frame.y[is_common]) > 0.95
