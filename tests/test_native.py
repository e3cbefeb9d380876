import os
import subprocess
import sys
from fractions import Fraction

import numpy as np
import pytest

from blackrubby_dask import native
from blackrubby_dask.formula import parse
from blackrubby_dask.native import Programs, Token, lapack
from blackrubby_dask.native.binding import call, ffi, lib


@pytest.mark.parametrize("rounded", [False, True])
@pytest.mark.parametrize(("rows", "pairs", "columns"), [(1, 1, 1), (505, 25, 3), (1300, 100, 7)])
def test_gram_matches_numpy(rng, rounded, rows, pairs, columns):
    x, frequencies = rng.standard_normal((rows, columns)), rng.standard_normal((pairs, columns))
    dense, weights = 1e3 * rng.standard_normal((rows, 5)), rng.random(rows)
    phases = 2 * np.pi * x @ frequencies.T
    exact = np.stack([np.cos(phases), np.sin(phases)], axis=2).reshape(rows, -1) * np.sqrt(weights)[:, None]
    features = native.features(frequencies, x, weights, rounded=rounded)
    np.testing.assert_allclose(features, exact, atol=0.55 / native.RESOLUTION if rounded else 1e-13, rtol=0)

    matrix = np.hstack([features, dense * np.sqrt(weights)[:, None]])
    gram = np.zeros((2 * pairs + 5, 2 * pairs + 5))
    native.accumulate(gram, frequencies, x, dense, weights, rounded=rounded)
    np.testing.assert_allclose(gram, np.tril(matrix.T @ matrix), rtol=1e-11, atol=1e-7)


def test_the_integer_gram_is_the_same_in_any_order_and_cannot_overflow(rng):
    x, frequencies = rng.standard_normal((3000, 2)), np.vstack([np.zeros(2), rng.standard_normal((9, 2))])
    x[5] = 1e300
    grams = np.zeros((2, 20, 20))
    for gram, rows in zip(grams, (x, rng.permutation(x)), strict=True):
        native.accumulate(gram, frequencies, rows, x[:, :0], None, rounded=True)
    np.testing.assert_array_equal(*grams)
    assert grams[0, 0, 0] == 3000


def test_waves_warps_and_ranges_match_numpy(rng):
    x, frequencies, waves = (
        rng.standard_normal((70, 3)),
        rng.standard_normal((9, 3)),
        rng.standard_normal((9, 2)),
    )
    expected = np.cos(2 * np.pi * (x @ frequencies.T + waves[:, 1])) @ waves[:, 0]
    np.testing.assert_allclose(native.predict_waves(frequencies, waves, x[::-1]), expected[::-1], atol=1e-13)
    knots, levels = np.sort(rng.standard_normal((3, 6))), rng.standard_normal((3, 6))
    interpolated = [np.interp(*arguments) for arguments in zip(x.T, knots, levels, strict=True)]
    np.testing.assert_allclose(native.warp(knots, levels, x).T, interpolated, atol=1e-13)
    x[40, 1] = np.nan
    np.testing.assert_array_equal(native.ranges(x), [x.min(axis=0), x.max(axis=0)])


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_real_powers_are_within_their_stated_ulps(rng, dtype):
    x = np.column_stack([np.exp(rng.uniform(-5, 5, 5000)), rng.uniform(-8, 8, 5000)]).astype(dtype)
    expected = x[:, 0].astype(np.longdouble) ** x[:, 1]
    ulps = np.abs(parse("a**b", "ab").evaluate(x, dtype) - expected) / np.spacing(expected.astype(dtype))
    assert (ulps <= 3 + 3 * np.abs(np.log(expected))).all()


def test_derivatives_match_differences(rng):
    def program(a, b):
        return (Token("variable"), Token("scale", value=a), Token("tanh"), Token("power", value=b))

    x = rng.uniform(0.5, 2, (100, 1))
    values = Programs.pack([program(0.7, 1.3), program(0.7 + 1e-7, 1.3), program(0.7, 1.3 + 1e-7)]).evaluate(
        x
    )
    expected = np.column_stack([values[:, 0], (values[:, 1:] - values[:, :1]) / 1e-7])
    np.testing.assert_allclose(Programs.pack([program(0.7, 1.3)]).differentiate(x), expected, atol=1e-6)


def test_hashes_are_distinct_and_even():
    hashed = native.hashes(np.arange(100_000), 7)
    assert len(np.unique(hashed)) == 100_000
    assert abs(float(Fraction(sum(hashed.tolist()), 100_000 * 2**64)) - 0.5) < 0.005


def test_lapack_matches_numpy(rng):
    root = rng.standard_normal((30, 40))
    matrix, right = root @ root.T, rng.standard_normal((30, 3))
    factor = np.asfortranarray(matrix)
    assert lapack.cholesky(factor)
    solved = lapack.solve_factor(factor, lapack.solve_factor(factor, right, transposed=True))
    np.testing.assert_allclose(solved, np.linalg.solve(matrix, right))
    np.testing.assert_allclose(lapack.invert(factor), np.linalg.inv(matrix))
    assert not lapack.cholesky(np.asfortranarray(-matrix))


def test_bad_calls_get_a_status(rng):
    x = rng.random((4, 2))
    for program in [(Token("add"),), (Token("variable", 2),), (Token("constant"),) * 2, ()]:
        with pytest.raises(ValueError, match="invalid program"):
            Programs.pack([program]).evaluate(x)
    with pytest.raises(ValueError, match="invalid argument"):
        native.predict_waves(np.ones((3, 5)), np.ones((3, 2)), x)
    with pytest.raises(ValueError, match="invalid argument"):
        native.features(np.ones((3, 2)), x, np.full(4, 2.0), rounded=True)
    with pytest.raises(ValueError, match="invalid argument"):
        call(lib.br_ranges, None, None)
    assert lib.br_island_advance(ffi.NULL, 1) == lib.BR_INVALID_ARGUMENT


def test_every_usable_kernel_level_gives_the_same_model():
    script = (
        "import numpy as np; from blackrubby_dask import BlackRubbyRegressor as B, native;"
        "X = np.random.default_rng(0).random((40_000, 3));"
        "model = B(256, 1.0, 1.0, use_symbolic=False).fit(X, np.sin(5 * X[:, 0]) + X[:, 1] // 0.1);"
        "print(native.kernel_level, *model.predict(X[:5]))"
    )
    results = []
    for level in dict.fromkeys(["baseline", native.kernel_level]):
        words = subprocess.check_output(
            [sys.executable, "-c", script], env=os.environ | {"BLACKRUBBY_KERNELS": level}, text=True
        ).split()
        assert words[0] == level
        results.append(np.array(words[1:], float))
    np.testing.assert_allclose(results[0], results[-1], atol=1e-3)


def test_importing_the_package_loads_nothing_heavy():
    script = "import sys, blackrubby_dask; print(sorted({'numpy', 'dask', 'cffi'} & set(sys.modules)))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "[]"
