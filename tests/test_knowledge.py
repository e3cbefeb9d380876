"""Units, and operators beyond the usual ones."""

import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.special
import sympy

from blackrubby_dask import RubbyRegressor, load
from blackrubby_dask.formula import parse
from blackrubby_dask.native import Programs

BASIC = ["+", "*", "/"]


def search(**parameters):
    return RubbyRegressor(**{"generations": 34, "n_islands": 2} | parameters)


@pytest.mark.parametrize(
    ("text", "count"),
    [
        ("x/t + v", 0),
        ("2.5*v*sin(v*t/x)", 0),
        ("max(v, x/t)*step(x - v*t)", 0),
        ("2.5*x", 1),
        ("v*exp(-0.3*t)", 1),
        ("v + 0.3*t", 1),
        ("v*exp(t)", 2),
        ("1.5*x*exp(0.2*t)", 2),
        ("u*x", 0),
    ],
)
def test_constants_that_need_units_are_counted(text, count):
    exponents = np.array([[1, 0], [0, 1], [1, -1], [np.nan, np.nan], [1, -1]])
    assert Programs.pack([parse(text, "xtvu").program]).breaches(exponents).tolist() == [count]


def test_units_find_a_law_on_few_rows_and_name_those_of_its_constants(rng, tmp_path):
    X = pd.DataFrame(rng.uniform(1, 5, (15, 5)), columns=["m", "v", "g", "h", "t"])
    y = X.eval("m*v**2/2 + m*g*h") * (1 + 0.03 * rng.standard_normal(15))
    units = {"m": "kg", "v": "m/s", "g": "m/s**2", "h": "m", "t": "s"}
    model, new = search(units=units, target_units="J").fit(X, y), 3 * X[::-1]
    np.testing.assert_allclose(model.predict(new), new.eval("m*v**2/2 + m*g*h"), rtol=0.06)
    time = pd.DataFrame({"t": rng.uniform(0, 9, 60)})
    level = 7.3 * np.exp(-0.31 * time["t"]) + 0.01 * rng.standard_normal(60)
    search(units={"t": "hour"}, target_units="mg/L").fit(time, level).save(tmp_path / "model.json")
    assert load(tmp_path / "model.json").constants_["unit"].str.lower().tolist() == ["mg/l", "1/h"]


@pytest.mark.parametrize(
    ("units", "message"),
    [({"z": "m"}, "not a column"), ({"x": "m"}, "not a column"), ({"x0": "metr/"}, "cannot read")],
)
def test_wrong_units_are_named(units, message, rng):
    with pytest.raises(ValueError, match=message):
        search(units=units).fit(rng.random(20), rng.random(20))


@pytest.mark.parametrize("name", ["erf", "expit", "sinh", "cosh", "log1p"])
def test_functions_are_accurate_everywhere(name):
    x = np.concatenate(
        [np.linspace(-9, 9, 5001), 10.0 ** np.arange(-300, 300), [710.2, np.inf, -np.inf, np.nan]]
    )
    with np.errstate(all="ignore"):
        expected = (getattr(np, name, None) or getattr(scipy.special, name))(x)
    np.testing.assert_allclose(parse(f"{name}(x)", "x").evaluate(x), expected, rtol=2e-15)


@pytest.mark.parametrize(
    ("name", "truth"),
    [
        ("max", "2*max(x0, 1.3) + x1"),
        ("min", "min(x0, 0.7*x1)"),
        ("step", "x1 + 2*step(x0 - 1.7)"),
        ("sign", "x1*sign(x0 - x1)"),
        ("erf", "x1*erf(0.8*x0)"),
        ("logistic", "3*logistic(4*x0 - 6)"),
    ],
)
def test_the_search_uses_an_operator_that_it_is_given(name, truth, rng):
    X, formula = rng.uniform(0, 3, (400, 2)), parse(truth, ["x0", "x1"])
    model = search(operators=[*BASIC, name], generations=100).fit(X, formula(X))
    assert model.score(X, formula(X)) > 1 - 1e-9 and model.formula_.size <= formula.size + 5


def test_an_own_operator_runs_on_workers_and_is_saved_as_data(client, rng, tmp_path):
    X = rng.uniform(0.1, 3, (300, 2))
    y = X[:, 1] * (1.7 * X[:, 0]) ** 2 / (1 + (1.7 * X[:, 0]) ** 2)
    search(operators=["*", {"hill": "x**2/(1 + x**2)"}]).fit(X, y).save(tmp_path / "model.json")
    model, namespace = pickle.loads(pickle.dumps(load(tmp_path / "model.json"))), {}
    assert "hill(1.7*x0)" in str(model.formula_)
    exec(model.formula_.to_python(), namespace)
    for values in (
        model.predict(X),
        namespace["formula"](*X.T),
        sympy.lambdify(["x0", "x1"], model.to_sympy())(*X.T),
    ):
        np.testing.assert_allclose(values, y)


@pytest.mark.parametrize("own", [{"sin": "x"}, {"f": "x*y"}, {"f": "2"}, {"a b": "x"}, {"f": "open(x)"}])
def test_a_wrong_operator_is_refused(own, rng):
    with pytest.raises(ValueError, match=r"operator|calls"):
        search(operators=own).fit(rng.random(20), rng.random(20))
