"""Formulas as SymPy expressions and as LaTeX."""

import operator
import re
from collections.abc import Sequence
from typing import Any

import sympy

from ..native import Program
from ..native.operators import TABLE
from .numbers import name_of
from .tree import FUNCTIONS, fold

_OPERATIONS = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "div": operator.truediv,
    "pow": operator.pow,
    "neg": operator.neg,
    **{name: sympy.sympify(TABLE[name].sympy) for name in FUNCTIONS},
}
# Letters aside, a name is set symbol by symbol in maths mode, which LaTeX, MathJax and Matplotlib share.
_LATEX_SYMBOLS = {
    **{character: "\\" + character for character in "#$%_{} "},
    "&": r"\text{\&}",
    **{
        "\\": r"\backslash ",
        "^": r"\wedge ",
        "~": r"\sim ",
        "`": r"\prime ",
        "'": r"\prime ",
        '"': r"\prime\prime ",
        "<": r"\langle ",
        ">": r"\rangle ",
    },
}


def to_sympy(program: Program, names: Sequence[str], digits: int | None = None) -> Any:
    def number(value: float) -> Any:
        if value.is_integer() and abs(value) < 1e6:
            return sympy.Integer(int(value))
        if named := name_of(abs(value)):
            size = sympy.Rational(named.numerator, named.denominator) * sympy.pi**named.pi_power
            return size if value > 0 else -size
        return sympy.Float(repr(value), 17) if digits is None else sympy.Float(value, digits)

    def apply(op: str, *operands: Any) -> Any:
        # SymPy takes a plain symbol to be complex, and would write `abs(exp(x))` as `exp(re(x))`.
        if op == "abs" and operands[0].free_symbols:
            return sympy.Abs(*operands, evaluate=False)
        return _OPERATIONS[op](*operands)

    return fold(program, lambda column: sympy.Symbol(names[column]), number, apply)


def latex_name(name: str) -> str:
    if match := re.fullmatch(r"([A-Za-z])([0-9]*)", name):
        return f"{match[1]}_{{{match[2]}}}" if match[2] else name
    escaped = (_LATEX_SYMBOLS.get(c, c if c.isprintable() else r"\ ") for c in name)
    return r"\mathrm{" + "".join(escaped) + "}"


def to_latex(program: Program, names: Sequence[str], digits: int | None = None) -> str:
    expression = to_sympy(program, names, digits)
    symbol_names = {symbol: latex_name(symbol.name) for symbol in expression.free_symbols}
    is_wordy = any(len(name) > 6 for name in symbol_names.values())
    return sympy.latex(
        expression, symbol_names=symbol_names, mul_symbol="dot" if is_wordy else None, inv_trig_style="full"
    )
