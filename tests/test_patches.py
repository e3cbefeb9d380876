"""Local ridges on what the global model misses."""

import dask
import dask.array as da
import numpy as np
import pandas as pd
import pytest

from blackrubby_dask import BlackRubbyRegressor, bootstrap, load, native
from blackrubby_dask.data import Rows
from blackrubby_dask.learners.patches import metric


def fused(**parameters):
    return BlackRubbyRegressor(**{"expansion_dim": 32, "use_symbolic": False} | parameters)


def terrain(rows, seed=0):
    X, waves = np.random.default_rng(seed).random((rows, 2)), np.random.default_rng(9).normal(0, 25, (2, 300))
    truth = np.sin(X @ waves + np.arange(300)).mean(axis=1) * 25 + 3 * X[:, 0]
    return X, truth + 0.1 * np.random.default_rng(seed + 1).standard_normal(rows), truth


def matern(scales, points, centres):
    distances = np.sqrt(((points[:, None] - centres) ** 2) @ scales[:, :-1].T)
    return ((1 + distances) * np.exp(-distances)) @ scales[:, -1]


def test_the_native_kernels_match_numpy(rng):
    scales, points, centres = rng.random((2, 4)), rng.standard_normal((50, 3)), rng.standard_normal((37, 4))
    expected = matern(scales, points, centres[:, :3])
    np.testing.assert_allclose(native.matern(scales, points, centres[:, :3]), expected, rtol=1e-5)
    tree = np.array([[1, 0.2, 1, 2], [-1, 0, 0, 20], [-1, 0, 20, 37]])
    is_own = (np.arange(37) < 20) == (points[:, 1:2] <= 0.2)
    np.testing.assert_allclose(
        native.patch_sums(scales, tree, points, centres), (expected * is_own) @ centres[:, 3], atol=1e-5
    )
    for broken in ([[1, 0.2, 0, 0]], [[3, 0, 1, 1], [-1, 0, 0, 1]], [[-1, 0, 0, 38]], [[np.nan] * 4]):
        with pytest.raises(ValueError, match="invalid"):
            native.patch_sums(scales, np.array(broken), points, centres)


def test_the_metrics_gradients_match_finite_differences(rng):
    batch, owners = (
        Rows(rng.random((30, 3)), rng.standard_normal(30), rng.uniform(0.5, 2, 30)),
        np.array([0, 1, 1]),
    )
    process = metric.Process(*(0.3 * rng.standard_normal(shape) for shape in [(2, 2), 2, 1]))
    gain, slopes = metric.gradients(process, owners, batch)
    for values, expected in zip(process, slopes, strict=True):
        for place in np.ndindex(values.shape):
            values[place] += 1e-6
            assert 30 * (gain - metric.gradients(process, owners, batch)[0]) / 1e-6 == pytest.approx(
                expected[place], abs=1e-3
            )
            values[place] -= 1e-6


def test_patches_fit_fine_detail_and_are_part_of_the_whole_model(tmp_path):
    (X, y, _), (new, observed, truth) = terrain(6000), terrain(2000, 2)
    model = fused().fit(X, y)
    assert (
        np.std(model.predict(new) - truth)
        < 0.15
        < 0.4
        < np.std(fused(patch_megabytes=0).fit(X, y).predict(new) - truth)
    )
    lower, upper = model.predict_interval(new)
    assert np.mean((lower < observed) & (observed < upper)) == pytest.approx(0.9, abs=0.035)
    model.save(tmp_path / "model.json")
    np.testing.assert_array_equal(load(tmp_path / "model.json").predict(new)[:7], model.predict(new[:7]))
    bootstrap(fused(), X, y, 50, 0).save(tmp_path / "band.json")
    band = load(tmp_path / "band.json").predict(new)
    assert np.mean((band["lower"] < truth) & (truth < band["upper"])) > 0.85
    far, inner = np.array([[3.0, 0.5]]), model._fit.model
    assert abs(inner.patches.predict(far, inner.ridge.predict(far))[0]) < 0.01


def test_noise_and_its_copies_get_no_patches(rng):
    X, y = rng.random((3000, 3)), rng.standard_normal(3000)
    assert fused().fit(np.tile(X, (2, 1)), np.tile(y, 2))._fit.model.patches is None


def test_the_size_is_bounded_and_no_scheduler_changes_the_patches(client, tmp_path):
    X, y, truth = terrain(40_000)
    remote = fused(patch_megabytes=0.3).fit(da.from_array(X, (9000, 2)), y)
    with dask.config.set(scheduler="sync"):
        local = fused(patch_megabytes=0.3).fit(da.from_array(X, (9000, 2)), y)
    np.testing.assert_array_equal(remote.predict(X[:99]), local.predict(X[:99]))
    local.save(tmp_path / "model.json")
    assert (tmp_path / "model.json").stat().st_size < 0.35e6 and np.std(local.predict(X) - truth) < 0.15


def test_held_out_rows_stay_out_beside_labels(rng):
    labels = rng.integers(600, size=8000)
    X = pd.DataFrame({"site": labels.astype(str), "x": rng.random(8000)})
    y = np.sin(6 * X["x"] + labels) + 0.3 * rng.standard_normal(8000)
    model = fused().fit(X[:6000], y[:6000])
    lower, upper = model.predict_interval(X[6000:])
    assert model.score(X[6000:], y[6000:]) > 0.2 and ((lower < y[6000:]) & (y[6000:] < upper)).mean() > 0.875
