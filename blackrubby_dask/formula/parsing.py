"""Reads a formula from text or from SymPy. Text is parsed as a syntax tree, and never evaluated."""

import ast
import math
import re
import unicodedata
from collections.abc import Mapping, Sequence
from typing import Any

from ..native import Program, Token
from ..native.operators import TABLE
from .formula import Formula
from .infix import Verbatim, quote
from .tree import FUNCTIONS, NAMED_POWERS

MAX_LENGTH = 10_000
MAX_DEPTH = 200

_BINARY = {ast.Add: "add", ast.Sub: "sub", ast.Mult: "mul", ast.Div: "div", ast.Pow: "pow"}
_CONSTANTS = {"pi": math.pi, "E": math.e, "e": math.e}
_CALLS = {
    spelling: Token(name)
    for name in FUNCTIONS
    for spelling in (name, TABLE[name].sympy, *TABLE[name].aliases)
    if spelling.isidentifier()
} | {name: Token("power", value=exponent) for name, exponent in NAMED_POWERS.items()}


def parse(source: Any, names: Sequence[str]) -> Formula:
    """`source` is text, a SymPy expression or a `Formula`, over the columns `names`."""
    if isinstance(source, Formula):
        source = source.to_text()
    columns = {name: column for column, name in enumerate(names)}
    if isinstance(source, str):
        if readings := [re.escape(name) for name in names if isinstance(name, Verbatim)]:
            source = re.sub("|".join(readings), lambda found: quote(found[0]), source)
        return Formula(_from_text(source, columns), tuple(names))
    if not hasattr(source, "free_symbols"):
        raise TypeError(f"A formula is text, a SymPy expression or a Formula, not {type(source).__name__}.")
    return Formula(_from_sympy(source, columns, 0), tuple(names))


def _variable(name: str, columns: Mapping[str, int]) -> Program:
    if name not in columns:
        raise ValueError(
            f"The formula uses {name!r}, which is not a column. The columns are {list(columns)[:50]}."
        )
    return (Token("variable", columns[name]),)


def _call(name: str, arguments: Sequence[Program]) -> Program:
    if name not in _CALLS:
        raise ValueError(f"The formula calls {name!r}; the functions are {sorted(_CALLS)}.")
    function = _CALLS[name]
    if len(arguments) != function.arity:
        raise ValueError(
            f"The formula calls {name!r} with {len(arguments)} arguments; it takes {function.arity}."
        )
    return (*(token for argument in arguments for token in argument), function)


def _combine(op: str, left: Program, right: Program) -> Program:
    if op == "pow" and len(right) == 1 and right[0].op == "constant":
        return (*left, Token("power", value=right[0].value))
    return (*left, *right, Token(op))


def _check_depth(depth: int) -> None:
    if depth > MAX_DEPTH:
        raise ValueError(f"The formula is nested more than {MAX_DEPTH} deep.")


def _from_text(text: str, columns: Mapping[str, int]) -> Program:
    if len(text) > MAX_LENGTH:
        raise ValueError(f"The formula has {len(text):,} characters; the limit is {MAX_LENGTH:,}.")
    # Python's parser normalises names, and knows no backticks.
    aliases = {unicodedata.normalize("NFKC", name): name for name in columns} | {
        name: name for name in columns
    }
    stem = "q" + "_" * (text.count("_") + 1)

    def alias(match: re.Match[str]) -> str:
        aliases[f"{stem}{match.start()}"] = match[1].replace("``", "`")
        return f" {stem}{match.start()} "

    def read(node: ast.expr, depth: int) -> Program:
        _check_depth(depth)
        match node:
            case ast.Constant(value=int() | float() as value) if abs(value) < 1.797e308:
                return (Token("constant", value=float(value)),)
            case ast.Name(id=name) if name not in aliases and name in _CONSTANTS:
                return (Token("constant", value=_CONSTANTS[name]),)
            case ast.Name(id=name):
                return _variable(aliases.get(name, name), columns)
            case ast.UnaryOp(op=ast.UAdd()):
                return read(node.operand, depth + 1)
            case ast.UnaryOp(op=ast.USub()):
                return (*read(node.operand, depth + 1), Token("neg"))
            case ast.BinOp() if type(node.op) in _BINARY:
                return _combine(
                    _BINARY[type(node.op)], read(node.left, depth + 1), read(node.right, depth + 1)
                )
            case ast.Call(func=ast.Name(id=name), keywords=[]):
                return _call(name, [read(argument, depth + 1) for argument in node.args])
        raise ValueError(
            f"The formula {text[:80]!r} has a part that is not arithmetic on columns and finite numbers."
        )

    try:
        tree = ast.parse(re.sub(r"`((?:[^`]|``)*)`", alias, text).replace("^", "**").strip(), mode="eval")
    except (SyntaxError, RecursionError, MemoryError) as error:
        raise ValueError(
            f"Cannot read the formula {text[:80]!r}: {getattr(error, 'msg', 'too complex')}."
        ) from None
    return read(tree.body, 0)


def _from_sympy(node: Any, columns: Mapping[str, int], depth: int) -> Program:
    _check_depth(depth)
    if node.is_Symbol:
        return _variable(node.name, columns)
    if node.is_number:
        if not (node.is_real and node.is_finite):
            raise ValueError(f"The formula has the number {node}, which is not real and finite.")
        return (Token("constant", value=float(node)),)
    first, *others = (_from_sympy(argument, columns, depth + 1) for argument in node.args)
    if not (node.is_Add or node.is_Mul or node.is_Pow):
        return _call(node.func.__name__, [first, *others])
    for other in others:
        first = _combine("add" if node.is_Add else "mul" if node.is_Mul else "pow", first, other)
    return first
