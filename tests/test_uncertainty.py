from collections import Counter

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from helpers import QUICK, quick_fused, quick_rubby, refuse_to_compute, wavy

from blackrubby_dask import SymbolicRegressor, bootstrap
from blackrubby_dask.additive import (
    AbsoluteError,
    StagewiseSymbolicRegressor,
    bootstrap_additive,
    bootstrap_predict_additive,
)

POINTS = np.random.default_rng(5).uniform(-0.8, 0.8, (20, 2))


def simulate(rows, seed, groups=None):
    rng = np.random.default_rng(seed)
    X = rng.uniform(-1, 1, (rows, 2))
    noise = (0.3 + np.abs(X[:, 0])) * rng.standard_normal(rows)
    return X, 3 * X[:, 0] - 2 * X[:, 1] + 2 + 0.3 * (
        noise if groups is None else noise + rng.standard_normal(rows)[groups]
    )


@pytest.mark.parametrize(("rows", "group_count"), [(150, None), (12_000, None), (3000, 60)])
@pytest.mark.parametrize(
    "model",
    [quick_fused(alpha=0.01, use_symbolic=False), SymbolicRegressor(3, 1, False, strategy="exhaustive")],
    ids=["fused", "sparse"],
)
def test_the_spread_is_that_of_fresh_data_sets(model, rows, group_count):
    groups = group_count and np.arange(rows) % group_count
    truth = np.std([model.fit(*simulate(rows, seed, groups)).predict(POINTS) for seed in range(120)], axis=0)
    labels = None if groups is None else [f"station {g}" for g in groups]
    results = [bootstrap(model, *simulate(rows, seed, groups), 150, seed, groups=labels) for seed in range(4)]
    assert np.mean([result.predict(POINTS)["std"] / truth for result in results]) == pytest.approx(1, abs=0.2)


def test_inclusion_probabilities_match_a_plain_loop(rng):
    X = rng.standard_normal((1500, 3))
    X[:, 2] = X[:, 1] + 0.15 * X[:, 2]
    y = X[:, 0] + 0.3 * X[:, 1] + 0.07 * X[:, 0] * X[:, 1] + rng.standard_normal(1500)
    model, counts = StagewiseSymbolicRegressor(2), Counter()
    for rows in rng.integers(1500, size=(400, 1500)):
        # Exact copies would count as one row.
        model.fit(X[rows] + 1e-9 * rng.random((1500, 3)), y[rows])
        counts.update({name for term in model.terms_ for name in term.selected_features_})
    result = bootstrap(model, X, y, 1000, 0)
    assert sum(0.15 < share < 0.85 for share in result.inclusion_probabilities.values()) >= 2
    for name, share in result.inclusion_probabilities.items():
        assert share == pytest.approx(counts[name] / 400, abs=0.1)
    interval = result.coefficient_intervals().loc["x0"]
    assert interval["lower"] < 1 < interval["upper"] and result.column_inclusion_probabilities["x0"] == 1


def test_the_search_runs_again_in_each_resample(rng):
    X = rng.uniform(0, 2, (300, 2))
    result = bootstrap(
        quick_rubby(), X, 2.3 * np.exp(-1.37 * X[:, 0]) + 0.01 * rng.standard_normal(300), 8, 0
    )
    assert (
        result.inclusion_probabilities["exp(-c*x0)"] > 0.5
        and result.column_inclusion_probabilities["x1"] < 0.5
    )
    assert bootstrap(quick_fused(), *wavy(200), 5).inclusion_probabilities == {}


@pytest.mark.xdist_group("cluster")
@pytest.mark.parametrize("name", QUICK)
def test_bands_are_lazy_and_the_same_on_any_scheduler(client, name):
    X, y = wavy(9000)
    lazy = da.from_array(X, (2000, -1)), da.from_array(y, 2000)
    options = {"n_bootstrap": 4, "random_state": 1, "sample_weight": 1 + X[:, 0] ** 2}
    result = bootstrap(QUICK[name](), *lazy, **options)
    with dask.config.set(scheduler=refuse_to_compute):
        band = result.predict(lazy[0][:50], alpha=0.2)
    with dask.config.set(scheduler="sync"):
        members = bootstrap(QUICK[name](), *lazy, **options).ensemble.predict(X[:50])
        np.testing.assert_array_equal(members, result.ensemble.predict(X[:50]))
    expected = [members.mean(axis=1), members.std(axis=1), *np.quantile(members, [0.5, 0.1, 0.9], axis=1)]
    np.testing.assert_allclose(dask.compute(*band.values()), expected, atol=1e-12)


def test_failures_are_counted_and_explained():
    class Fragile(AbsoluteError):
        threshold = 0.0

        def initial_prediction(self, y):
            if y.mean() > self.threshold:
                raise ValueError("too high")
            return 0.0

    X, y = wavy(100)
    with pytest.warns(UserWarning, match="failed.*too high"):
        result = bootstrap(StagewiseSymbolicRegressor(loss=Fragile()), X, y - y.mean(), 20, 0)
    assert result.n_failed > 0 and result.n_failed + result.n_bootstrap == 20
    with pytest.raises(RuntimeError, match="All 3.*too high"):
        bootstrap(StagewiseSymbolicRegressor(loss=Fragile()), X, y + 9, 3)


def test_the_additive_views():
    X, y = wavy(300)
    model = StagewiseSymbolicRegressor(3)
    view = bootstrap_additive(model, X, y, 12, 0)
    assert not model.is_fitted_ and view["n_bootstrap"] == 12
    assert view["n_terms"].tolist() == [fitted.n_terms_ for fitted in view["models"]]
    band = bootstrap_predict_additive(view["models"], X)
    np.testing.assert_array_equal(band["predictions"], [fitted.predict(X) for fitted in view["models"]])
    np.testing.assert_array_equal(band["upper"], bootstrap(model, X, y, 12, 0).predict(X)["upper"])


@pytest.mark.parametrize("name", QUICK)
def test_prediction_intervals_cover_and_follow_the_noise(name):
    X, y = simulate(20_000, 1)
    lower, upper = QUICK[name]().fit(*simulate(8000, 0)).predict_interval(X)
    assert 0.88 < np.mean((lower <= y) & (y <= upper)) < 0.92
    is_quiet = np.abs(X[:, 0]) < 0.2
    assert (upper - lower)[is_quiet].mean() < 0.6 * (upper - lower)[np.abs(X[:, 0]) > 0.8].mean()


def test_a_lazy_frame_can_be_grouped_by_its_index():
    X, y = wavy(400)
    frame = dd.from_pandas(
        pd.DataFrame(X, np.arange(400) // 10, ["1", "a*b", "c"]).assign(y=y), npartitions=3
    )
    inputs = frame.drop(columns="y")
    view = bootstrap_additive(StagewiseSymbolicRegressor(), inputs, frame.y, 5, 0, groups=frame.index)
    assert {"`1`", "`a*b`*c"} <= view["inclusion_probabilities"].keys()
    assert bootstrap_predict_additive(view["models"], inputs)["predictions"].compute().shape == (5, 400)


@pytest.mark.parametrize("name", ["fused", "sparse", "huber"])
def test_one_group_is_refused(name):
    with pytest.raises(ValueError, match="two groups"):
        bootstrap(QUICK[name](), *wavy(100), 5, groups=np.zeros(100))


@pytest.mark.parametrize("count", [2, 4])
def test_a_few_groups_give_a_band_that_covers(count):
    groups, covered = np.arange(200) % count, []
    for seed in range(80):
        X, y = simulate(200, seed, groups)
        result = bootstrap(SymbolicRegressor(3, 1, False), X, y, 60, seed, groups=groups)
        band = result.predict([[0.0, 0.0]])
        covered.append(band["lower"] <= 2 <= band["upper"])
    assert 0.8 < np.mean(covered) < 0.99


def test_very_many_fused_resamples_stay_small(tmp_path):
    X, y = wavy(300)
    many, few = (bootstrap(quick_fused(expansion_dim=256), X, y, count, 0) for count in (5000, 200))
    many.save(tmp_path / "many.json")
    assert (tmp_path / "many.json").stat().st_size < 8e6
    np.testing.assert_allclose(
        type(many).load(tmp_path / "many.json").ensemble.predict(X)[:, :200],
        few.ensemble.predict(X),
        atol=1e-9,
    )
