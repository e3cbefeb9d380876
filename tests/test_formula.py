import numpy as np
import pytest
import sympy
from matplotlib.mathtext import MathTextParser

from blackrubby_dask import Formula
from blackrubby_dask.formula import parse
from blackrubby_dask.native import Token, operators

AWKWARD = (
    "N",
    "E",
    "I",
    "lambda",
    "exec",
    "a b",
    "a_b",
    "50%",
    "$x_1$",
    "sin",
    "np",
    "µ`\n!\"#&'()*+,-./:;<=>?@[]^|~",
    "\\input{x}",
)
NUMBERS = [1, -1, 2, -3, 0.5, -0.5, 1.5, 0.3, -2.7182, 1e-7, np.pi, -np.pi / 4, 1 / np.pi, 2 / 3, -1 / 3]


def random_program(rng, depth, columns):
    kind = rng.integers(4) if depth else 0
    number = float(rng.choice(NUMBERS))
    if kind == 0:
        return (
            Token("variable", int(rng.integers(columns)))
            if rng.random() < 0.8
            else Token("constant", value=number),
        )
    operand = random_program(rng, depth - 1, columns)
    if kind == 1:
        return (*operand, Token(str(rng.choice(["scale", "shift", "power"])), value=number))
    if kind == 2 and rng.random() < 0.6:
        op = str(rng.choice(["neg", "neg", *operators.FUNCTIONS]))
        second = random_program(rng, depth - 1, columns) if Token(op).arity == 2 else ()
        return (*operand, *second, Token(op))
    return (
        *operand,
        *random_program(rng, depth - 1, columns),
        Token(str(rng.choice(["add", "sub", "mul", "div", "pow"]))),
    )


def test_every_export_evaluates_to_the_formula(rng):
    X, compared = rng.uniform(0.1, 0.9, (5, len(AWKWARD))), 0
    for _ in range(400):
        formula = Formula(random_program(rng, 4, len(AWKWARD)), AWKWARD)
        expected = formula.evaluate(X)
        # Each part must be real and moderate, or the exports may rightly differ in how they fail.
        prefixes = [formula.program[i:j] for j in range(len(formula.program) + 1) for i in range(j)]
        parts = [
            p
            for p in prefixes
            if (np.cumsum([1 - t.arity for t in p]) >= 1).all() and sum(1 - t.arity for t in p) == 1
        ]
        if not all((np.abs(Formula(part, AWKWARD).evaluate(X)) < 1e3).all() for part in parts):
            continue
        compared += 1
        scope = {}
        exec(formula.to_python(), scope)
        from_sympy = [
            float(
                formula.to_sympy().xreplace(
                    dict(zip(map(sympy.Symbol, AWKWARD), map(sympy.Float, row), strict=True))
                )
            )
            for row in X[:1]
        ]
        np.testing.assert_allclose(from_sympy, expected[:1], rtol=1e-7, atol=1e-9, err_msg=str(formula))
        for values in (
            scope["formula"](*X.T),
            parse(str(formula), AWKWARD)(X),
            parse(formula.to_sympy(), AWKWARD)(X),
        ):
            np.testing.assert_allclose(values, expected, rtol=1e-7, atol=1e-9, err_msg=str(formula))
    assert compared > 200


@pytest.mark.parametrize("name", AWKWARD)
def test_names_stay_text_in_latex(name):
    latex = Formula((Token("variable"), Token("power", value=2.0)), (name,)).to_latex()
    assert "\\input" not in latex and "$" not in latex.replace("\\$", "")
    assert MathTextParser("path").parse(f"${latex}$").width > 0


@pytest.mark.parametrize("name", operators.FUNCTIONS)
def test_a_function_is_read_by_each_of_its_names(name):
    row = operators.TABLE[name]
    arguments = ", ".join("ab"[: row.arity])
    for spelling in (name, *row.aliases):
        assert str(parse(f"{spelling}({arguments})", "ab")) == f"{name}({arguments})"


def test_text_is_tidy():
    assert str(parse("a * 0.7853981633974483 - b^-2 * 0.3 + a^0.5", "ab")) == "a*pi/4 - 0.3/b**2 + sqrt(a)"


@pytest.mark.parametrize(
    "text",
    [
        "__import__('os').getcwd()",
        "a.real",
        "c + 1",
        "a +",
        "sin(a, b)",
        "'a'",
        "1e999",
        "-" * 9000 + "a",
        "(" * 3000,
        "a" + "+a" * 6000,
        "\0",
    ],
    ids=range(11),
)
def test_text_that_is_not_a_formula_is_refused(text):
    with pytest.raises(ValueError, match="formula"):
        parse(text, "ab")


def test_fuzzed_text_is_read_or_refused(rng):
    pieces, read = [*"ab()+-*/^`.,e1_ \n\\[]=", "sin", "pi", "**", "0x", "lambda", "1j"], 0
    for _ in range(4000):
        try:
            formula = parse("".join(rng.choice(pieces, rng.integers(1, 8))), "ab")
        except ValueError:
            continue
        read += 1
        assert formula.evaluate(np.ones((2, 2))).shape == (2,)
    assert read > 100


def test_no_operator_is_protected():
    np.testing.assert_array_equal(parse("log(a) + 1/b", "ab").evaluate([[-1, 1], [1, 0]]), [np.nan, np.inf])


def test_exports_of_real_formulas_hold_nothing_complex(rng):
    formulas = [
        parse("abs(exp(sin(a)))", "ab"),
        *(Formula(random_program(rng, 4, 2), ("a", "b")) for _ in range(400)),
    ]
    for formula in formulas:
        if np.isfinite(formula.evaluate(rng.uniform(0.1, 0.9, (3, 2)))).all():
            assert not formula.to_sympy().has(sympy.re, sympy.im, sympy.arg), str(formula)
    assert "operatorname" not in formulas[0].to_latex()
