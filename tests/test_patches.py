"""Local ridges on what the global model misses."""

import errno
from functools import partial

import dask
import dask.array as da
import numpy as np
import pandas as pd
import partd
import pytest
from scipy.stats import multivariate_normal

from blackrubby_dask import BlackRubbyRegressor, bootstrap, load
from blackrubby_dask.data import Rows, table
from blackrubby_dask.learners.patches import gathering, metric
from blackrubby_dask.native import patches as kernels


def fused(**parameters):
    return BlackRubbyRegressor(**{"expansion_dim": 32, "use_symbolic": False} | parameters)


def terrain(rows, seed=0):
    X, waves = np.random.default_rng(seed).random((rows, 2)), np.random.default_rng(9).normal(0, 25, (2, 300))
    truth = np.sin(X @ waves + np.arange(300)).mean(axis=1) * 25 + 3 * X[:, 0]
    return X, truth + 0.1 * np.random.default_rng(seed + 1).standard_normal(rows), truth


def matern(scales, points, centres):
    distances = np.sqrt(((points[:, None] - centres) ** 2) @ scales[:, :-1].T)
    return ((1 + distances) * np.exp(-distances)) @ scales[:, -1]


def residuals(rng, rows, noise=0.2):
    points = rng.standard_normal((rows, 3)).astype(np.float32)
    y = np.sin(2 * points[:, 0]) + 0.3 * rng.standard_normal(rows)
    return kernels.Residuals(rng.uniform(0.3, 2, (2, 4)), noise, points, y, rng.uniform(0.5, 2, rows))


def test_a_partition_is_a_tree_of_small_leaves(rng):
    points = np.column_stack([rng.standard_normal(3000), rng.integers(3, size=3000)]).astype(np.float32)
    nodes, order, ends = kernels.partition(points, np.arange(3000), np.ones(2), 100, rng)
    sizes = np.diff(ends, prepend=0)
    assert sorted(order) == list(range(3000)) and 0 < sizes.min() <= sizes.max() <= 100
    np.testing.assert_array_equal(
        kernels.leaves(nodes, points)[order], np.repeat(np.arange(len(ends)), sizes)
    )
    assert not np.isin(nodes[nodes[:, 0] >= 0, 1], points).any()
    for broken in ([[1, 0.2, 0, 0]], [[3, 0, 1, 1], [-1, 0, 0, 1]], [[-1, 7, 0, 0]], [[np.nan] * 4]):
        with pytest.raises(ValueError, match="invalid"):
            kernels.leaves(np.array(broken), points)


def test_a_patch_agrees_with_the_exact_process_at_its_centres_and_holds_no_row(rng):
    given = residuals(rng, 150)
    given.weights[:9] = 0
    centres, values = kernels.fit(given, 0.5, np.arange(150), np.array([150]))
    places, x = centres.boxes[0, :3] + centres.boxes[0, 3:] * centres.levels.T, given.points[9:]
    covariance = matern(given.metric, x, x) + np.diag(given.noise / given.weights[9:])
    exact = matern(given.metric, places, x) @ np.linalg.solve(covariance, given.y[9:])
    np.testing.assert_allclose(kernels.sums(given.metric, centres, np.zeros(70), places), exact, atol=2e-3)
    expected = matern(given.metric, given.points, places) @ centres.weights
    np.testing.assert_allclose(values, expected, atol=1e-4)
    np.testing.assert_allclose(
        kernels.sums(given.metric, centres, np.zeros(150), given.points), expected, atol=1e-4
    )
    assert np.abs(places[:, None] - given.points).max(axis=2).min() > 0.02


def test_a_leaf_past_the_limit_is_a_ridge(rng):
    given = residuals(rng, 3000, noise=0.1)
    _, values = kernels.fit(given, 0.05, np.arange(3000), np.array([3000]))
    assert np.std(values - np.sin(2 * given.points[:, 0])) < 0.17


def test_the_metrics_gradients_match_finite_differences(rng):
    batch, owners = Rows(*residuals(rng, 70)[2:]), np.array([0, 1, 1])
    process = metric.Process(*(0.3 * rng.standard_normal(shape) for shape in [(2, 2), 2, 1]))

    def surprise():
        covariance = matern(process.metric(owners), batch.x, batch.x)
        covariance += np.diag(process.noise_variance / batch.weights)
        return -multivariate_normal(cov=covariance).logpdf(batch.y)

    gain, slopes = metric.gradients(process, owners, batch, np.append(np.arange(70), [0, 0])[None])
    white = -multivariate_normal(cov=np.diag(1 / batch.weights)).logpdf(batch.y)
    assert 70 * gain == pytest.approx(white - (before := surprise()), abs=1e-2)
    for values, expected in zip(process, slopes, strict=True):
        for place in np.ndindex(values.shape):
            values[place] += 1e-5
            assert (surprise() - before) / 1e-5 == pytest.approx(expected[place], abs=1e-2)
            values[place] -= 1e-5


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
    far, inner = np.array([[3.0, -2.0]]), model._fit.model
    assert abs(inner.patches.predict(far, inner.ridge.predict(far))[0]) < 0.01


def test_noise_and_its_copies_get_no_patches(rng):
    X, y = rng.random((3000, 3)), rng.standard_normal(3000)
    assert fused().fit(np.tile(X, (2, 1)), np.tile(y, 2))._fit.model.patches is None


@pytest.fixture
def small_cells(monkeypatch):
    monkeypatch.setattr(gathering, "_CELL_ROWS", 15_000)


def test_the_size_is_bounded_and_neither_a_scheduler_nor_a_shuffle_changes_the_patches(
    client, small_cells, monkeypatch, tmp_path
):
    X, y, truth = terrain(40_000)
    fit = partial(fused(patch_megabytes=0.3).fit, da.from_array(X, (9000, 2)), y)
    remote = fit().predict(X[:999])
    with dask.config.set({"scheduler": "threads", "temporary-directory": str(tmp_path)}):
        np.testing.assert_array_equal(fit().predict(X[:999]), remote)
        monkeypatch.setattr(table, "_GATHERED_BYTES", 0)
        model = fit()
    np.testing.assert_array_equal(model.predict(X[:999]), remote)
    assert len(model._fit.model.patches.cells) > 2 and not list(tmp_path.iterdir())
    model.save(tmp_path / "model.json")
    assert (tmp_path / "model.json").stat().st_size < 0.35e6 and np.std(model.predict(X) - truth) < 0.15


@pytest.mark.parametrize(
    ("failure", "message"), [(OSError(errno.ENOSPC, "full"), "no room in"), (KeyboardInterrupt(), None)]
)
def test_a_failed_shuffle_leaves_no_files(small_cells, monkeypatch, tmp_path, failure, message):
    def fail(store, *arguments, **options):
        append(store, *arguments, **options)
        raise failure

    append, (X, y, _) = partd.File.append, terrain(30_000)
    monkeypatch.setattr(partd.File, "append", fail)
    monkeypatch.setattr(table, "_GATHERED_BYTES", 0)
    settings = {"scheduler": "sync", "temporary-directory": str(tmp_path)}
    with dask.config.set(settings), pytest.raises(type(failure), match=message):
        fused().fit(da.from_array(X, (9000, 2)), y)
    assert not list(tmp_path.iterdir())


def test_patches_serve_new_groups_where_held_out_groups_gain(rng):
    (X, y, _), (new, _, truth), groups = terrain(8000), terrain(2000, 2), rng.integers(40, size=8000)
    model = fused().fit(X, y + 0.1 * rng.standard_normal(40)[groups], groups=groups)
    assert np.std(model.predict(new) - truth) < 0.2


def test_held_out_rows_stay_out_beside_labels(rng):
    labels = rng.integers(600, size=8000)
    X = pd.DataFrame({"site": labels.astype(str), "x": rng.random(8000)})
    y = np.sin(6 * X["x"] + labels) + 0.3 * rng.standard_normal(8000)
    model = fused().fit(X[:6000], y[:6000])
    lower, upper = model.predict_interval(X[6000:])
    assert model.score(X[6000:], y[6000:]) > 0.2 and ((lower < y[6000:]) & (y[6000:] < upper)).mean() > 0.875
