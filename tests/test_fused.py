from unittest import mock

import numpy as np
import pytest
from helpers import quick_fused, wavy
from scipy.optimize import approx_fprime
from sklearn.exceptions import NotFittedError

from blackrubby_dask import BlackRubbyRegressor
from blackrubby_dask.data import Rows
from blackrubby_dask.learners.ridge.kernel import frequencies, gaussian_process
from blackrubby_dask.learners.ridge.kernel.warps import Warps
from blackrubby_dask.learners.ridge.leave_one_out import Judge
from blackrubby_dask.learners.ridge.solvers import CholeskyRidge, SpectralRidge, gram


def plain_features(X, X_train, weights, pairs, bandwidth, seed=42):
    mean = np.average(X_train, axis=0, weights=weights)
    z = (X - mean) / np.sqrt(np.average((X_train - mean) ** 2, axis=0, weights=weights))
    phases = z @ np.random.default_rng(seed).standard_normal((pairs, X.shape[1])).T / bandwidth
    return np.hstack([np.cos(phases) / pairs**0.5, np.sin(phases) / pairs**0.5, z, np.ones((len(X), 1))])


@pytest.mark.parametrize("rows", [10, 300, 3000])
@pytest.mark.parametrize(("alpha", "exponents"), [(0.3, (0, 0)), (1e3, (-6, 11)), (1e-15, (-1, 1))])
def test_the_plain_model_is_the_direct_weighted_solve(rng, rows, alpha, exponents):
    if rows == 10 and alpha != 0.3:
        rows = 150
    X, y = wavy(rows)
    weights = 10 ** rng.uniform(*exponents, rows) * (np.arange(rows) % 7 > 0)
    model = BlackRubbyRegressor(8, alpha, 0.7, use_symbolic=False).fit(X, y, weights)
    design = plain_features(X, X, weights, 8, 0.7)
    stacked = np.vstack([design * np.sqrt(weights)[:, None], alpha**0.5 * np.eye(20)[:-1]])
    solution = np.linalg.lstsq(stacked, np.append(y * np.sqrt(weights), np.zeros(19)))[0]
    np.testing.assert_allclose(model.predict(X)[weights > 0], (design @ solution)[weights > 0], atol=1e-6)
    assert (model.chosen_alpha_, model.chosen_bandwidth_, model.champion_formula_) == (alpha, 0.7, "")


@pytest.mark.parametrize("rows", [25, 90])
@pytest.mark.parametrize("from_gram", [False, True])
def test_leave_one_out_matches_refitting(rng, rows, from_gram):
    X, y = wavy(rows, noise=0.01)
    data = Rows(X, y, rng.uniform(0.2, 1, rows))
    design = quick_fused(expansion_dim=16, alpha=30.0).fit(*wavy(200))._fit.model.ridge.design
    count = len(design.formulas.formulas)
    ridge = (
        CholeskyRidge(design, gram.of_rows(data, design), data)
        if from_gram
        else SpectralRidge(design, data, slice(None))
    )
    trial = Judge(ridge, np.ones(rows), np.full(count, -100.0), count).trial(0.05)
    assert len(trial.chosen) == count > 0

    matrix = design.matrix(data)
    penalty = np.diag(np.concatenate([0.05 / design.base_scales**2, [0], np.full(count, 0.05)]))
    for i in range(rows):
        rest = np.delete(matrix, i, axis=0)
        weights = np.linalg.solve(rest[:, :-1].T @ rest[:, :-1] + penalty, rest[:, :-1].T @ rest[:, -1])
        assert trial.residuals[i] == pytest.approx(matrix[i, -1] - matrix[i, :-1] @ weights, abs=1e-8)


def test_the_process_gradient_matches_differences(rng):
    X, y = wavy(30)
    rows, warps = Rows(X, y, rng.uniform(0.5, 2, 30)), Warps(X, np.array([X.min(axis=0), X.max(axis=0)]))
    process = gaussian_process.Process(
        *(0.3 * rng.standard_normal(shape) for shape in [(3, 16), (2, 3), 2, 3, 1, 1])
    )

    def objective(values, name):
        p = process._replace(**{name: values.reshape(getattr(process, name).shape)})
        linear = X * np.exp(p.linear_scales)
        covariance = linear @ linear.T + 1 + np.diag(p.noise_variance / rows.weights)
        for lengths, amplitude in zip(p.inverse_lengths, p.amplitudes, strict=True):
            points = warps(X, p.warps) * np.exp(lengths)
            r = 5**0.5 * np.linalg.norm(points[:, None] - points, axis=2)
            covariance += np.exp(2 * amplitude - r) * (1 + r + r**2 / 3)
        return (y @ np.linalg.solve(covariance, y) + np.linalg.slogdet(covariance)[1]) / 2 + 5 * (
            p.warps**2
        ).sum()

    for name, gradient in gaussian_process.gradients(process, warps, rows).items():
        expected = approx_fprime(getattr(process, name).ravel(), objective, 1e-7, name)
        np.testing.assert_allclose(gradient.ravel(), expected, atol=1e-4, err_msg=name)


def test_the_frequency_gradients_match_differences(rng):
    """Amplitudes and noise follow the marginal likelihood; the rest, its data term."""
    X, y = wavy(200, noise=0.3)
    rows, warps = Rows(X, y, rng.uniform(0.5, 2, 200)), Warps(X, np.array([X.min(axis=0), X.max(axis=0)]))
    process = gaussian_process.Process(
        *(0.3 * rng.standard_normal(shape) for shape in [(3, 16), (2, 3), 2, 3, 1, 1])
    )
    trainer = frequencies._Trainer(warps, process, *process.draw(6, rng))
    trainer.values["mixing"] += 0.2 * rng.standard_normal((3, 3))
    gradients, start = trainer.gradients(rows, refresh=True), dict(trainer.values)

    def objective(values, name):
        trainer.values = now = start | {name: values.reshape(start[name].shape)}
        phases, amplitudes = warps(X, now["warps"]) @ trainer.radians().T, np.exp(now["amplitudes"])
        waves = [np.cos(phases) * amplitudes, np.sin(phases) * amplitudes]
        features = np.hstack([*waves, X * np.exp(process.linear_scales)])
        covariance = features @ features.T + 1 + np.diag(np.exp(2 * now["noise"]) / rows.weights)
        volume = np.linalg.slogdet(covariance)[1] if name in ("amplitudes", "noise") else 0
        return (y @ np.linalg.solve(covariance, y) + volume) / 2 + 5 * (now["warps"] ** 2).sum()

    assert gradients.keys() == start.keys()
    for name, gradient in gradients.items():
        expected = approx_fprime(start[name].ravel(), objective, 1e-7, name)
        # The trainer's features are rounded to 1/2048.
        np.testing.assert_allclose(
            gradient.ravel(), expected, atol=0.005 * np.abs(expected).max(), err_msg=name
        )


def test_an_exact_law_is_reproduced_and_extrapolates():
    X = np.random.default_rng(7).uniform(-1, 1, size=(512, 3))
    law = lambda X: np.sin(X[:, 0] * X[:, 1]) + 0.2 * X[:, 2]  # noqa: E731
    model = BlackRubbyRegressor(expansion_dim=256, random_state=7).fit(X[:400], law(X[:400]))
    assert model.score(X[400:], law(X[400:])) > 1 - 1e-12
    np.testing.assert_allclose(model.predict(30 * X), law(30 * X), atol=1e-6)
    assert model.uses_symbolic_ and model.symbolic_share_ > 0.999
    np.testing.assert_allclose(model.champion_.evaluate(X), law(X), atol=1e-12)
    assert "only a part" in model.summary()


def test_predictions_stay_sane_outside_a_formulas_domain(rng):
    X = rng.uniform(1, 3, (300, 2))
    y = np.log(X[:, 0]) / X[:, 1]
    model = quick_fused(bandwidth=0, sym_generations=30).fit(X, y)
    assert model.uses_symbolic_
    assert np.abs(model.predict([[-1, 2], [2, 0], [0, 0], [2, 1e-300]])).max() < 2e4 * np.ptp(y)


def test_the_learned_kernel_finds_the_inputs_that_matter(rng):
    X = rng.standard_normal((2500, 12))
    truth = np.sin(2 * X[:, 3] + X[:, 7]) + np.abs(X[:, 7])
    y = truth + 0.1 * rng.standard_normal(2500)
    # Rows of negligible weight hold nonsense.
    weights = np.where(np.arange(2000) % 4, 1, 1e-9)
    y[:2000:4] = 50 * X[:2000:4, 0]
    learned, plain = (
        BlackRubbyRegressor(128, bandwidth=b, use_symbolic=False).fit(X[:2000], y[:2000], weights)
        for b in (0, 3)
    )
    assert learned.score(X[2000:], truth[2000:]) > 0.98 > 0.8 > plain.score(X[2000:], truth[2000:])
    assert learned.feature_importances_[[3, 7]].sum() > 0.95
    assert learned.symbolic_share_ == 0


@pytest.mark.parametrize(("noise", "alpha", "rounded"), [(0.3, 1e-3, True), (0.0, 1e-9, False)])
def test_rounding_is_used_only_where_it_is_harmless(noise, alpha, rounded):
    (X, y), (X_test, y_test) = wavy(45_000, noise=noise), wavy(2000, noise=noise, seed=1)
    model = BlackRubbyRegressor(256, alpha, 3.0, use_symbolic=False)
    error = 1 - model.fit(X, y).score(X_test, y_test)
    assert model._fit.model.ridge.design.fourier.rounded == rounded
    with mock.patch("blackrubby_dask.learners.ridge.kernel.judging.could_round", return_value=False):
        assert error == pytest.approx(1 - model.fit(X, y).score(X_test, y_test), rel=0.01)


def test_one_input_gets_a_grid_of_frequencies(rng):
    x = rng.uniform(0, 1, 800)
    signal = np.sin(60 * x) * np.cos(23 * x)
    assert (
        BlackRubbyRegressor(256, use_symbolic=False).fit(x[:600], signal[:600]).score(x[600:], signal[600:])
        > 0.9999
    )
    slow = BlackRubbyRegressor(256, use_symbolic=False, max_frequency=2.0, patch_megabytes=0)
    assert slow.fit(x, signal).score(x, signal) < 0.5


def test_a_column_that_is_constant_in_the_sample_is_kept(rng):
    X = np.column_stack([rng.random(200_000), np.zeros(200_000)])
    X[[11, 150_001], 1] = 5
    model = quick_fused(use_symbolic=False, alpha=1e-3).fit(X, X[:, 0] + X[:, 1])
    assert model.predict([[0.5, 5]]) == pytest.approx(5.5, abs=0.5)


@pytest.mark.parametrize(("solve_rows", "expected"), [(0, 60_000), (-1, 50_000), (500, 500)])
def test_solve_rows(solve_rows, expected):
    assert quick_fused(use_symbolic=False, solve_rows=solve_rows).fit(*wavy(60_000)).n_samples_ == expected


@pytest.mark.parametrize(
    "parameters",
    [
        {"expansion_dim": 0},
        {"alpha": -1},
        {"bandwidth": np.nan},
        {"sym_turns": 99},
        {"nan_policy": "drop"},
        {"sym_rows": 2.5},
    ],
)
def test_impossible_parameters_are_named(parameters):
    with pytest.raises(ValueError, match=next(iter(parameters))):
        BlackRubbyRegressor(**parameters).fit(*wavy(20))


def test_a_huge_width_is_refused_with_its_memory():
    with pytest.raises(ValueError, match="320.0 GB"):
        BlackRubbyRegressor(expansion_dim=100_000).fit(*wavy(20))


def test_a_failed_fit_leaves_the_earlier_one():
    X, y = wavy(100)
    model = quick_fused()
    with pytest.raises(NotFittedError):
        model.predict(X)
    assert not model.is_fitted_
    before = model.fit(X, y).predict(X)
    with pytest.raises(ValueError, match="non-finite"):
        model.fit(X[:, :2], y * np.inf)
    np.testing.assert_array_equal(model.predict(X), before)
