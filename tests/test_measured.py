"""Formulas from data as it is measured: few rows, relative noise, outliers and periods."""

import numpy as np
import pytest
import sympy
from scipy import stats

from blackrubby_dask import BlackRubbyRegressor, RubbyRegressor, SymbolicRegressor
from blackrubby_dask.additive import StagewiseSymbolicRegressor
from blackrubby_dask.data import Rows
from blackrubby_dask.formula import parse
from blackrubby_dask.learners.search import Referee
from blackrubby_dask.native import Programs
from blackrubby_dask.statistics.measurements import Measurements
from blackrubby_dask.statistics.noise import fit_noise

# From R's `datasets`: vapour pressure of mercury, theophylline in subject 1, and treated puromycin.
MERCURY = (
    273.15 + np.arange(0, 361, 20),
    np.array(
        [
            2e-4,
            0.0012,
            0.006,
            0.03,
            0.09,
            0.27,
            0.75,
            1.85,
            4.2,
            8.8,
            17.3,
            32.1,
            57,
            96,
            157,
            247,
            376,
            558,
            806,
        ]
    ),
)
THEOPHYLLINE = (
    np.array([0, 0.25, 0.57, 1.12, 2.02, 3.82, 5.1, 7.03, 9.05, 12.12, 24.37]),
    np.array([0.74, 2.84, 6.57, 10.5, 9.66, 8.58, 8.36, 7.47, 6.89, 5.94, 3.28]),
)
PUROMYCIN = (
    np.repeat([0.02, 0.06, 0.11, 0.22, 0.56, 1.1], 2),
    np.array([76.0, 47, 97, 107, 123, 139, 159, 152, 191, 201, 207, 200]),
)
x0, x1 = sympy.symbols("x0 x1")


def search(**parameters):
    return RubbyRegressor(**{"generations": 68, "n_islands": 2} | parameters)


def is_tame(formula, x, y):
    values = formula.evaluate(np.linspace(x.min(), x.max(), 20_000))
    return (np.abs(values - (y.max() + y.min()) / 2) <= np.ptp(y)).all()


@pytest.mark.parametrize("rows", [6, 8, 11, 16])
def test_a_noisy_line_on_a_few_rows_is_a_line(rows):
    rng = np.random.default_rng(rows)
    x = rng.uniform(0, 10, rows)
    y = 2 * x + rng.standard_normal(rows)
    model = search().fit(x, y)
    assert sympy.diff(model.to_sympy(), x0).is_number and model.formula_.variables
    assert all(
        is_tame(formula, x, y) and np.std(formula(x) - y) > 0.2 for formula in model.pareto_front_["formula"]
    )


def test_keplers_planets_give_his_law():
    axes, periods = [0.389, 0.724, 1, 1.524, 5.2, 9.51], [87.77, 224.7, 365.25, 686.95, 4332.62, 10759.2]
    assert float(
        RubbyRegressor().fit(axes, periods).to_sympy() / x0 ** sympy.Rational(3, 2)
    ) == pytest.approx(365, abs=2)


def mammals():
    rng = np.random.default_rng(0)
    body = rng.lognormal(1, 3, 62)
    return body, 8 * body**0.75 * rng.lognormal(0, 0.7, 62)


@pytest.mark.parametrize(
    "data", [MERCURY, THEOPHYLLINE, mammals()], ids=["mercury", "theophylline", "mammals"]
)
def test_no_formula_on_the_front_has_a_pole_between_the_rows(data):
    model = search().fit(*data)
    assert model.formula_.variables and all(
        is_tame(formula, *data) for formula in model.pareto_front_["formula"]
    )


def test_uneven_weights_and_a_small_size_do_not_leave_a_constant():
    temperature, pressure = MERCURY
    assert (
        np.abs(search().fit(*MERCURY, pressure**-2).predict(temperature)[1:] / pressure[1:] - 1).max() < 0.2
    )
    model = search(max_size=15).fit(*THEOPHYLLINE)
    assert model.score(*THEOPHYLLINE) > 0.94 and len(model.to_sympy().atoms(sympy.exp)) == 2


@pytest.mark.parametrize(("rows", "outliers"), [(1000, 0), (1000, 0.03), (30, 0), (30_000, 0.03)])
def test_a_ratio_over_decades_survives_relative_noise_and_outliers(rng, rows, outliers):
    X = 10 ** rng.uniform(-1, 1, (rows, 2)) * rng.choice([-1, 1], (rows, 2))
    y = X[:, 0] / X[:, 1] * (1 + 0.01 * rng.standard_normal(rows))
    swapped = np.flatnonzero(rng.random(rows) < outliers)
    y[swapped] = y[np.roll(swapped, 1)]
    model = search().fit(X, y)
    assert model.to_sympy() == x0 / x1
    assert model.noise_.power == 1 and model.noise_.scale == pytest.approx(0.01, rel=0.3)
    assert model.noise_.outlier_share == pytest.approx(outliers, abs=0.012)


def test_the_user_can_fix_the_noise(rng):
    x = rng.uniform(1, 100, 300)
    y = 3.3 * x * (1 + 0.05 * rng.standard_normal(300))
    plain, relative = (
        search(generations=10, loss=loss, max_size=3).fit(x, y) for loss in ("squared_error", "relative")
    )
    assert plain.noise_.is_plain and plain.predict([1.0]) == pytest.approx(x @ y / (x @ x), rel=0.005)
    assert relative.noise_.power == 1 and relative.predict([1.0]) == pytest.approx(np.mean(y / x), rel=0.005)
    y[:9] = 0
    assert search(generations=10, loss="robust").fit(x, y).predict([1.0]) == pytest.approx(3.3, rel=0.01)
    with pytest.raises(ValueError, match="loss"):
        search(loss="l1").fit(x, y)


@pytest.mark.parametrize("seed", range(3))
def test_three_outliers_do_not_bend_a_line(seed):
    rng, grid = np.random.default_rng(seed), np.linspace(0, 1, 1001)
    x = rng.uniform(0, 1, 100)
    x, y = np.append(x, [0.1, 0.15, 0.2]), np.append(1 + 2 * x + rng.standard_normal(100) / 2, [8, 6, 9])
    assert np.abs(search().fit(x, y).predict(grid) - 1 - 2 * grid).max() < 0.35
    line = np.abs(np.polyval(np.polyfit(x, y, 1), grid) - 1 - 2 * grid).max()
    assert np.abs(BlackRubbyRegressor().fit(x, y).predict(grid) - 1 - 2 * grid).max() <= line


@pytest.mark.parametrize("kind", ["lognormal", "ones"])
def test_skewed_noise_alone_gives_its_mean(rng, kind):
    X = rng.random((600, 3))
    y = rng.lognormal(0, 1.5, 600) if kind == "lognormal" else 1.0 * (rng.random(600) < 0.02)
    np.testing.assert_allclose(search().fit(X, y).predict(rng.random((5000, 3))), y.mean(), rtol=0.1)


@pytest.mark.parametrize("kind", ["added", "multiplied", "counts"])
def test_under_skewed_noise_a_law_still_estimates_the_mean(rng, kind):
    x, noise = rng.uniform(0.2, 5, 4000), rng.lognormal(0, 0.8, 4000)
    y, mean = {
        "added": (2 * x + noise, 2 * x + np.exp(0.32)),
        "multiplied": (x * noise, x * np.exp(0.32)),
        "counts": (rng.poisson(x**2 / 8), x**2 / 8),
    }[kind]
    assert np.abs(search().fit(x, y).predict(x) - mean).mean() < 0.04 * mean.mean()


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("make", [search, BlackRubbyRegressor], ids=["search", "fused"])
def test_a_wave_is_found_and_not_its_alias(make, seed):
    t, later = np.arange(700.0), np.arange(0, 1000, 0.25)
    y = 2 * np.sin(np.pi * t / 20) + 0.3 * np.random.default_rng(seed).standard_normal(700)
    assert np.abs(make().fit(t, y).predict(later) - 2 * np.sin(np.pi * later / 20)).max() < 0.15


def test_two_periods_on_a_trend_from_irregular_times(rng):
    def truth(t):
        return 0.02 * t + np.sin(2.3 * t + 1) + 0.6 * np.cos(0.37 * t)

    t, later = np.sort(rng.uniform(0, 300, 600)), np.linspace(0, 330, 3000)
    assert (
        np.abs(search().fit(t, truth(t) + 0.2 * rng.standard_normal(600)).predict(later) - truth(later)).max()
        < 0.2
    )


def test_time_stamps_give_a_line_and_no_fit_to_rounding():
    stamps = np.arange("1950", "2050", dtype="datetime64[Y]").astype("datetime64[ns]").astype(float)
    assert sympy.diff(search().fit(stamps, np.arange(100.0)).to_sympy(), x0).is_number


def test_of_equal_forms_the_one_with_the_widest_domain_wins(rng):
    X = rng.uniform(1, 5, (500, 3))
    model = RubbyRegressor().fit(X, X[:, :2].min(axis=1) * X[:, 2])
    np.testing.assert_allclose(model.predict([[0, 2, 3], [2, 0, 3], [-1, 2, 3]]), [0, 0, -3], atol=1e-9)


@pytest.mark.parametrize(
    ("law", "operators", "functions"),
    [
        (lambda x: 2**x, ["+", "*", "pow"], set()),
        (lambda x: np.sin(2 * x + 1.5), ["+", "*", "sin"], {"sin"}),
        (lambda x: np.cos(2 * x + 1.5), ["+", "*", "cos"], {"cos"}),
    ],
    ids=["power", "sine", "cosine"],
)
def test_a_law_is_written_with_the_operators_that_are_allowed(rng, law, operators, functions):
    x = rng.uniform(0, 4, 300)
    model = search(operators=operators).fit(x, law(x))
    np.testing.assert_allclose(model.predict(2 * x), law(2 * x), atol=1e-8)
    for formula in model.pareto_front_["formula"]:
        assert {token.op for token in formula.program} & {"exp", "sin", "cos", "div"} <= functions


@pytest.mark.parametrize("unit", [1000, 0.037])
def test_the_law_does_not_depend_on_the_unit(unit):
    (x, y), grid = PUROMYCIN, np.geomspace(0.02, 20, 50)
    np.testing.assert_allclose(
        search().fit(x * unit, y).predict(grid * unit), search().fit(x, y).predict(grid), rtol=0.04
    )


@pytest.mark.parametrize(
    ("text", "is_hazardous"),
    [
        ("1/(x0 + 1)", False),
        ("sin(x0/2)", False),
        ("x0 + 0.0001/(x0 - 7.5)", True),
        ("0.0001/(x0 - 7.5)**2", True),
        ("sin(6*x0)", True),
        ("1/(20.2 - x0)", True),
        ("sqrt(20.1 - x0)", True),
    ],
)
def test_hazards(text, is_hazardous):
    x = np.arange(21.0)[:, None]
    referee = Referee.of(Rows(x, x[:, 0] - 5, np.ones(21)), "auto")
    assert (
        Programs.pack([parse(text, ["x0"]).program]).hazards(referee.rows.arrays, referee.outposts)[0]
        == is_hazardous
    )


@pytest.mark.parametrize("power", [0, 0.5, 1])
@pytest.mark.parametrize("tails", ["gaussian", "heavy"])
def test_the_noise_is_identified_and_its_likelihood_is_scipys(rng, power, tails):
    mean, family = 10 ** rng.uniform(0, 3, 3000), stats.norm if tails == "gaussian" else stats.t(4)
    y = mean + 0.02 * mean**power * family.rvs(size=3000, random_state=rng)
    data = Measurements.of(Rows(mean[:, None], y, np.ones(3000)))
    fit = fit_noise(data, mean, data.floors, 0, "auto")
    assert (fit.noise.power, fit.noise.tails) == (power, tails) and fit.noise.outlier_share < 0.002
    assert fit.nats == pytest.approx(
        -(family.logpdf((y - mean) / fit.sizes) - np.log(fit.sizes)).sum(), abs=12
    )


def test_exponentials_of_ordinary_positive_data_do_not_spoil_a_sparse_fit():
    for seed in range(40):
        rng = np.random.default_rng(seed)
        X = rng.lognormal(4, 0.7, (rng.choice([200, 1000, 6000]), 2))
        y = X[:, 0] + 2 * X[:, 1] + 10 * rng.standard_normal(len(X))
        model = SymbolicRegressor().fit(X, y)
        assert model.score(X, y) == pytest.approx(model.metrics_["r2"], abs=1e-6) and model.score(X, y) > 0.97


def test_selection_drops_and_swaps_its_early_choices():
    for seed in range(20):
        X = np.random.default_rng(seed).uniform(1, 2, (200, 2))
        assert set(SymbolicRegressor().fit(X, 2 * X[:, 0] + X[:, 1]).selected_features_) == {"x0", "x1"}


@pytest.mark.parametrize("seed", range(3))
def test_a_huge_library_adds_no_spurious_terms(seed):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((60, 500))
    assert StagewiseSymbolicRegressor().fit(
        X, 2 * X[:, 0] - X[:, 1] + rng.standard_normal(60)
    ).formula_.variables == ("x0", "x1")
