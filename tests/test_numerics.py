"""Every estimator, on degenerate and badly scaled data."""

import dask.array as da
import numpy as np
import pytest
from helpers import QUICK, quick_fused, wavy

X, y = wavy(400)
ESTIMATORS = QUICK | {"learned": lambda **parameters: quick_fused(bandwidth=0, **parameters)}


@pytest.fixture(params=ESTIMATORS)
def make(request):
    return ESTIMATORS[request.param]


@pytest.mark.parametrize("level", [0.0, 7.25, -1e20])
def test_a_constant_target(make, level):
    model = make().fit(X, np.full(400, level))
    np.testing.assert_allclose(model.predict(3 * X), level, rtol=1e-12, atol=1e-12)
    assert np.isfinite(model.predict_interval(X)).all()


def test_constant_and_duplicated_columns(make):
    padded = np.column_stack([X, X[:, 0], np.full(400, 3.0)])
    assert make().fit(padded, y).score(padded, y) > 0.85
    np.testing.assert_allclose(make().fit(padded[:, 4:], y).predict(padded[:5, 4:]), y.mean(), atol=0.1)


@pytest.mark.parametrize("rows", [1, 2, 3])
def test_a_handful_of_rows_gives_a_sane_model(make, rows):
    inputs, target = wavy(rows)
    model = make().fit(inputs, target)
    assert model.predict(inputs).mean() == pytest.approx(target.mean(), abs=0.3 * np.ptp(target) + 1e-9)
    assert np.median(np.abs(model.predict(X))) < 5
    assert np.isfinite(model.predict_interval(inputs)).all()


def test_a_clear_signal_is_found_among_more_columns_than_rows(make, rng):
    inputs, fresh = rng.uniform(-1, 1, (25, 30)), rng.uniform(-1, 1, (200, 30))
    model = make().fit(inputs, 3 * inputs[:, 7] + 0.05 * rng.standard_normal(25))
    assert model.score(fresh, 3 * fresh[:, 7]) > 0.9


@pytest.mark.parametrize(
    ("x_scale", "y_scale", "y_shift"), [(1e20, 1e-20, 0), (1e-20, 1e20, 0), (1, 1, 1e9), (1, -3, 5)]
)
def test_units_do_not_matter(make, x_scale, y_scale, y_shift):
    new = wavy(500, seed=1)
    baseline = 1 - make().fit(X, y).score(*new)
    model = make().fit(X * x_scale, y * y_scale + y_shift)
    assert 1 - model.score(new[0] * x_scale, new[1] * y_scale + y_shift) < 2 * baseline


def test_float32_rows_with_a_large_offset(make):
    rng = np.random.default_rng(0)
    inputs = (1e4 + rng.random((300_000, 2))).astype(np.float32)
    target = (3 * (inputs[:, 0] - 1e4) + 5e3).astype(np.float32)
    lazy = da.from_array(inputs, (70_000, 2)), da.from_array(target, 70_000)
    assert make().fit(*lazy).score(*lazy) > 0.9999


def test_the_unit_of_the_weights_and_rows_of_zero_weight_change_nothing(make, rng):
    weights = rng.uniform(0.1, 3, 400)
    expected = make().fit(X, y, weights).predict(X)
    np.testing.assert_allclose(make().fit(X, y, weights * 3.7e9).predict(X), expected, atol=1e-6)
    junk = (
        np.vstack([np.full((50, 3), 1e9), X]),
        np.append(np.full(50, np.nan), y),
        np.append(np.zeros(50), weights),
    )
    np.testing.assert_allclose(make().fit(*junk).predict(X), expected, atol=1e-6)


def test_widely_spread_weights_follow_the_heavy_rows(make, rng):
    inputs, target = wavy(40_000)
    is_heavy = rng.random(40_000) < 0.01
    assert (
        make().fit(inputs, np.where(is_heavy, target, -target), np.where(is_heavy, 1e11, 1e-6)).score(X, y)
        > 0.85
    )


@pytest.mark.parametrize(("weight", "message"), [(-1, "negative"), (0, "zero"), (np.nan, "non-finite")])
def test_impossible_weights(make, weight, message):
    with pytest.raises(ValueError, match=message):
        make().fit(X, y, np.full(400, weight))


@pytest.mark.parametrize("unit", [1e-170, 1e160])
def test_weights_of_any_magnitude(make, rng, unit):
    weights = rng.uniform(0.1, 3, 400)
    expected = make().fit(X, y, weights).score(X, y, weights)
    assert make().fit(X, y, weights * unit).score(X, y, weights * unit) == pytest.approx(expected)


def test_a_weight_that_rounding_made_negative_is_zero(make):
    weights = np.cos(np.deg2rad(np.linspace(-90, 90, 400, dtype=np.float32)))
    assert weights[0] < 0
    assert make().fit(X, y, da.from_array(weights, 1)).n_samples_ == 398
