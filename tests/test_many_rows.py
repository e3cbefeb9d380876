"""The sampled Gram matrix, longer training, the log-like scale and the trees."""

import dask.array as da
import numpy as np
import pytest

from blackrubby_dask import BlackRubbyRegressor, bootstrap, load, native
from blackrubby_dask.learners.ridge.solvers import sampled


def fused(**parameters):
    return BlackRubbyRegressor(**{"expansion_dim": 64, "use_symbolic": False} | parameters)


@pytest.mark.parametrize("rounded", [False, True])
def test_a_sweep_matches_numpy(rng, rounded):
    turns, probes, x = (rng.standard_normal(shape) for shape in [(37, 3), (74, 2), (1100, 3)])
    weights, given = rng.random(1100), rng.standard_normal((1100, 2))
    phases, values = 2 * np.pi * x @ turns.T, given.copy()
    features = np.stack([np.cos(phases), np.sin(phases)], axis=2)
    pulls = native.sweep(turns, probes, x, weights, values, rounded=rounded, by_frequency=True)
    np.testing.assert_allclose(
        values, given - features.reshape(1100, -1) @ probes, atol=1e-3 if rounded else 1e-11
    )
    by_phase = 2 * np.pi * (features[..., 0] * probes[1::2, 0] - features[..., 1] * probes[::2, 0])
    slopes = np.concatenate([features, by_phase[..., None] * x[:, None]], axis=2)
    np.testing.assert_allclose(
        pulls, np.tensordot(weights * values[:, 0], slopes, 1), atol=0.2 if rounded else 1e-8
    )


def awkward(kind, rng, rows):
    X = rng.standard_t(2.5, (rows, 4)) if kind == "heavy tails" else rng.standard_normal((rows, 4))
    is_rare = np.arange(rows) < (rows // 1000 if kind == "rare subgroup" else 0)
    X[is_rare] += 9
    y = np.sin(X[:, 0] * X[:, 1]) + np.tanh(X[:, 2]) + 5 * is_rare * np.cos(X[:, 3])
    weights = np.exp(3 * rng.standard_normal(rows)) if kind == "spread weights" else np.ones(rows)
    groups = rng.integers(50, size=rows) if kind == "groups" else None
    return X, y + 0.1 * rng.standard_normal(rows), weights, groups


@pytest.mark.parametrize("kind", ["plain", "heavy tails", "rare subgroup", "spread weights", "groups"])
def test_the_sampled_gram_matrix_fits_as_well_as_the_exact_one(kind, rng, monkeypatch):
    data, (X, y, _, _) = awkward(kind, rng, 150_000), awkward(kind, rng, 30_000)
    model, verdicts, judge = fused(alpha=1e-3, bandwidth=1.0), [], sampled.StandIn.is_faithful
    monkeypatch.setattr(sampled.StandIn, "is_faithful", lambda *given: verdicts.append(judge(*given)) or True)
    quick = model.fit(*data).predict(X)
    monkeypatch.setattr(sampled, "_MOST_SHARE", 0)
    exact = model.fit(*data).predict(X)
    assert verdicts == [True] and np.linalg.norm(quick - y) == pytest.approx(
        np.linalg.norm(exact - y), rel=0.005
    )


def test_an_unfaithful_stand_in_gives_way_to_the_exact_gram_matrix(rng, monkeypatch):
    X, y, _, _ = awkward("plain", rng, 60_000)
    model = fused(alpha=1e-3, bandwidth=1.0)
    monkeypatch.setattr(sampled, "_SAMPLING", 0.05)
    starved = model.fit(X, y).predict(X[:99])
    monkeypatch.setattr(sampled, "_MOST_SHARE", 0)
    np.testing.assert_array_equal(starved, model.fit(X, y).predict(X[:99]))


def test_more_rows_train_a_better_kernel_in_three_readings(rng):
    X, inner, reads = rng.standard_normal((125_000, 6)), rng.standard_normal((6, 40)) / 2, []
    y = np.sin(X @ inner + np.arange(40)).sum(axis=1) + 0.05 * rng.standard_normal(len(X))
    lazy = da.from_array(X[5000:], (-1, -1)).map_blocks(lambda block: reads.append(1) or block, meta=X[:0])
    few = fused(patch_megabytes=0).fit(X[5000:8000], y[5000:8000])
    many = fused(use_symbolic=True, sym_generations=2).fit(lazy, y[5000:])
    assert 1 - many.score(X[:5000], y[:5000]) < 0.5 * (1 - few.score(X[:5000], y[:5000])) and len(reads) == 3


@pytest.mark.parametrize("sign", [1, -1])
def test_a_log_like_scale_still_predicts_the_mean(sign, rng, tmp_path):
    X = rng.standard_normal((40_000, 8))
    mean, spread = sign * np.exp(X[:, 1:].sum(axis=1) / 3), np.where(X[:, 0] > 0, 0.6, 0.05)
    y = mean * np.exp(spread * rng.standard_normal(len(X)) - spread**2 / 2)
    model = fused(expansion_dim=32).fit(X, y)
    assert model._fit.model.link is not None
    for is_noisy in (X[:, 0] > 0.5, X[:, 0] < -0.5):
        assert model.predict(X[is_noisy]).sum() == pytest.approx(mean[is_noisy].sum(), rel=0.025)
    assert np.abs(model.predict(100 * X[:99])).max() < 100 * np.abs(y).max()
    model.save(tmp_path / "model.json")
    np.testing.assert_array_equal(load(tmp_path / "model.json").predict(X[:9]), model.predict(X[:9]))
    band = bootstrap(fused(expansion_dim=32), X, y, 30, 0).predict(X[:500])
    assert np.corrcoef(band["mean"], mean[:500])[0, 1] > 0.97


def test_a_tree_takes_the_best_cut_and_predicts_what_it_took(rng):
    binned = rng.integers(64, size=(3000, 3))
    y, weights = 3.0 * (binned[:, 1] > 40) + (binned[:, 2] > 9), np.ones(3000)
    y[:100], weights[:100] = 1e6, 0
    trees, left = native.trees.grow(binned, weights, y, 40, 0.5, 1)
    places = ((binned[:, trees.columns] > trees.cuts) << np.arange(6)[::-1]).sum(axis=2)
    np.testing.assert_allclose(
        trees.predict(binned), trees.values[np.arange(40), places].sum(axis=1), atol=1e-5
    )
    np.testing.assert_allclose(trees.predict(binned), y - left, atol=1e-9)
    assert left[100:].std() < 0.02


def test_trees_help_with_steps_and_leave_a_trend_whole(rng, tmp_path):
    X = rng.random((2500, 5))
    truth = 6 * X[:, 0] + 2.0 * (X[:, 1] > 0.4) * (X[:, 2] > 0.6) + (X[:, 3] > 0.5)
    y = truth + 0.2 * rng.standard_normal(2500)
    model, bare = (fused(patch_megabytes=size).fit(X[:1500], y[:1500]) for size in (100, 0))
    assert np.std(model.predict(X[1500:]) - truth[1500:]) < np.std(bare.predict(X[1500:]) - truth[1500:])
    lower, upper = model.predict_interval(X[1500:])
    assert np.mean((lower < y[1500:]) & (y[1500:] < upper)) == pytest.approx(0.9, abs=0.04)
    assert np.diff(model.predict([[2, 0.5, 0.5, 0.2, 0.5], [3, 0.5, 0.5, 0.2, 0.5]]))[0] == pytest.approx(
        6, abs=0.3
    )
    model.save(tmp_path / "model.json")
    np.testing.assert_array_equal(load(tmp_path / "model.json").predict(X[:7]), model.predict(X)[:7])


def test_wide_data_keeps_an_interaction_and_many_small_slopes(rng, tmp_path):
    X = rng.uniform(-1, 1, (2500, 260))
    truth = 3 * np.sin(3 * X[:, 7] * X[:, 211]) + 0.1 * X[:, 100:200].sum(axis=1)
    model = fused(expansion_dim=256).fit(X[:2000], truth[:2000] + 0.1 * rng.standard_normal(2000))
    assert np.std(model.predict(X[2000:]) - truth[2000:]) < 0.3
    assert set(np.argsort(model.feature_importances_)[-2:]) == {7, 211}
    model.save(tmp_path / "model.json")
    np.testing.assert_array_equal(load(tmp_path / "model.json").predict(X[:9]), model.predict(X[:9]))


def test_many_rows_of_few_inputs_can_train_a_kernel(rng):
    X = rng.integers(2, size=(600_000, 3))
    truth = X[:, 0] ^ X[:, 1] ^ X[:, 2]
    model = fused(expansion_dim=16).fit(X, truth + rng.standard_normal(len(X)))
    np.testing.assert_allclose(model.predict(X[:100]), truth[:100], atol=0.03)
