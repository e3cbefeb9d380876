"""Every estimator, on the inputs that break similar libraries."""

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from helpers import QUICK, refuse_to_compute, wavy
from sklearn.metrics import r2_score

X, y = wavy(900)
FRAME = pd.DataFrame(X, columns=["a", "b", "c"], index=np.arange(900) * 3 + 7).assign(y=y)
COLUMNS = ["a", "b", "c"]


@pytest.fixture(params=QUICK, scope="module")
def make(request):
    return QUICK[request.param]


@pytest.fixture(scope="module")
def expected(make):
    return make().fit(X, y).predict(X)


def unknown_chunks(array):
    lazy = da.from_array(array, 200)
    return lazy[da.ones(len(array), dtype=bool, chunks=200)]


def emptied():
    frame = dd.from_pandas(pd.concat([FRAME.assign(y=99.0), FRAME], ignore_index=True), npartitions=7)
    frame = frame[frame.y < 99]
    return frame[COLUMNS], frame.y


def read_only(array):
    array = array.copy()
    array.flags.writeable = False
    return array


LAYOUTS = {
    "pandas": lambda: (FRAME[COLUMNS], FRAME.y),
    "lists": lambda: (X.tolist(), y.tolist()),
    "misaligned": lambda: (da.from_array(X, (450, 2)), da.from_array(y, 451)),
    "unknown chunks": lambda: (unknown_chunks(X), unknown_chunks(y)),
    "frame and array": lambda: (dd.from_pandas(FRAME[COLUMNS], npartitions=4), da.from_array(y, 333)),
    "frame and numpy": lambda: (dd.from_pandas(FRAME[COLUMNS], npartitions=4), y),
    "frame and frame": lambda: (
        dd.from_pandas(FRAME[COLUMNS], npartitions=4),
        dd.from_pandas(FRAME[["y"]], npartitions=3),
    ),
    "unlike partitions": lambda: (
        dd.from_pandas(FRAME[COLUMNS], chunksize=450),
        dd.from_pandas(FRAME.y, chunksize=451),
    ),
    "emptied": emptied,
    "nullable": lambda: (
        FRAME[COLUMNS].astype({"a": "Float64", "b": "float64[pyarrow]"}),
        FRAME.y.astype("Float64"),
    ),
    "big-endian": lambda: (read_only(X.astype(">f8")), read_only(y)),
    "reversed": lambda: (X[::-1].copy()[::-1], y[::-1].copy()[::-1]),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_any_layout_gives_the_same_model(make, expected, layout):
    inputs, target = LAYOUTS[layout]()
    model = make().fit(inputs, target)
    with dask.config.set(scheduler=refuse_to_compute):
        predicted = model.predict(inputs)
    assert dask.is_dask_collection(predicted) == dask.is_dask_collection(inputs)
    np.testing.assert_allclose(dask.compute(predicted)[0], expected, atol=1e-7)
    assert model.score(inputs, target) == pytest.approx(r2_score(y, expected))


def test_memory_mapped_and_one_dimensional_input(make, tmp_path):
    np.save(tmp_path / "x.npy", X[:, 0])
    mapped = np.load(tmp_path / "x.npy", mmap_mode="r")
    lazy = make().fit(da.from_array(X[:, 0], 300), y).predict(da.from_array(X[:, 0], 300))
    np.testing.assert_allclose(make().fit(mapped, y).predict(mapped), lazy, atol=1e-7)


def test_integer_and_boolean_columns_equal_their_float_copy(make):
    frame = pd.DataFrame({"a": (X[:, 0] * 99).astype(int), "b": X[:, 1] > 0, "c": X[:, 2].astype("f4")})
    typed = frame.astype({"a": "Int64", "b": "boolean"}).assign(d=frame.b.astype("bool[pyarrow]"))
    frame = frame.assign(d=frame.b)
    np.testing.assert_array_equal(
        make().fit(typed, y).predict(typed), make().fit(frame.astype(float), y).predict(frame)
    )


def test_many_small_parquet_files_stay_paired(make, expected, tmp_path):
    padded = FRAME.assign(**{f"text{i}": "filler" * 9 for i in range(12)})
    dd.from_pandas(padded, npartitions=30).to_parquet(tmp_path, name_function=lambda i: f"{i:03}.parquet")
    frame = dd.read_parquet(tmp_path)
    model = make().fit(frame[COLUMNS], frame["y"])
    result = frame.assign(p=model.predict(frame[COLUMNS])).compute()
    np.testing.assert_allclose(result.p, expected, atol=1e-7)
    np.testing.assert_array_equal(result.index, FRAME.index)


def test_rows_stay_paired_when_their_order_changes_between_computes(make):
    frame = dd.from_pandas(FRAME, npartitions=5).map_partitions(
        lambda part: part.sample(frac=1), meta=FRAME[:0]
    )
    for shuffled in (frame, frame.shuffle("a")):
        assert make().fit(shuffled[COLUMNS], shuffled.y).score(shuffled[COLUMNS], shuffled.y) > 0.9


def test_unequal_lengths_are_both_named(make):
    with pytest.raises(ValueError, match="900 rows, but y has 899"):
        make().fit(unknown_chunks(X), da.from_array(y[1:], 100))
    with pytest.raises(ValueError, match="no rows"):
        make().fit(X[:0], y[:0])


@pytest.mark.parametrize("column", ["text", pd.Categorical(["u"] * 900), pd.Timestamp("2020-01-01")])
def test_a_target_that_is_no_number_is_refused_by_name_before_computing(make, column):
    frame = dd.from_pandas(FRAME.assign(place=column), npartitions=2)
    with (
        dask.config.set(scheduler=refuse_to_compute),
        pytest.raises(ValueError, match="not numeric.*'place'"),
    ):
        make().fit(frame[COLUMNS], frame.place)


@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_non_finite_rows_are_named_or_omitted(make, bad):
    spoiled = FRAME.copy()
    spoiled.iloc[700, 1] = bad
    frame = dd.from_pandas(spoiled, npartitions=4)
    with pytest.raises(ValueError, match="'b'.*non-finite"):
        make(nan_policy="raise").fit(frame[COLUMNS], frame.y)
    model = make(nan_policy="omit").fit(frame[COLUMNS], frame.y)
    assert (model.n_samples_, model.n_omitted_) == (899, 1)
    reference = make().fit(np.delete(X, 700, 0), np.delete(y, 700))
    np.testing.assert_allclose(
        model.predict(frame[COLUMNS]).compute(),
        np.where(np.arange(900) == 700, np.nan, reference.predict(X)),
        atol=1e-7,
    )
    with pytest.raises(ValueError, match="non-finite"):
        reference.set_params(nan_policy="raise").predict(spoiled[COLUMNS])


def test_columns_are_matched_by_name(make, expected):
    model = make().fit(FRAME[COLUMNS], y)
    np.testing.assert_allclose(model.predict(FRAME[["c", "y", "a", "b"]]), expected, atol=1e-7)
    with pytest.raises(ValueError, match=r"lacks.*\['b'\]"):
        model.predict(FRAME[["a", "y", "c"]])
    for numbered in (pd.DataFrame(X, columns=[2, 0, 1]), pd.DataFrame(X, columns=["x2", "x0", "x1"])):
        reordered = numbered.sort_index(axis=1)
        np.testing.assert_allclose(make().fit(numbered, y).predict(reordered), expected, atol=1e-7)


def test_a_lazy_result_keeps_its_model(make):
    lazy, model = da.from_array(X, 300), make()
    first = model.fit(X, y).predict(lazy)
    second = model.fit(X, y + 100).predict(lazy)
    assert (second - first).mean().compute() == pytest.approx(100, abs=0.1)


def test_the_sample_represents_sorted_rows(make):
    inputs, target = wavy(60_000)
    order = np.argsort(target)
    assert (
        make().fit(da.from_array(inputs[order], 5000), da.from_array(target[order], 5000)).score(X, y) > 0.85
    )


@pytest.mark.parametrize("name", ["fused", "sparse", "stagewise", "backfitting", "recursive"])
def test_fit_reads_the_data_twice_and_once_more_for_a_search(name):
    reads = []
    inputs, target = wavy(30_000)
    lazy = da.from_array(np.column_stack([inputs, target]), (10_000, -1))
    lazy = lazy.map_blocks(lambda block: reads.append(len(block)) or block, meta=inputs[:0])
    QUICK[name]().fit(lazy[:, :3], lazy[:, 3])
    assert sum(reads) <= (2 + (name == "fused")) * 30_000
