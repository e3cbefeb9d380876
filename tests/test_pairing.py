"""Columns are matched by name, and rows are paired rightly or refused."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xarray as xr
from distributed import wait
from helpers import QUICK, wavy
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import StackingRegressor

from blackrubby_dask import SymbolicRegressor, bootstrap

X, y = wavy(600)
FRAME = pd.DataFrame(X, columns=["a", "b", "c"])
NAMED = {
    "arrow": pa.Table.from_pandas,
    "arrow batch": pa.RecordBatch.from_pandas,
    "polars": pl.from_pandas,
    "records": lambda frame: frame.to_records(index=False),
    "data array": lambda frame: xr.DataArray(frame, dims=("row", "column")),
    "features first": lambda frame: xr.DataArray(frame, dims=("row", "column")).T,
}


@pytest.mark.parametrize("container", NAMED)
@pytest.mark.parametrize("name", ["fused", "rubby", "stagewise"])
def test_any_frame_with_names_is_matched_by_them(name, container):
    convert, reordered = NAMED[container], FRAME[["c", "a", "b"]]
    on_pandas, on_other = QUICK[name]().fit(FRAME, y), QUICK[name]().fit(convert(FRAME), y)
    expected = on_pandas.predict(FRAME)
    for predicted in (on_pandas.predict(convert(reordered)), on_other.predict(reordered)):
        np.testing.assert_allclose(predicted, expected, atol=1e-7)
    assert on_pandas.score(convert(reordered), y) == pytest.approx(on_pandas.score(FRAME, y))


def test_arrow_and_polars_columns_nulls_and_formulas():
    table = pl.from_pandas(FRAME.assign(y=np.where(np.arange(600) == 5, np.nan, y), g=np.arange(600) // 2))
    for target in (table["y"], table.to_arrow()["y"], pa.array(table["y"].to_list())):
        model = SymbolicRegressor(nan_policy="omit").fit(table.select("a", "b", "c"), target)
        assert model.n_omitted_ == 1
    for frame in (table.select("c", "b", "a"), table.select("c", "b", "a").to_arrow()):
        np.testing.assert_array_equal(model.formula_.evaluate(frame), model.predict(FRAME))
    assert (
        bootstrap(model, table.select("a", "b"), table["y"], 3, groups=table["g"].cast(str)).n_bootstrap == 3
    )
    with pytest.raises(TypeError, match="collect"):
        model.predict(table.lazy())


@pytest.mark.parametrize("name", ["rubby", "sparse"])
def test_an_unnamed_fit_goes_by_position(name):
    frame = pd.DataFrame(X, columns=["x2", "x0", "x1"])
    model = QUICK[name]().fit(frame.to_numpy(), y)
    for predicted in (model.predict(frame), model.formula_.evaluate(frame)):
        np.testing.assert_array_equal(predicted, model.predict(X))


@pytest.mark.parametrize("name", QUICK)
def test_meta_estimators_take_the_series(name):
    wrapped = TransformedTargetRegressor(QUICK[name](), func=np.negative, inverse_func=np.negative)
    stacked = StackingRegressor([("only", QUICK[name]())], cv=2)
    X, y = wavy(1000)
    frame = pd.DataFrame(X, columns=["a", "b", "c"])
    assert min(model.fit(frame, y).score(frame, y) for model in (wrapped, stacked)) > 0.85
    assert type(wrapped.regressor_.predict(frame)) is pd.Series


def lazy_frame(rows=6000):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.random((rows, 3)), columns=["a", "b", "c"]).assign(
        key=rng.integers(50, size=rows)
    )
    return dd.from_pandas(frame.assign(y=2 * frame.a - frame.b), npartitions=5)


def is_the_law(*data):
    return np.allclose(
        SymbolicRegressor(max_poly_degree=1, strategy="exhaustive").fit(*data).predict([[1, 0], [0, 1]]),
        [2, -1],
    )


LOOKUP = dd.from_pandas(pd.DataFrame({"key": range(50), "z": 1.0}), npartitions=4)
SHUFFLES = {
    "set_index": lambda frame: frame.set_index("key"),
    "merge": lambda frame: frame.merge(LOOKUP, on="key"),
    "sort_values": lambda frame: frame.sort_values("key"),
    "shuffle": lambda frame: frame.shuffle("key"),
}


@pytest.mark.xdist_group("cluster")
@pytest.mark.parametrize("on_cluster", [False, True])
@pytest.mark.parametrize("step", SHUFFLES)
def test_shuffled_rows_are_paired_or_refused(request, step, on_cluster):
    if on_cluster:
        request.getfixturevalue("client")
    frame = SHUFFLES[step](lazy_frame())
    inputs, both, kept = frame[["a", "b"]], frame[["a", "b", "y"]].values, frame.persist()
    if on_cluster:
        # On Python 3.11, Dask's optimiser can deadlock against that of a scheduler in the same process.
        wait(kept)
    assert is_the_law(inputs, frame.y, 1 + frame.c)
    assert is_the_law(both[:, :2], both[:, 2])
    assert is_the_law(kept[["a", "b"]].values, kept.y.values)
    for data in [
        (inputs.values, frame.y.values),
        (inputs, frame.y.values),
        (inputs.repartition(npartitions=2), frame.y),
        (inputs, frame.y.compute().to_numpy()),
        (inputs, lazy_frame().y),
    ]:
        with pytest.raises(ValueError, match="same shuffle|another order"):
            is_the_law(*data)


def test_frames_sorted_apart_by_distinct_labels_are_paired():
    frame = lazy_frame()
    assert is_the_law(frame[["a", "b", "c"]].set_index("c"), frame[["y", "c"]].set_index("c").y)


@pytest.mark.parametrize(
    "step",
    [
        lambda frame: frame.repartition(partition_size="300kB"),
        lambda frame: frame.nlargest(500, "c"),
        lambda frame: frame.drop_duplicates(),
        lambda frame: frame.assign(c=frame.c.where(frame.c > 0.1)).dropna(),
        lambda frame: frame.groupby("key").mean(split_out=2),
        lambda frame: frame.sample(frac=0.5, random_state=0),
        lambda frame: frame.head(900, compute=False),
        lambda frame: dd.concat([frame, frame]),
        lambda frame: frame.loc[:13_000],
    ],
    ids=[
        "repartition",
        "nlargest",
        "drop_duplicates",
        "dropna",
        "groupby",
        "sample",
        "head",
        "concat",
        "loc",
    ],
)
def test_steps_that_depend_on_other_columns(step):
    frame = step(lazy_frame(20_000))
    assert is_the_law(frame[["a", "b"]], frame.y)


@pytest.mark.parametrize(
    "labels",
    [np.arange(600), np.arange(600) // 3, [f"row {i}" for i in range(600)]],
    ids=["numbers", "repeats", "text"],
)
def test_the_same_labels_in_another_order_are_refused(labels):
    inputs = FRAME[["a", "b"]].set_axis(labels)
    target = 2 * inputs.a - inputs.b
    shuffled = target.sample(frac=1, random_state=0)
    lazy, in_parts = (
        dd.from_pandas(inputs, npartitions=3, sort=False),
        lambda n: dd.from_pandas(shuffled, npartitions=n, sort=False),
    )
    for data in [
        (inputs, shuffled),
        (inputs, target, shuffled.abs()),
        (lazy, shuffled),
        (lazy, in_parts(3)),
        (lazy, in_parts(2)),
    ]:
        with pytest.raises(ValueError, match=r"another order.*\.loc\[X.index\]"):
            is_the_law(*data)
    assert is_the_law(lazy, target) and is_the_law(inputs, target.set_axis(np.arange(600) + 9999))


def test_labels_of_another_type_or_in_a_coordinate_are_compared_too():
    dates = pd.date_range("2020", periods=600, unit="ns", name="time")
    inputs = FRAME[["a", "b"]].set_axis(dates)
    shuffled = (2 * inputs.a - inputs.b).sample(frac=1, random_state=0)
    for data in [
        (inputs, shuffled.set_axis(shuffled.index.as_unit("s"))),
        (inputs, shuffled.to_xarray()),
        (xr.DataArray(inputs), shuffled),
    ]:
        with pytest.raises(ValueError, match="another order"):
            is_the_law(*data)


def test_a_shuffle_behind_a_scalar_reorders_nothing():
    frame = lazy_frame()
    assert is_the_law(frame[["a", "b"]] + 0 * frame.key.nunique(), frame.y.compute().to_numpy())


def test_rows_with_text_labels_are_not_taken_for_features():
    stations = xr.DataArray(X[:, :2], {"station": [f"s{i}" for i in range(600)]}, ("station", "band"))
    model = SymbolicRegressor().fit(stations, y)
    np.testing.assert_array_equal(model.predict(stations[:2]), model.predict(X[:2, :2]))
