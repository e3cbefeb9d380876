import importlib
from itertools import combinations

import dask.array as da
import numpy as np
import pytest
import sympy
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import QuantileRegressor

from blackrubby_dask import SymbolicRegressor, bootstrap, fit_symbolic, load
from blackrubby_dask.additive import (
    AbsoluteError,
    AdditiveSymbolicModel,
    BackfittingSymbolicRegressor,
    HuberLoss,
    Loss,
    QuantileLoss,
    RecursiveSymbolicRegressor,
    SquaredError,
    StagewiseSymbolicRegressor,
    additive_predict,
    get_loss,
    loss_from_config,
    refit_ols,
    register_loss,
)


def library(X):
    columns = {"1": np.ones(len(X))} | {
        f"x{j}" + f"^{k}" * (k > 1): X[:, j] ** k for j in range(X.shape[1]) for k in (1, 2, 3)
    }
    return columns | {f"x{i}*x{j}": X[:, i] * X[:, j] for i, j in combinations(range(X.shape[1]), 2)}


def reference(columns, y, weights, strategy, most):
    """The textbook strategies' choice, by a fresh QR factorisation for every subset; and AIC itself."""
    rows = weights.sum() ** 2 / (weights @ weights)

    def aic(names):
        residual = y * np.sqrt(weights)
        if names:
            q = np.linalg.qr(np.column_stack([columns[name] * np.sqrt(weights) for name in names]))[0]
            residual = residual - q @ (q.T @ residual)
        return rows * np.log(residual @ residual) + 2 * len(names)

    if strategy == "exhaustive":
        return set(min((names for k in range(most + 1) for names in combinations(columns, k)), key=aic)), aic
    chosen = set() if strategy == "greedy_forward" else set(columns)
    while True:
        moves = (
            [chosen | {n} for n in columns if n not in chosen and len(chosen) < most]
            if strategy == "greedy_forward"
            else [chosen - {n} for n in chosen]
        )
        best = min(moves, key=aic, default=chosen)
        if len(chosen) <= most and not aic(best) < aic(chosen):
            return chosen, aic
        chosen = best


@pytest.mark.parametrize("strategy", ["greedy_forward", "greedy_backward", "exhaustive"])
@pytest.mark.parametrize("seed", range(8))
def test_selection_agrees_with_brute_force(strategy, seed):
    rng = np.random.default_rng(seed)
    z, weights = rng.uniform(-1, 1, (400, 3)), rng.uniform(0.1, 1, 400) ** (seed % 2)
    X = (
        z * [[1, 1, 1], [1e6, 1e-5, 1], [1, 1, 3], [1, 30, 1e-3]][seed // 2]
        + [[0, 0, 0], [0, 0, 5], [2000, 0, 0], [1, 500, 1]][seed // 2]
    )
    y = np.column_stack(list(library(z).values())) @ (
        rng.standard_normal(13) * (rng.random(13) < 0.3)
    ) + 0.05 * rng.standard_normal(400)
    model = SymbolicRegressor(
        4, include_transcendental=False, strategy=strategy, information_criterion="aic"
    ).fit(da.from_array(X, (150, 3)), y, weights)
    expected, criterion = reference(library(X), y, weights, strategy, 4)
    if strategy == "greedy_forward":
        assert criterion(model.selected_features_) <= criterion(expected) + 1e-3
    else:
        assert set(model.selected_features_) == expected
    assert model.metrics_["mse"] == pytest.approx(
        np.average((model.predict(X) - y) ** 2, weights=weights), rel=1e-4
    )


def test_a_cubic_far_from_the_origin_is_resolved(rng):
    z = rng.uniform(-1, 1, 5000)
    y = z**3 - z + 0.01 * rng.standard_normal(5000)
    model = fit_symbolic(2000 + z, y, include_transcendental=False, strategy="exhaustive")
    assert np.std(model.predict(2000 + z) - y) < 0.0102


@pytest.mark.parametrize(
    "strategy", ["greedy_forward", "greedy_backward", "exhaustive", "lasso_path", "rubby"]
)
def test_every_strategy_finds_a_sparse_truth(rng, strategy):
    X = rng.standard_normal((300, 3))
    model = fit_symbolic(X, 2 * X[:, 0] - 0.5 * X[:, 1] ** 2 + 3, ["a", "b", "c"], strategy=strategy)
    assert dict(zip(model.selected_features_, model.coefficients_, strict=True)) == pytest.approx(
        {"1": 3, "a": 2, "b^2": -0.5}
    )


def test_basis_functions_that_fail_on_one_row_are_left_out(rng):
    X = rng.uniform(1, 9, (60_000, 2))
    y = np.log(X[:, 0]) + 1 / X[:, 1]
    X[41_234] = -1, 0
    for model in (
        fit_symbolic(X, y),
        StagewiseSymbolicRegressor(loss="huber", include_transcendental=True).fit(X, y),
    ):
        assert np.isfinite(model.predict(X)).all()


def test_a_row_near_a_pole_does_not_drown_the_other_columns(rng):
    X = rng.uniform(-3, 3, (50_000, 2))
    X[31_000, 1] = 1e-40
    model = fit_symbolic(X, 2 * X[:, 0] - X[:, 1] ** 2, include_ratios=True)
    assert dict(zip(model.selected_features_, model.coefficients_, strict=True)) == pytest.approx(
        {"x0": 2, "x1^2": -1}
    )


def test_a_large_library_is_screened(rng):
    X = rng.standard_normal((3000, 80)) + 2
    y = X[:, 17] * X[:, 62] - X[:, 40] ** 2 + 0.1 * rng.standard_normal(3000)
    assert {"x17*x62", "x40^2"} <= set(fit_symbolic(X, y, include_transcendental=False).selected_features_)


def test_what_is_too_large_is_refused_with_its_size():
    with pytest.raises(ValueError, match="2,005,001 terms.*GB"):
        StagewiseSymbolicRegressor().fit(np.zeros((3, 2000)), np.zeros(3))
    with pytest.raises(ValueError, match="[0-9,]{11} subsets"):
        StagewiseSymbolicRegressor(strategy="exhaustive").fit(np.zeros((3, 20)), np.zeros(3))


@pytest.fixture
def cubic(rng):
    X = rng.uniform(-2, 2, (600, 4))
    return X, 1 + 2 * X[:, 0] + X[:, 1] ** 2 - X[:, 2] * X[:, 3] + 0.3 * X[
        :, 3
    ] ** 3 + 0.1 * rng.standard_normal(600)


@pytest.mark.parametrize("refits", [True, False])
def test_stagewise_matches_boosting_by_hand(cubic, refits):
    X, y = cubic
    model = StagewiseSymbolicRegressor(
        3, 0.5, 2, refits, strategy="exhaustive", information_criterion="aic"
    ).fit(X, y)
    columns, intercept, coefficients = np.empty((600, 0)), y.mean(), np.zeros(0)
    for stage in model.training_history_:
        # What will be refitted anyway is projected out of the candidates.
        residual = y - intercept - columns @ coefficients
        known = np.linalg.qr(np.column_stack([np.ones(600), columns]))[0] * refits
        bases = {
            name: v - known @ (known.T @ v) for name, v in library(X).items() if name != "1" or not refits
        }
        names = list(reference(bases, residual, np.ones(600), "exhaustive", 2)[0])
        weights = np.linalg.lstsq(np.column_stack([bases[name] for name in names]), residual)[0]
        columns = np.column_stack([columns, np.column_stack([library(X)[name] for name in names]) @ weights])
        intercept, coefficients = (
            refit_ols(columns, y) if refits else (intercept, np.append(coefficients, 0.5))
        )
        # Either member of an earlier pair adds the same, so only the newest coefficient is determined.
        assert stage["coefficients"][-1] == pytest.approx(coefficients[-1])
        assert stage["train_loss"] == pytest.approx(np.mean((y - intercept - columns @ coefficients) ** 2))
    assert model.n_terms_ == 3 and model.learning_rates_ == [0.5] * 3


def test_all_views_of_a_model_agree(cubic):
    X, y = cubic
    model = StagewiseSymbolicRegressor(max_complexity=2).fit(X, y)
    by_hand = model.intercept_ + sum(
        c * term.predict(X) for c, term in zip(model.coefficients_, model.terms_, strict=True)
    )
    rebuilt = AdditiveSymbolicModel(
        model.intercept_, model.terms_, model.coefficients_, model.learning_rates_, list("abcd")
    )
    for values in (
        model.predict(X),
        rebuilt.predict(X),
        additive_predict(X, model.intercept_, model.terms_, model.coefficients_),
    ):
        np.testing.assert_allclose(values, by_hand)
    np.testing.assert_allclose(sympy.lambdify(sympy.symbols("a:d"), rebuilt.to_expression())(*X.T), by_hand)
    assert model.n_terms_ < 10 and str(model).count("* (y = ") == model.n_terms_


@pytest.mark.parametrize("loss", ["squared_error", "huber"])
def test_early_stopping_keeps_the_best_stage(cubic, loss):
    model = StagewiseSymbolicRegressor(
        30, max_complexity=1, loss=loss, early_stopping=True, patience=2, min_delta=0.3
    ).fit(*cubic)
    losses = [stage["val_loss"] for stage in model.training_history_]
    assert model.n_terms_ <= len(losses) <= model.n_terms_ + 2 and losses[model.n_terms_ - 1] < losses[0] / 10
    assert all(later > 0.7 * losses[model.n_terms_ - 1] for later in losses[model.n_terms_ :])


def test_backfitting_improves_on_its_start(rng):
    X = rng.uniform(0.5, 2, (500, 3))
    y = 2 * X[:, 0] + 0.5 * X[:, 1] ** 2 - X[:, 0] * X[:, 2] + 0.01 * rng.standard_normal(500)
    model = BackfittingSymbolicRegressor(3, max_complexity=1).fit(X, y)
    losses = [sweep["train_loss"] for sweep in model.training_history_]
    assert (
        np.mean((model.predict(X) - y) ** 2) == pytest.approx(min(losses)) and min(losses) < 0.8 * losses[0]
    )
    with pytest.raises(NotImplementedError, match="squared_error"):
        BackfittingSymbolicRegressor(loss="huber").fit(X, y)


def test_composed_terms_are_reached(rng):
    X = rng.uniform(-3, 3, (500, 2))
    y = X[:, 0] * np.sin(X[:, 1])
    recursive = RecursiveSymbolicRegressor().fit(X, y + np.sin(X[:, 1]))
    assert recursive.score(X, y + np.sin(X[:, 1])) > 1 - 1e-12
    assert [entry["round"] for entry in recursive.history_] == [0, 1, 2, 3]
    y += np.exp(-1.3 * X[:, 0] ** 2)
    assert StagewiseSymbolicRegressor(3, strategy="rubby").fit(X, y).score(X, y) > 0.9999


@pytest.mark.parametrize("loss", ["huber", "absolute_error", "quantile"])
@pytest.mark.parametrize(("rows", "scale"), [(2000, 1e-9), (2000, 1e7), (200_000, 1)])
def test_robust_losses_recover_coefficients_under_cauchy_noise(rng, loss, rows, scale):
    X = rng.standard_normal((rows, 3))
    truth = 20 * X[:, 0] + 5 * X[:, 1] ** 2
    model = StagewiseSymbolicRegressor(loss=loss).fit(X, scale * (truth + rng.standard_cauchy(rows)))
    assert np.sqrt(np.mean((model.predict(X) / scale - truth) ** 2)) < 8 / rows**0.5


@pytest.mark.parametrize("quantile", [0.1, 0.9])
def test_a_quantile_fit_covers_its_share_and_reaches_the_optimum(rng, quantile):
    X = rng.uniform(0, 2, (22_000, 2))
    y, loss = 1e3 * (X[:, 0] + (0.2 + X[:, 1]) * rng.standard_normal(22_000)), QuantileLoss(quantile)
    model = StagewiseSymbolicRegressor(loss=loss).fit(X[:2000], y[:2000])
    assert np.mean(y[2000:] <= model.predict(X[2000:])) == pytest.approx(quantile, abs=0.02)
    exact = QuantileRegressor(quantile=quantile, alpha=0).fit(X[:2000], y[:2000])
    assert loss.loss(y[:2000], model.predict(X[:2000])) < 1.005 * loss.loss(y[:2000], exact.predict(X[:2000]))


@pytest.mark.parametrize(
    "loss", [SquaredError(), AbsoluteError(), HuberLoss(0.5), QuantileLoss(0.8)], ids=repr
)
def test_losses_are_consistent(rng, loss):
    y, predicted = rng.standard_normal((2, 51))
    slope = (loss.loss(y, predicted - 1e-7) - loss.loss(y, predicted + 1e-7)) / 2e-7
    assert slope == pytest.approx(
        loss.negative_gradient(y, predicted).mean() * (2 if isinstance(loss, SquaredError) else 1), abs=1e-6
    )
    assert loss_from_config(loss.to_config()).loss(y, predicted) == loss.loss(y, predicted)


@pytest.mark.xdist_group("cluster")
def test_a_users_loss_fits_on_a_cluster_and_loads_once_registered(client, rng, tmp_path):
    class LogCosh(Loss):
        name = "log_cosh"

        def __init__(self, width=1.0):
            self.width = width

        def initial_prediction(self, y):
            return float(np.median(y))

        def negative_gradient(self, y, y_pred):
            return np.tanh((y - y_pred) / self.width)

        def loss(self, y, y_pred):
            return float(np.mean(np.logaddexp((y - y_pred) / self.width, (y_pred - y) / self.width)))

    X = rng.standard_normal((40_000, 2))
    model = StagewiseSymbolicRegressor(loss=LogCosh(2.0)).fit(
        da.from_array(X, 9000), 3 * X[:, 0] + rng.standard_cauchy(40_000)
    )
    assert model.score(X, 3 * X[:, 0]) > 0.9995
    model.save(tmp_path / "model.json")
    with pytest.raises(ValueError, match="log_cosh.*register_loss"):
        load(tmp_path / "model.json")
    register_loss(LogCosh)
    assert load(tmp_path / "model.json").loss.width == 2
    assert bootstrap(StagewiseSymbolicRegressor(loss="log_cosh"), X[:500], X[:500, 0], 4).n_failed == 0


def test_refit_ols_survives_collinear_and_absent_columns(rng):
    x = rng.standard_normal(50)
    intercept, coefficients = refit_ols(np.column_stack([x, x, np.full(50, 0.1)]), 3 + 2 * x)
    np.testing.assert_allclose([intercept, *coefficients], [3, 1, 1, 0], atol=1e-12)
    assert refit_ols(np.empty((50, 0)), x)[0] == pytest.approx(x.mean())


def test_errors():
    with pytest.raises(NotFittedError) as caught:
        StagewiseSymbolicRegressor().coefficients_  # noqa: B018
    assert isinstance(caught.value, RuntimeError)
    for fail in (
        lambda: get_loss("l7"),
        lambda: HuberLoss(0),
        lambda: QuantileLoss(1),
        lambda: refit_ols(np.ones(3), np.ones(3)),
    ):
        with pytest.raises(ValueError):
            fail()
    with pytest.raises(TypeError):
        loss_from_config(3)


@pytest.mark.parametrize(
    "path",
    [
        "stagewise.StagewiseSymbolicRegressor",
        "backfitting.BackfittingSymbolicRegressor",
        "recursive.RecursiveSymbolicRegressor",
        "ensemble.additive_predict",
        "ensemble.AdditiveSymbolicModel",
        "losses.get_loss",
        "coefficient_refit.refit_ols",
        "uncertainty.bootstrap_additive",
        "uncertainty.bootstrap_predict_additive",
    ],
)
def test_submodule_paths(path):
    module, name = path.split(".")
    package = importlib.import_module("blackrubby_dask.additive")
    assert getattr(importlib.import_module(f"{package.__name__}.{module}"), name) is getattr(package, name)


@pytest.mark.parametrize("title", ["loss", "huber"])
def test_a_loss_that_could_never_load_is_not_saved(rng, tmp_path, title):
    class Own(HuberLoss):
        name = title

        def __init__(self):
            self.delta, self.extra = 1.0, 2

    X = rng.random((40, 2))
    model = StagewiseSymbolicRegressor(loss=Own(), refit_coefficients=False).fit(X, X[:, 0])
    with pytest.raises(ValueError, match="`name` of its own"):
        model.save(tmp_path / "model.json")


def test_the_sparse_models_views_agree(cubic):
    X, y = cubic
    model = StagewiseSymbolicRegressor().fit(X, y)
    assert model.expressions_ == [term.expression_ for term in model.terms_]
    np.testing.assert_allclose(model.terms_[0].to_callable()(X), model.terms_[0].predict(X))
