"""Models and intervals that hold on repeated, grouped, few, wide, weighted and bounded data."""

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from test_measured import PUROMYCIN, search

from blackrubby_dask import BlackRubbyRegressor, SymbolicRegressor, bootstrap
from blackrubby_dask.additive import RecursiveSymbolicRegressor, StagewiseSymbolicRegressor
from blackrubby_dask.data import Rows, units_of
from blackrubby_dask.statistics.calibration import left_out_residuals


def fused(**parameters):
    return BlackRubbyRegressor(**{"expansion_dim": 256} | parameters)


FORMULAS = [search, SymbolicRegressor, StagewiseSymbolicRegressor, RecursiveSymbolicRegressor]
EVERY = [fused, *FORMULAS]


def coverage(model, X, y):
    lower, upper = model.predict_interval(X)
    return np.mean((lower <= y) & (y <= upper))


def error(model, X, y):
    return np.sqrt(np.mean((model.predict(X) - y) ** 2))


def width(model, X):
    lower, upper = model.predict_interval(X)
    return upper - lower


@pytest.mark.parametrize("make", [fused, search, SymbolicRegressor])
def test_intervals_hold_on_a_few_rows(rng, make):
    x = rng.uniform(0, 10, 2000)
    y = 2 * x + rng.standard_normal(2000)
    fits = [
        make().fit(x[16 * k :][:rows], y[16 * k :][:rows])
        for k, rows in enumerate([6, 6, 7, 8, 10, 12, 14, 16])
    ]
    assert 0.84 < np.mean([coverage(model, x, y) for model in fits]) < 0.985


@pytest.mark.parametrize("make", EVERY)
@pytest.mark.parametrize("effect", [0, 1])
def test_intervals_hold_where_predictions_have_few_levels(rng, make, effect):
    X = np.column_stack([rng.integers(2, size=5000), rng.random((5000, 2))])
    y = effect * X[:, 0] + rng.standard_normal(5000)
    assert coverage(make().fit(X[:600], y[:600]), X[600:], y[600:]) == pytest.approx(0.9, abs=0.04)


@pytest.mark.parametrize("make", EVERY)
@pytest.mark.parametrize("copies", [2, 40])
def test_copies_of_rows_are_no_evidence(rng, make, copies):
    X = rng.uniform(-2, 2, (3700, 3))
    truth = np.sin(2 * X[:, 0]) + X[:, 1] * X[:, 2]
    y = truth + 0.5 * rng.standard_normal(3700)
    once, again = (make().fit(np.tile(X[:700], (k, 1)), np.tile(y[:700], k)) for k in (1, copies))
    assert error(again, X[700:], y[700:]) < 1.15 * error(once, X[700:], y[700:])
    assert coverage(again, X[700:], y[700:]) == pytest.approx(0.9, abs=0.04)


def subjects(rng, count, visits, has_time):
    labels = np.repeat(np.arange(count), visits)
    X = np.column_stack([rng.standard_normal((count, 4))[labels], has_time * rng.random(len(labels))])
    return (
        X,
        X[:, 0]
        - 0.5 * X[:, 1]
        + X[:, 4]
        + rng.standard_normal(count)[labels]
        + 0.3 * rng.standard_normal(len(X)),
        labels,
    )


@pytest.mark.parametrize("make", EVERY)
@pytest.mark.parametrize("is_given", [False, True])
def test_new_subjects(rng, make, is_given):
    X, y, labels = subjects(rng, 60, 20, has_time=is_given)
    model = make().fit(X, y, groups=pd.Series(labels).astype(str) if is_given else None)
    X, y, _ = subjects(rng, 3000, 1, has_time=is_given)
    assert error(model, X, y) < 1.3 and coverage(model, X, y) > 0.85


def test_groups_are_left_out_of_more_rows_than_the_sample_holds(rng):
    X, y, labels = subjects(rng, 80, 400, has_time=True)
    model = fused(expansion_dim=512).fit(da.from_array(X, (7000, 5)), y, groups=da.from_array(labels, 9000))
    X, y, _ = subjects(rng, 3000, 1, has_time=True)
    assert error(model, X, y) < 1.25 and coverage(model, X, y) > 0.85


def test_left_out_residuals_of_equal_inputs_are_those_of_a_refit(rng):
    x = np.repeat(rng.random((25, 2)), rng.integers(1, 5, 25), axis=0)
    rows = Rows(x, rng.standard_normal(len(x)), rng.uniform(0.5, 1, len(x)))
    units, roots = units_of(rows), np.sqrt(rows.weights)

    def residuals(kept):
        return rows.y - x @ np.linalg.lstsq((x * roots[:, None])[kept], (rows.y * roots)[kept])[0]

    expected = [residuals(units != unit)[k] for k, unit in enumerate(units)]
    np.testing.assert_allclose(left_out_residuals(residuals(units >= 0), x, rows, 1.0), expected)


def test_more_columns_than_rows(rng):
    X = rng.standard_normal((2060, 200))
    y = 2 * X[:, 0] - X[:, 1] + rng.standard_normal(2060)
    model = fused().fit(X[:60], y[:60])
    assert model.score(X[60:], y[60:]) > 0.75 and coverage(model, X[60:], y[60:]) > 0.82


@pytest.mark.parametrize("seed", range(3))
def test_a_random_walk_levels_off_and_its_intervals_widen(seed):
    walk = 100 + np.random.default_rng(seed).standard_normal(500).cumsum()
    model, later = BlackRubbyRegressor().fit(np.arange(500.0), walk), np.arange(499.0, 520)
    assert np.abs(model.predict(later) - walk[-1]).max() < 8
    assert (np.diff(width(model, later)) > 0).all() and width(model, later)[-1] > 20**0.5 * 2


def test_a_clear_trend_goes_on_without_formulas(rng):
    X = rng.random((500, 2))
    model = fused(use_symbolic=False).fit(
        X, 3 * X[:, 0] + np.sin(6 * X[:, 1]) + 0.05 * rng.standard_normal(500)
    )
    near, along, across = model.predict([[1, 1], [3, 1], [1, 3]])
    assert along - near == pytest.approx(6, rel=0.05) and across == pytest.approx(near, abs=0.05)


@pytest.mark.parametrize("make", EVERY)
def test_a_column_that_differs_by_rounding_is_constant(rng, make):
    x, is_sum = rng.random(300), rng.random(300) < 0.5
    model = make().fit(np.column_stack([x, np.where(is_sum, 0.1 + 0.2, 0.3)]), x + is_sum * 0.3)
    assert model.predict([[0.5, 0.3001]]) == pytest.approx(0.65, abs=0.2)


@pytest.mark.parametrize("make", [fused, search, StagewiseSymbolicRegressor])
@pytest.mark.parametrize(("rows", "columns", "flagged", "noise"), [(300_000, 3, 5, 0), (200_000, 40, 40, 1)])
def test_a_rare_flag_is_found(rng, make, rows, columns, flagged, noise):
    X = rng.uniform(1, 3, (rows, columns))
    X[:, -1] = np.isin(np.arange(rows), rng.choice(rows, flagged))
    truth = X[:, 0] * X[:, 1] + 200 * X[:, -1]
    model = make().fit(X, truth + noise * rng.standard_normal(rows))
    assert (
        error(model, X[X[:, -1] == 1], truth[X[:, -1] == 1]) < 2 and error(model, X[:999], truth[:999]) < 0.1
    )


@pytest.mark.parametrize("make", EVERY)
def test_junk_at_a_tiny_weight_is_as_good_as_absent(rng, make):
    X, is_junk = rng.random((2000, 2)), np.arange(2000) % 4 == 0
    y = X[:, 0] + np.where(is_junk, 100, 0.1) * rng.standard_normal(2000)
    np.testing.assert_allclose(width(make().fit(X, y, np.where(is_junk, 1e-9, 1)), X).mean(), 0.33, rtol=0.12)


@pytest.mark.parametrize("sign", [1, -1])
def test_a_floor_that_the_rows_show_is_respected(rng, sign):
    X = rng.standard_normal((4000, 3))
    y = sign * (X[:, 0] + rng.standard_normal(4000) > 1.2) * rng.lognormal(X[:, 1] / 2)
    model = fused().fit(X[:2000], y[:2000])
    assert (sign * np.array([model.predict(X), *model.predict_interval(X)])).min() == 0
    assert coverage(model, X[2000:], y[2000:]) > 0.87


@pytest.mark.parametrize("noise", [0, 0.1])
def test_a_target_that_happens_to_be_positive_may_cross_zero(rng, noise):
    x = rng.integers(1, 6, 500)
    assert fused().fit(x, 2 * x + noise * rng.standard_normal(500)).predict([-1]) == pytest.approx(
        -2, abs=0.1
    )


def test_the_fused_bootstrap_gives_total_slopes(rng):
    X = rng.standard_normal((1000, 3))
    intervals = bootstrap(
        fused(), X, X @ [2, -1, 0.3] + rng.standard_normal(1000), 300, 0
    ).coefficient_intervals()
    np.testing.assert_allclose(intervals["mean"], [2, -1, 0.3], atol=0.1)
    np.testing.assert_allclose(intervals["std"], 1000**-0.5, rtol=0.3)


def test_the_fused_band_holds_the_true_curve(rng):
    def truth(X):
        return np.sin(3 * X[:, 0]) * np.exp(-(X[:, 1] ** 2)) + np.log1p(X[:, 0] ** 2 + X[:, 1])

    shares, new = [], rng.uniform(0, 2, (500, 2))
    for X in rng.uniform(0, 2, (6, 1000, 2)):
        band = bootstrap(fused(), X, truth(X) + 0.3 * rng.standard_normal(1000), 200, 0).predict(new)
        shares.append(np.mean((band["lower"] < truth(new)) & (truth(new) < band["upper"])))
    assert 0.85 < np.mean(shares) < 0.995


def test_the_search_bootstrap_refits_the_chosen_formula():
    intervals = bootstrap(search(generations=34), *PUROMYCIN, 30, 0).coefficient_intervals()
    top, half = intervals["median"]
    assert top == pytest.approx(213, abs=8) and half == pytest.approx(0.064, abs=0.01)
    assert 3 < intervals["std"].iloc[0] < 20


def test_inputs_that_determine_each_other_give_no_wild_trend(rng):
    time = rng.uniform(0, 360, 6000)
    X, is_past = np.column_stack([time, time // 30, time % 30 // 1]), time < 270
    y = time % 1 + 0.1 * rng.standard_normal(6000)
    assert error(fused(use_symbolic=False).fit(X[is_past], y[is_past]), X[~is_past], y[~is_past]) < 1


@pytest.mark.parametrize("form", ["numbers", "labels", "indicators", "one column"])
def test_each_cell_of_a_design_gets_its_own_mean(rng, form):
    means, cells = rng.standard_normal(42), rng.integers(42, size=6000)
    X = pd.DataFrame({"a": cells // 6, "b": cells % 6})
    forms = {
        "labels": X.astype(str),
        "indicators": pd.get_dummies(X.astype(str)),
        "one column": cells[:, None],
    }
    X, y = forms.get(form, X), means[cells] + 0.3 * rng.standard_normal(6000)
    model = fused().fit(X[:4000], y[:4000])
    assert error(model, X, means[cells]) < 0.06
    assert coverage(model, X[4000:], y[4000:]) == pytest.approx(0.9, abs=0.03)


def test_subjects_and_copies_are_no_design(rng):
    subject, noise = np.repeat(np.arange(40), 10), rng.standard_normal(400)
    numbered, measured = subject[:, None] * 1.0, rng.random((40, 1))[subject]
    assert units_of(Rows(numbered, noise, np.ones(400))) is None
    traits = rng.integers(5, size=(40, 5))[subject] * 1.0
    for x, y in (
        (measured, noise),
        (np.hstack([numbered, measured]), noise),
        (traits, noise),
        (numbered, noise[subject]),
    ):
        assert units_of(Rows(x, y, np.ones(400))).max() == 39
