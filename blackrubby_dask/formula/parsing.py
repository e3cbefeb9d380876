"""Reads a formula from text or from SymPy. Text is parsed as a syntax tree, and never evaluated."""

import ast
import keyword
import math
import re
import unicodedata
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from ..native import MAX_TUNED_TOKENS, OPERATORS, Own, Program, Token
from ..native.operators import TABLE
from .formula import Formula
from .infix import Verbatim, is_plain, quote
from .tree import FUNCTIONS, NAMED_POWERS

MAX_LENGTH = 10_000
MAX_DEPTH = 200

_BINARY = {ast.Add: "add", ast.Sub: "sub", ast.Mult: "mul", ast.Div: "div", ast.Pow: "pow"}
_CONSTANTS = {"pi": math.pi, "E": math.e, "e": math.e}
_LOGARITHMS = {"log10": 10, "log2": 2}
# As in `y = a*x`.
_LEFT_SIDE = r"^\s*\w+\s*[=~](?!=)"
# In backticks; or a keyword, as `lambda` is.
_UNUSUAL_NAME = rf"`((?:[^`]|``)*)`|\b({'|'.join(word for word in keyword.kwlist if word.islower())})\b"
_CALLS = {
    spelling: Token(name)
    for name in FUNCTIONS
    for spelling in (name, TABLE[name].sympy, *TABLE[name].aliases)
    if spelling.isidentifier()
} | {name: Token("power", value=exponent) for name, exponent in NAMED_POWERS.items()}


def parse(source: Any, names: Sequence[str], own: Sequence[Own] = ()) -> Formula:
    """`source` is text, a SymPy expression or a `Formula`, over the columns `names`."""
    program, unknown = parse_freely(source, names, own)
    if unknown:
        raise ValueError(
            f"The formula uses {unknown[0]!r}, which is not a column. The columns are {list(names)[:50]}."
        )
    return Formula(program, tuple(names))


def parse_freely(
    source: Any, names: Sequence[str], own: Sequence[Own] = (), is_e_free: bool = False
) -> tuple[Program, tuple[str, ...]]:
    """Also the names that are no columns, which become further variables in the order of their first use.

    With `is_e_free`, `e` and `E` are such names too, unless they are the base of a varying power.
    """
    if isinstance(source, Formula):
        source = source.to_text()
    scope = _Scope(
        {name: column for column, name in enumerate(names)}, _CALLS | {name: Token(name) for name in own}
    )
    if isinstance(source, str):
        if readings := [re.escape(name) for name in names if isinstance(name, Verbatim)]:
            source = re.sub("|".join(readings), lambda found: quote(found[0]), source)
        program = _from_text(re.sub(_LEFT_SIDE, "", source), scope, is_e_free)
    elif hasattr(source, "free_symbols"):
        program = _from_sympy(source, scope, 0)
    else:
        raise TypeError(f"A formula is text, a SymPy expression or a Formula, not {type(source).__name__}.")
    return program, tuple(scope.columns)[len(names) :]


def own_function(name: Any, text: Any) -> Own:
    """A user's operator, from a formula of one variable."""
    if not (isinstance(name, str) and is_plain(name)) or name in _CALLS or name in TABLE or name in OPERATORS:
        raise ValueError(f"An operator of your own needs a plain name that is not taken, got {name!r}.")
    body, variables = parse_freely(text, ())
    if len(variables) != 1 or len(body) > MAX_TUNED_TOKENS:
        raise ValueError(
            f"The operator {name!r} must be a formula of one variable and at most {MAX_TUNED_TOKENS} parts, "
            f"such as 'x/(1 + x)', but it has the variables {list(variables)} and {len(body)} parts."
        )
    return Own.of(name, body)


class _Scope(NamedTuple):
    columns: dict[str, int]
    calls: Mapping[str, Token]

    def variable(self, name: str) -> Program:
        return (Token("variable", self.columns.setdefault(name, len(self.columns))),)

    def call(self, name: str, arguments: Sequence[Program]) -> Program:
        if name in _LOGARITHMS and name not in self.calls:
            return (*self.call("log", arguments), Token("scale", 1, 1 / math.log(_LOGARITHMS[name])))
        if name not in self.calls:
            raise ValueError(f"The formula calls {name!r}; the functions are {sorted(self.calls)}.")
        function = self.calls[name]
        if function.op in ("min", "max") and len(arguments) > 2:
            arguments = [self.call(name, arguments[:-1]), arguments[-1]]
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


def _from_text(text: str, scope: _Scope, is_e_free: bool) -> Program:
    if len(text) > MAX_LENGTH:
        raise ValueError(f"The formula has {len(text):,} characters; the limit is {MAX_LENGTH:,}.")
    # Python's parser normalises names, and knows no backticks.
    aliases = {unicodedata.normalize("NFKC", name): name for name in scope.columns} | {
        name: name for name in scope.columns
    }
    stem = "q" + "_" * (text.count("_") + 1)

    def alias(match: re.Match[str]) -> str:
        aliases[f"{stem}{match.start()}"] = match[2] or match[1].replace("``", "`")
        return f" {stem}{match.start()} "

    def read(node: ast.expr, depth: int) -> Program:
        _check_depth(depth)
        match node:
            case ast.Constant(value=int() | float() as value) if abs(value) < 1.797e308:
                return (Token("constant", value=float(value)),)
            case ast.BinOp(left=ast.Name(id="e" | "E" as name), op=ast.Pow()) if (
                is_e_free
                and name not in aliases
                and any(isinstance(part, ast.Name) for part in ast.walk(node.right))
            ):
                return (*read(node.right, depth + 1), Token("exp"))
            case ast.Name(id=name) if name not in aliases and name in (("pi",) if is_e_free else _CONSTANTS):
                return (Token("constant", value=_CONSTANTS[name]),)
            case ast.Name(id=name):
                return scope.variable(aliases.get(name, name))
            case ast.UnaryOp(op=ast.UAdd()):
                return read(node.operand, depth + 1)
            case ast.UnaryOp(op=ast.USub()):
                return (*read(node.operand, depth + 1), Token("neg"))
            case ast.BinOp() if type(node.op) in _BINARY:
                return _combine(
                    _BINARY[type(node.op)], read(node.left, depth + 1), read(node.right, depth + 1)
                )
            case ast.Call(func=ast.Name(id=name), keywords=[]):
                return scope.call(name, [read(argument, depth + 1) for argument in node.args])
        raise ValueError(
            f"The formula {text[:80]!r} has a part that is not arithmetic on columns and finite numbers. "
            "A name that is not a plain word goes in backticks."
        )

    try:
        tree = ast.parse(re.sub(_UNUSUAL_NAME, alias, text).replace("^", "**").strip(), mode="eval")
    except (SyntaxError, RecursionError, MemoryError) as error:
        raise ValueError(
            f"Cannot read the formula {text[:80]!r}: {getattr(error, 'msg', 'too complex')}."
        ) from None
    return read(tree.body, 0)


def _from_sympy(node: Any, scope: _Scope, depth: int) -> Program:
    _check_depth(depth)
    if node.is_Symbol:
        return scope.variable(node.name)
    if node.is_number:
        if not (node.is_real and node.is_finite):
            raise ValueError(f"The formula has the number {node}, which is not real and finite.")
        return (Token("constant", value=float(node)),)
    first, *others = (_from_sympy(argument, scope, depth + 1) for argument in node.args)
    if not (node.is_Add or node.is_Mul or node.is_Pow):
        # SymPy's step carries its value at zero.
        return scope.call(node.func.__name__, [first, *others * (node.func.__name__ != "Heaviside")])
    for other in others:
        first = _combine("add" if node.is_Add else "mul" if node.is_Mul else "pow", first, other)
    return first
