"""Formulas as SymPy expressions and as LaTeX."""

import operator
import re
from collections.abc import Callable, Sequence
from typing import Any

import sympy
from sympy.utilities.lambdify import implemented_function

from ..native import Program
from ..native.operators import TABLE
from ..native.programs import expanded
from .numbers import name_of
from .readings import Reading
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


def to_sympy(program: Program, readings: Sequence[Reading]) -> Any:
    """A function that reads a column carries its implementation, which `lambdify` takes."""
    variables, taken = {}, set()
    for k in sorted({token.column for token in program if token.op == "variable"}):
        reading, name = readings[k], readings[k].function
        variables[k] = sympy.Symbol(reading.column)
        if reading != Reading(reading.column, "value"):
            while name in taken or any(name == other.column for other in readings):
                name += "_"
            taken.add(name)
            variables[k] = implemented_function(name, reading.__call__)(variables[k])
    return _expression(program, variables.__getitem__, None)


def _expression(program: Program, variable: Callable[[int], Any], digits: int | None) -> Any:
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

    return fold(expanded(program), variable, number, apply)


def latex_name(name: str) -> str:
    if match := re.fullmatch(r"([A-Za-z])([0-9]*)", name):
        return f"{match[1]}_{{{match[2]}}}" if match[2] else name
    escaped = (_LATEX_SYMBOLS.get(c, c if c.isprintable() else r"\ ") for c in name)
    return r"\mathrm{" + "".join(escaped) + "}"


def _latex_reading(reading: Reading) -> str:
    column, argument = latex_name(reading.column), latex_name(reading.argument)
    return {
        "value": column,
        "seconds": rf"\mathrm{{seconds}}({column})",
        "days": rf"\mathrm{{days}}({column} - {argument})",
        "is": f"[{column} = {argument}]",
        "gap": rf"\mathrm{{isna}}({column})",
        "lookup": f"{argument}[{column}]",
    }[reading.kind]


def to_latex(program: Program, readings: Sequence[Reading], digits: int | None = None) -> str:
    used = {token.column: readings[token.column] for token in program if token.op == "variable"}
    symbols = {k: sympy.Symbol(str(reading.name)) for k, reading in used.items()}
    expression = _expression(program, symbols.__getitem__, digits)
    symbol_names = {symbols[k]: _latex_reading(reading) for k, reading in used.items()}
    is_wordy = any(len(name) > 6 for name in symbol_names.values())
    return sympy.latex(
        expression, symbol_names=symbol_names, mul_symbol="dot" if is_wordy else None, inv_trig_style="full"
    )
