import os
import subprocess
import sys
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
import scipy.special

from blackrubby_dask import native
from blackrubby_dask.formula import parse
from blackrubby_dask.native import Programs, Token, binding, lapack, limits, operators
from blackrubby_dask.native.binding import call, ffi, lib


@pytest.fixture(params=native.usable_levels)
def level(request, monkeypatch):
    """Sends every call to the build for one CPU level."""
    build = binding.open_build(request.param)
    for module in (native.island, native.kernels, native.programs, native.sparse):
        monkeypatch.setattr(module, "lib", build)


on_every_level = pytest.mark.usefixtures("level")


def island(x, y, probe_rows=64, allowed=native.OPERATORS, **changes):
    rows = x, y, np.ones(len(y))
    probe = tuple(values[:probe_rows] for values in rows)
    settings = {
        "seed": 0,
        "loss_floor": 1e-24,
        "population": 64,
        "turns": 26,
        "max_size": 60,
        "library_size": 512,
    }
    variables = np.arange(x.shape[1])
    return native.Island(rows, probe, probe, variables, [], allowed, native.TECHNIQUES, **settings | changes)


@on_every_level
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


@on_every_level
def test_the_integer_gram_is_the_same_in_any_order_and_cannot_overflow(rng):
    x, frequencies = rng.standard_normal((3000, 2)), np.vstack([np.zeros(2), rng.standard_normal((9, 2))])
    x[5] = 1e300
    grams = np.zeros((2, 20, 20))
    for gram, rows in zip(grams, (x, rng.permutation(x)), strict=True):
        native.accumulate(gram, frequencies, rows, x[:, :0], None, rounded=True)
    np.testing.assert_array_equal(*grams)
    assert grams[0, 0, 0] == 3000


@on_every_level
def test_library_grams_and_selection_match_numpy(rng):
    x, weights, buckets = rng.uniform(0.5, 2, (700, 2)), rng.random(700), rng.integers(3, size=700)
    programs = Programs.pack(parse(f"sin({k} * a) * b", "ab").program for k in range(1, 30))
    columns, whitener = programs.evaluate(x), np.triu(rng.standard_normal((30, 30)))
    y = 2 * columns[:, 3] - columns[:, 20]
    grams, peaks = np.zeros((3, 30, 30)), np.zeros(30)
    native.library_grams(grams, peaks, programs, whitener, (x, y, weights), buckets)
    whitened = np.column_stack([columns, y]) * np.sqrt(weights)[:, None] @ whitener
    for bucket, gram in enumerate(grams):
        rows = whitened[buckets == bucket]
        np.testing.assert_allclose(gram, np.tril(rows.T @ rows), atol=1e-9)
    chosen, coefficients = native.select(
        columns, y, np.arange(3.0), np.zeros(columns.shape[1]), 1e-20, 0, "exhaustive"
    )
    assert dict(zip(chosen, coefficients, strict=True)) == pytest.approx({3: 2, 20: -1})


@on_every_level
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


@on_every_level
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_every_operator_matches_numpy(rng, dtype):
    x = rng.uniform(-2, 2, (333, 2)).astype(dtype)
    a, b = x.T.astype(float)
    variables = Token("variable", 0), Token("variable", 1)
    with np.errstate(all="ignore"):
        texts = {"a + b": a + b, "a - b": a - b, "a * b": a * b, "a / b": a / b, "-a": -a, "a**b": a**b}
        texts |= {f"a**{exponent}": a**exponent for exponent in (2, 0.5, 3, 2.5, 1.3)}
        cases = {parse(text, "ab").program: values for text, values in texts.items()}
        cases[variables[0], Token("scale", value=3.0), Token("shift", value=7.0)] = 3 * a + 7
        for name in operators.FUNCTIONS:
            row = operators.TABLE[name]
            function = eval(row.numpy, {"np": np, "scipy": scipy})
            cases[*variables[: row.arity], Token(name)] = function(*(a, b)[: row.arity])
    for program, expected in cases.items():
        values = Programs.pack([program]).evaluate(x, dtype)[:, 0]
        np.testing.assert_allclose(values, expected, rtol=50 * np.finfo(dtype).eps, err_msg=str(program))


@on_every_level
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_real_powers_are_within_their_stated_ulps(rng, dtype):
    x = np.column_stack([np.exp(rng.uniform(-5, 5, 5000)), rng.uniform(-8, 8, 5000)]).astype(dtype)
    expected = x[:, 0].astype(np.longdouble) ** x[:, 1]
    ulps = np.abs(parse("a**b", "ab").evaluate(x, dtype) - expected) / np.spacing(expected.astype(dtype))
    assert (ulps <= 3 + 3 * np.abs(np.log(expected))).all()


@on_every_level
def test_derivatives_match_differences(rng):
    def program(a, b):
        return (Token("variable"), Token("scale", value=a), Token("tanh"), Token("power", value=b))

    x = rng.uniform(0.5, 2, (100, 1))
    values = Programs.pack([program(0.7, 1.3), program(0.7 + 1e-7, 1.3), program(0.7, 1.3 + 1e-7)]).evaluate(
        x
    )
    expected = np.column_stack([values[:, 0], (values[:, 1:] - values[:, :1]) / 1e-7])
    np.testing.assert_allclose(Programs.pack([program(0.7, 1.3)]).differentiate(x), expected, atol=1e-6)


@on_every_level
def test_an_island_recovers_a_law_and_repeats_itself(rng):
    x = rng.uniform(1, 3, (200, 2))
    y = 2.5 * x[:, 0] * np.sin(x[:, 1]) + 1 / x[:, 0]
    halls = []
    for _ in range(2):
        with island(x, y) as search:
            search.advance(3000)
            halls.append(search.hall())
    assert halls[0].programs.unpack() == halls[1].programs.unpack()
    np.testing.assert_allclose(halls[0].programs.evaluate(x)[:, -1], y, atol=1e-9)


@pytest.mark.parametrize("name", operators.FUNCTIONS)
def test_each_function_is_allowed_by_its_own_bit(rng, name):
    x, arity = rng.uniform(-0.9, 0.9, (100, 2)), operators.TABLE[name].arity
    law = Programs.pack([(*(Token("variable", column) for column in range(arity)), Token(name))])
    y = law.evaluate(x)[:, 0]
    x, y = x[np.isfinite(y)], y[np.isfinite(y)]
    for allowed, is_found in (({name}, True), (set(native.OPERATORS) - {name}, False)):
        with island(x, y, allowed=allowed) as search:
            search.offer(law.unpack())
            used = {token.op for program in search.hall().programs.unpack() for token in program}
        assert (name in used) == is_found


def test_aliases_name_operators():
    assert set(native.ALIASES.values()) <= set(native.OPERATORS)
    assert native.ALIASES.items() >= {"add": "+", "^": "pow", "**": "pow", "arcsin": "asin"}.items()


def test_the_core_keeps_the_limits_that_it_states(rng):
    x = rng.random((limits.MAX_PROBE_ROWS + 1, 1))

    def start(**changes):
        with island(x, x[:, 0], **changes):
            pass

    def differentiate(length):
        Programs.pack([(Token("variable"), *[Token("neg")] * (length - 1))]).differentiate(x)

    def accumulate(count):
        programs, width = Programs.pack([(Token("variable"),)] * count), count + 1
        outputs = np.zeros((1, width, width)), np.zeros(width)
        native.library_grams(*outputs, programs, np.eye(width), (x, x[:, 0], None), None)

    for attempt, limit in (
        (lambda rows: start(probe_rows=rows), limits.MAX_PROBE_ROWS),
        (lambda turns: start(turns=turns), limits.MAX_TURNS),
        (differentiate, limits.PROGRAM_CAPACITY),
        (accumulate, limits.MAX_LIBRARY_COLUMNS),
    ):
        attempt(limit)
        with pytest.raises(ValueError, match="refused"):
            attempt(limit + 1)
    for exponent, columns in ((limits.MAX_PLAIN_EXPONENT, 1), (limits.MAX_PLAIN_EXPONENT + 1, 2)):
        power = Programs.pack([(Token("variable"), Token("power", value=exponent))])
        assert power.differentiate(x).shape[1] == columns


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
    for level in native.usable_levels:
        words = subprocess.check_output(
            [sys.executable, "-c", script], env=os.environ | {"BLACKRUBBY_KERNELS": level}, text=True
        ).split()
        assert words[0] == level
        results.append(np.array(words[1:], float))
    for result in results[1:]:
        np.testing.assert_allclose(result, results[0], atol=1e-3)


def test_every_line_of_the_core_fits_120_columns():
    root = Path(__file__).parent.parent
    sources = [root / "build.zig", root / "native/blackrubby.h", *root.glob("native/**/*.zig")]
    lines = [(path, line) for path in sources for line in path.read_text(encoding="utf-8").splitlines()]
    assert [(path.name, line) for path, line in lines if len(line) > 120] == []


def test_importing_the_package_loads_nothing_heavy():
    script = "import sys, blackrubby_dask; print(sorted({'numpy', 'dask', 'cffi'} & set(sys.modules)))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "[]"


@pytest.mark.parametrize("count", [0, 1, 2, 33, 1000])
def test_places_agree_with_a_dictionary(count, rng):
    known, values = np.sort(rng.choice(2000, count, replace=False)), np.append(np.arange(-1, 2001), np.nan)
    expected = {value: place for place, value in enumerate(known.tolist())}
    assert native.places(known, values).tolist() == [expected.get(value, count) for value in values.tolist()]
