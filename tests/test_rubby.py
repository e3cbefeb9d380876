from dataclasses import replace

import dask.array as da
import numpy as np
import pandas as pd
import pytest
import sympy
from helpers import quick_rubby, wavy
from scipy.optimize import curve_fit

from blackrubby_dask import RubbyRegressor
from blackrubby_dask.data import Rows
from blackrubby_dask.learners import search

m, v, c = sympy.symbols("m v c")


def sample(law, rows=500, noise=0.0):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.uniform([1, 1, 3], [5, 2, 10], (rows, 3)), columns=["m", "v", "c"])
    y = sympy.lambdify([m, v, c], law)(X.m, X.v, X.c)
    return X, y + noise * y.std() * rng.standard_normal(rows)


@pytest.mark.parametrize(
    "law",
    [
        m * v**2 / 2,
        m / sympy.sqrt(1 - v**2 / c**2),
        m / (4 * sympy.pi * c**2),
        m * sympy.cos(v * c) - 3 * v,
        m**v,
        sympy.tanh(m / c),
    ],
    ids=str,
)
def test_exact_laws_come_back_with_exact_constants(law):
    model = RubbyRegressor().fit(*sample(law))
    found = model.to_sympy()
    assert not found.atoms(sympy.Float) and sympy.count_ops(found) <= sympy.count_ops(law) + 2
    point = {m: sympy.Rational(7, 3), v: sympy.Rational(5, 7), c: 11}
    assert abs((found - law).subs(point).evalf(40)) < 1e-30
    assert model.n_candidates_ < 4 * 200 * 128 / 2


def test_noise_is_not_fitted():
    assert RubbyRegressor(generations=30).fit(*sample(m * v**2 / 2, noise=0.05)).to_sympy() == m * v**2 / 2
    X, _ = wavy(300)
    assert quick_rubby().fit(X, np.random.default_rng(1).standard_normal(300)).formula_.variables == ()


def test_the_front_improves_with_size_and_any_member_can_predict():
    X, y = wavy(400)
    model = quick_rubby().fit(X, y)
    front = model.pareto_front_
    assert (np.diff(front["size"]) > 0).all() and (np.diff(front["loss"]) < 0).all()
    assert front.loc[front["chosen"], "formula"].item() == model.formula_
    for index, row in front.iterrows():
        np.testing.assert_array_equal(model.select(index).predict(X), row["formula"].evaluate(X))
        assert row["loss"] == pytest.approx(1 - model.score(X, y), rel=1e-3)


def test_operators_and_size_can_be_restricted():
    model = quick_rubby(operators=["+", "*", "tanh"], max_size=11).fit(*wavy(300))
    for formula in model.pareto_front_["formula"]:
        expression = formula.to_sympy()
        assert formula.size <= 11 and {type(f) for f in expression.atoms(sympy.Function)} <= {sympy.tanh}
        assert all(
            power.exp.is_Integer and power.exp > 0
            for power in expression.atoms(sympy.Pow)
            if power.free_symbols
        )


@pytest.mark.parametrize(
    "guess",
    ["m * sin(3.1 * v * c + exp(m/2))", m * sympy.sin(3.1 * v * c + sympy.exp(m / 2))],
    ids=["text", "sympy"],
)
def test_an_initial_formula_is_tuned(guess):
    X, y = sample(2 * m * sympy.sin(3.11 * v * c + sympy.exp(m / 2)))
    assert quick_rubby(generations=1, initial_formulas=[guess]).fit(X, y).score(X, y) > 1 - 1e-15
    with pytest.raises(ValueError, match="uses no column"):
        quick_rubby(initial_formulas=["w + 1"]).fit(X, y)


def test_constants_are_fitted_on_all_rows(rng):
    x, weights = rng.uniform(0, 3, 400_000), rng.uniform(0.5, 2, 400_000)
    y = 2.003 * np.exp(-0.7321 * x) + 0.05 * rng.standard_normal(400_000)
    best, covariance = curve_fit(lambda x, a, b: a * np.exp(b * x), x, y, [2, -0.7], weights**-0.5)
    model = quick_rubby().fit(da.from_array(x, 90_000), da.from_array(y, 90_000), weights)
    at_zero, at_one = model.predict([0.0, 1.0])
    assert (np.abs([at_zero, np.log(at_one / at_zero)] - best) < 0.6 * np.sqrt(np.diag(covariance))).all()


@pytest.mark.parametrize("unit", [1e-158, 1e-100, 1e100, 1e150])
def test_numbers_of_any_magnitude_are_refitted(unit, rng):
    x = rng.uniform(1, 3, 1000)
    y = np.exp(0.7321 * x) + 0.01 * rng.standard_normal(1000)
    model = quick_rubby(generations=1, initial_formulas=[f"exp({0.7 / unit} * x0)"]).fit(x * unit, y)
    np.testing.assert_allclose(model.predict(x * unit), np.exp(0.7321 * x), rtol=2e-3)


def test_a_formula_that_fails_on_a_row_outside_the_sample_loses(rng):
    x = rng.uniform(1, 9, 100_000)
    y = np.log(x)
    x[77_777], y[77_777] = -1, 0
    assert np.isfinite(quick_rubby().fit(x, y).predict(x)).all()


def test_a_time_limit_replaces_the_generations():
    model = RubbyRegressor(0.3, generations=10**9, n_jobs=1).fit(*wavy(300))
    assert 0 < model.n_candidates_ < 10**7


def test_a_resumed_search_keeps_what_it_had_found():
    X, y = wavy(300)
    rows, settings = (
        search.Referee.of(Rows(X, y, np.ones(300)), "auto"),
        search.SearchSettings(population=64, generations=20, islands=1),
    )
    first = search.evolve(rows, settings, seed=0)
    second = search.evolve(rows, replace(settings, generations=1), seed=1, earlier=first)
    assert second.offspring == first.offspring + 64
    for old in first.candidates:
        assert min(new.misfit for new in second.candidates if new.complexity <= old.complexity) <= old.misfit


def test_a_time_limit_on_many_rows_still_finds_a_noisy_law():
    X, y = sample(m * v**2 / 2, rows=50_000, noise=0.01)
    assert str(RubbyRegressor(1.0).fit(X, y).formula_) == "m*v**2/2"


def test_a_time_limit_reads_only_a_part_of_huge_data():
    X = da.random.default_rng(0).random((10**9, 2), chunks=(500_000, 2))
    model = RubbyRegressor(1.0).fit(X, 3 * X[:, 0] * X[:, 1])
    assert model.n_samples_ < 10**9 and str(model.formula_) == "3*x0*x1"
