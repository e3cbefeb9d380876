"""A given formula's constants, against SciPy, closed forms and known truths."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import sympy
from scipy.optimize import curve_fit
from sklearn.utils.estimator_checks import check_estimator

from blackrubby_dask import FormulaRegressor, RubbyRegressor, bootstrap, load
from blackrubby_dask.base import INAPPLICABLE_CHECKS
from blackrubby_dask.cli import main
from blackrubby_dask.estimators.constants import with_error

ENZYME = "Vm*conc/(K + conc)"
CURVES = {
    ENZYME: ({"Vm": 2e5, "K": 3e-4}, (1e-5, 2e-3)),
    "top/(1 + exp((mid - conc)/width))": ({"top": 300, "mid": 1950, "width": 25}, (1800, 2050)),
    "a*exp(-(conc - at)**2/w**2) + b*exp(-(conc - other)**2/9) + c": (
        {"a": 5, "at": 412, "w": 7, "b": 3, "other": 470, "c": 1},
        (380, 500),
    ),
    "A*exp(-conc/tau)*cos(omega*conc) + c": ({"A": 2, "tau": 4e-3, "omega": 9000, "c": 0.5}, (0, 1e-2)),
    "A*exp(-E/(8.314*conc))": ({"A": 3e9, "E": 6e4}, (300, 400)),
    "lambda*conc**n + e": ({"lambda": 0.02, "n": -1.7, "e": 4}, (0.01, 0.1)),
}


def as_function(text, names):
    safe = [name.replace("lambda", "rate") for name in names]
    return eval(f"lambda conc, {', '.join(safe)}: {text.replace('lambda', 'rate')}", dict(vars(np)))


def enzyme(rng, rows=40, noise=0.05):
    X = pd.DataFrame({"conc": rng.uniform(0.1, 6, rows), "state": rng.choice(["cold", "warm"], rows)})
    return X, (2 + (X["state"] == "warm")) * X["conc"] / (1 + X["conc"]) + noise * rng.standard_normal(rows)


@pytest.mark.parametrize("text", CURVES)
def test_without_starting_values_it_agrees_with_scipy_started_at_the_truth(text, rng):
    truth, span = CURVES[text]
    x, function, sigma = rng.uniform(*span, 150), as_function(text, truth), rng.uniform(0.5, 2, 150)
    clean = function(x, *truth.values())
    y, sigma = clean + 0.02 * clean.std() * sigma * rng.standard_normal(150), 0.03 * clean.std() * sigma
    for is_absolute in (False, True):
        values, covariance = curve_fit(function, x, y, list(truth.values()), sigma, is_absolute, ftol=1e-14)
        model = FormulaRegressor(text, absolute_weights=is_absolute).fit(
            pd.DataFrame({"conc": x}), y, sigma**-2
        )
        np.testing.assert_allclose(model.constants_.loc[list(truth), "value"], values, rtol=1e-5)
        errors, found = np.sqrt(covariance.diagonal()), model.covariance_.loc[list(truth), list(truth)]
        np.testing.assert_allclose((found - covariance) / np.outer(errors, errors), 0, atol=2e-3)


def test_a_start_chooses_among_equal_fits(rng):
    x = rng.uniform(0, 5, 80)
    y = 3 * np.exp(-0.3 * x) + np.exp(-4 * x)
    for start, rates in (({"j": 0.1, "k": 9}, [0.3, 4]), ({"j": 5}, [4, 0.3])):
        model = FormulaRegressor("a*exp(-j*x0) + b*exp(-k*x0)", start).fit(x, y)
        np.testing.assert_allclose(model.constants_.loc[["j", "k"], "value"], rates, rtol=1e-8)


def test_bounds_hold_and_equal_ones_fix_a_constant(rng):
    X, y = enzyme(rng)
    function = as_function(ENZYME, ["Vm", "K"])
    table = FormulaRegressor(ENZYME, bounds={"K": (None, 0.3)}).fit(X, y).constants_
    expected = curve_fit(function, X["conc"], y, [2, 0.2], bounds=(-np.inf, [np.inf, 0.3]))[0]
    np.testing.assert_allclose(table["value"], expected, rtol=1e-6)
    assert table.loc["K", "upper"] == 0.3
    assert FormulaRegressor(ENZYME, bounds={"K": (2, 2)}).fit(X, y).constants_.loc["K"].tolist() == [
        2,
        0,
        2,
        2,
    ]


def test_constants_that_the_data_cannot_determine_are_named(rng):
    X, y = enzyme(rng)
    with pytest.warns(UserWarning, match="does not determine a, b"):
        model = FormulaRegressor("a*b*conc/(K + conc)").fit(X, y)
    expected = FormulaRegressor(ENZYME).fit(X, y).constants_.loc["K", "std_error"]
    assert model.constants_["std_error"].tolist() == [np.inf, np.inf, pytest.approx(expected, rel=1e-5)]
    assert "not determined" in model.summary()


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"formula": "Vm*conc/(K + cnoc)"}, "mean 'conc'"),
        ({"formula": "Vm*Conc/(K + Conc)"}, "mean 'conc'"),
        ({"formula": "Vm*S/(K + S)"}, "uses no column"),
        ({"formula": "a*conc + b*run"}, "no input column"),
        ({"formula": "a*conc*state"}, "holds labels"),
        ({"start": {"Km": 1}}, "start names 'Km'"),
        ({"start": {"K": 9}, "bounds": {"K": (0, 1)}}, "outside its bounds"),
        ({"bounds": {"K": (1, 0)}}, "low <= high"),
        ({"per": {"K": "site"}}, "not a column"),
        ({"formula": "a*log(-conc)"}, "finite on every row"),
        ({"absolute_weights": True}, "needs sample_weight"),
    ],
)
def test_mistakes_are_named(parameters, message, rng):
    X, y = enzyme(rng)
    with pytest.raises(ValueError, match=message):
        FormulaRegressor(**{"formula": ENZYME} | parameters).fit(X.rename_axis("run"), y)


def test_constants_for_the_labels_of_two_columns_agree_with_scipy(rng):
    X, y = enzyme(rng, 200)
    X["batch"], X["unused"] = rng.integers(9, 12, 200), np.nan
    model = FormulaRegressor(f"{ENZYME} + c", per={"Vm": "state", "K": "batch"}).fit(X, y)

    def function(conc, *values):
        values = np.array(values)
        return values[1 * (X["state"] == "warm")] * conc / (values[X["batch"] - 7] + conc) + values[5]

    values, covariance = curve_fit(function, X["conc"], y, np.ones(6), ftol=1e-14)
    assert list(model.constants_.index) == ["Vm[cold]", "Vm[warm]", "K[9]", "K[10]", "K[11]", "c"]
    np.testing.assert_allclose(model.constants_["value"], values, atol=1e-6)
    np.testing.assert_allclose(model.covariance_, covariance, rtol=1e-3, atol=1e-8)


def test_every_export_of_labelled_constants_is_predict(rng, tmp_path):
    X, y = enzyme(rng)
    X["state"] = X["state"].replace("cold", "it's\n{cold}")
    FormulaRegressor(sympy.sympify(ENZYME), per={"Vm": "state"}).fit(X, y).save(tmp_path / "model.json")
    model, new = load(tmp_path / "model.json"), X.assign(state=X["state"].mask(X.index < 3, "new"))
    expected, namespace = model.predict(new), {}
    exec(model.formula_.to_python(), namespace)
    lambdified = sympy.lambdify(["conc", "state"], model.to_sympy())
    for function in (namespace["formula"], lambdified, lambda *_: model.formula_.evaluate(new)):
        np.testing.assert_allclose(function(new["conc"], new["state"]), expected)
    assert "Vm[state]" in str(model.formula_) and "state" in model.to_latex()
    widths = np.subtract(*model.predict_interval(new.assign(conc=5.0))[::-1])
    assert widths[:3].min() > 3 * widths[3:].max()


def test_a_thousand_subjects_each_get_their_own_rates(rng):
    rates, time = np.exp(rng.normal([0.3, -2], 0.4, (1000, 2))), np.tile([0.3, 0.7, 1.5, 3, 6, 12, 24], 1000)
    subject = np.arange(7000) // 7
    y = 9 * (np.exp(-rates[subject, 1] * time) - np.exp(-rates[subject, 0] * time)) + rng.normal(0, 0.1, 7000)
    model = FormulaRegressor("A*(exp(-ke*time) - exp(-ka*time))", per={"ka": "subject", "ke": "subject"})
    table = model.fit(pd.DataFrame({"time": time, "subject": subject}), y, groups=subject).constants_
    for name, truth in zip(("ka", "ke"), rates.T, strict=True):
        own = table[table.index.str.startswith(name)]
        assert np.mean((own["lower"] < truth) & (truth < own["upper"])) == pytest.approx(0.9, abs=0.03)
    assert table.loc["A", "value"] == pytest.approx(9, abs=4 * table.loc["A", "std_error"])


def test_errors_follow_groups_as_the_sandwich_does(rng):
    groups, x = np.repeat(np.arange(60), 20), rng.random(1200)
    y = 2 * x + 1 + rng.standard_normal(60)[groups] + 0.3 * rng.standard_normal(1200)
    basis = np.column_stack([x, np.ones(1200)])
    pulls = pd.DataFrame(basis * (y - basis @ np.linalg.lstsq(basis, y)[0])[:, None]).groupby(groups).sum()
    expected = np.linalg.norm(np.linalg.solve(basis.T @ basis, pulls.T), axis=1)
    model = FormulaRegressor("a*x0 + b")
    np.testing.assert_allclose(model.fit(x, y, groups=groups).constants_["std_error"], expected, rtol=0.05)
    spread = bootstrap(model, x, y, 300, 0, groups=groups).coefficient_intervals()["std"]
    np.testing.assert_allclose(spread, expected, rtol=0.15)


@pytest.mark.parametrize("loss", ["robust", "auto", "relative"])
def test_other_losses_see_past_outliers_or_relative_noise(loss, rng):
    x = rng.uniform(0, 10, 200)
    y = 50 * np.exp(-0.8 * x) * (1 + 0.05 * rng.standard_normal(200))
    y[: 10 * (loss != "relative")] = 40
    model = FormulaRegressor("a*exp(-k*x0)", loss=loss).fit(x, y)
    assert (np.abs(model.constants_["value"] - [50, 0.8]) < [1, 0.004]).all() and model.noise_.power == 1


def test_lazy_rows_converge_in_a_few_passes_on_a_cluster(client, rng, tmp_path):
    X, y = enzyme(rng, 60_000)
    frame = dd.from_pandas(X.assign(y=y), npartitions=3)
    model = FormulaRegressor(ENZYME, per={"Vm": "state"}).fit(frame, frame["y"])
    is_warm = (X["state"] == "warm").to_numpy()
    values, covariance = curve_fit(
        lambda c, *v: np.where(is_warm, v[1], v[0]) * c / (v[2] + c), X["conc"], y, [2, 3, 1]
    )
    errors = np.sqrt(covariance.diagonal())
    np.testing.assert_allclose((model.constants_["value"] - values) / errors, 0, atol=0.01)
    result = bootstrap(model, frame, frame["y"], 400, 0)
    np.testing.assert_allclose(result.coefficient_intervals()["std"], errors, rtol=0.12)
    result.save(tmp_path / "band.json")
    np.testing.assert_allclose(
        load(tmp_path / "band.json").predict(X[:5])["mean"], model.predict(X[:5]), atol=1e-3
    )


def test_it_passes_scikit_learns_checks():
    check_estimator(FormulaRegressor("a*x0 + b"), expected_failed_checks=INAPPLICABLE_CHECKS)


def test_the_command_line_fits_a_formula(rng, tmp_path, capsys):
    X, y = enzyme(rng)
    X.assign(rate=y, comment=np.nan).to_csv(tmp_path / "data.csv", index=False)
    options = ["--target", "rate", "--formula", ENZYME, "--param", "per={'Vm': 'state'}"]
    assert main(["fit", str(tmp_path / "data.csv"), *options, "--out", str(tmp_path / "model.json")]) == 0
    assert "Vm[warm] = " in capsys.readouterr().out and load(tmp_path / "model.json").n_samples_ == 40


@pytest.mark.parametrize(
    ("value", "error", "text"),
    [
        (212.68, 6.947, "212.7 ± 6.9"),
        (5.6178e-9, 6.1e-11, "(5.618 ± 0.061)e-9"),
        (7164.0, 380, "(7.16 ± 0.38)e3"),
    ],
)
def test_constants_print_to_the_digits_that_their_errors_allow(value, error, text):
    assert with_error(value, error) == text


def test_a_found_formula_has_the_errors_of_its_form(rng):
    x = rng.uniform(0, 4, 300)
    y = 2.37 * np.exp(-0.713 * x) + 0.01 * rng.standard_normal(300)
    search = RubbyRegressor(generations=10, n_islands=1).fit(x, y)
    expected = FormulaRegressor(search.form_).fit(x, y).constants_
    assert search.form_ == "c1*exp(c2*x0)"
    np.testing.assert_allclose(search.constants_, expected, rtol=0.02)


def test_given_formulas_stay_on_the_front_and_keep_their_names(rng, tmp_path):
    X, y = enzyme(rng, 120)
    X, y = X[X["state"] == "cold"][["conc"]], y[X["state"] == "cold"]
    search = RubbyRegressor(generations=10, n_islands=1, initial_formulas=[ENZYME, "a*sin(conc)**2"]).fit(
        X, y
    )
    search.save(tmp_path / "model.json")
    front = (search := load(tmp_path / "model.json")).pareto_front_
    assert front["given"].sum() == 2 and front.loc[front["given"], "loss"].max() > 0.9
    np.testing.assert_allclose(search.constants_, FormulaRegressor(ENZYME).fit(X, y).constants_, rtol=1e-6)
    assert list(search.select(front.loc[front["given"], "loss"].idxmax()).constants_.index) == ["a"]


def test_a_found_constant_is_estimated_before_it_is_rounded(rng):
    x = rng.uniform(0.1, 5, 80)
    y = 2.003 * np.sqrt(x) + 0.02 * rng.standard_normal(80)
    search = RubbyRegressor(generations=8, n_islands=1, loss="squared_error").fit(x, y)
    assert str(search.formula_) == "2*sqrt(x0)"
    assert search.constants_.loc["c1", "value"] == pytest.approx(np.sqrt(x) @ y / x.sum(), rel=1e-6)


@pytest.mark.parametrize("seed", range(4))
def test_evenly_spaced_rows_give_the_slowest_wave_and_a_small_phase(seed, rng):
    t = 1920 + np.arange(240) / 12
    y = 49 + 11 * np.sin(2 * np.pi * t + 1) + 2 * rng.standard_normal(240)
    values = FormulaRegressor("y = a*sin(2*pi*x0/P + p) + c", random_state=seed).fit(t, y).constants_["value"]
    assert values["P"] == pytest.approx(1, abs=0.003) and abs(values["p"]) < 3.2 and values["a"] > 0


def test_labels_far_from_the_others_find_their_own_optimum(rng):
    X, speeds = (
        pd.DataFrame({"t": np.tile(np.linspace(0, 10, 100), 8), "k": np.arange(800) // 100}),
        rng.uniform(1, 6, 8),
    )
    model = FormulaRegressor("a*sin(w*t)", per={"w": "k"})
    model.fit(X, 2 * np.sin(speeds[X["k"]] * X["t"]) + 0.1 * rng.standard_normal(800))
    np.testing.assert_allclose(np.abs(model.constants_["value"]), [2, *speeds], atol=0.02)


def test_a_narrow_peak_among_many_rows_is_found(rng):
    x = np.linspace(0, 1000, 20_000)
    y = 1 + 5 * np.exp(-((x - 613) ** 2) / 0.18) + 0.1 * rng.standard_normal(len(x))
    table = FormulaRegressor("b + a*exp(-(x0 - m)**2/(2*s**2))").fit(x, y).constants_
    np.testing.assert_allclose(table.loc[["m", "s"], "value"], [613, 0.3], atol=0.02)


@pytest.mark.parametrize(
    ("text", "x"),
    [("a + b*x0", 1.7e9 + np.arange(60)), ("a + b*x0 + c*x0**2 + d*x0**3", np.linspace(2000, 2020, 60))],
)
def test_polynomials_far_from_zero_agree_with_centred_ones(text, x, rng):
    degree, centred = text.count("x0"), x - x.mean()
    y = centred**degree + rng.standard_normal(60)
    values, covariance = np.polyfit(centred, y, degree, cov=True)
    leading = FormulaRegressor(text).fit(x, y).constants_.iloc[-1]
    np.testing.assert_allclose(leading[:2], [values[0], covariance[0, 0] ** 0.5], rtol=1e-4)


def test_relative_noise_gives_proportional_intervals(rng):
    x = 10 ** rng.uniform(0, 4, 300)
    model = FormulaRegressor("a*x0**b", loss="relative").fit(x, 10 * x**0.75 * rng.normal(1, 0.2, 300))
    lower, upper = model.predict_interval(new := [2.0, 100, 9000])
    np.testing.assert_allclose((upper - lower) / 2 / model.predict(new), 0.33, atol=0.07)
