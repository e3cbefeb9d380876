"""Formulas as infix text and as Python source."""

import keyword
import math
from collections.abc import Sequence
from typing import NamedTuple

from ..native import Program
from ..native.operators import TABLE
from .numbers import name_of
from .tree import FUNCTIONS, fold

_SUM, _PRODUCT, _POWER, _ATOM = range(4)


class _Text(NamedTuple):
    """An expression as `-above/below`, so that signs and divisors can move outwards."""

    above: str
    precedence: int = _ATOM
    below: tuple[str, ...] = ()
    negative: bool = False

    def unsigned(self, context: int) -> str:
        text = "/".join(
            [self.above, *self.below[:1]]
            if len(self.below) < 2
            else [self.above, f"({'*'.join(self.below)})"]
        )
        precedence = min(self.precedence, _PRODUCT) if self.below else self.precedence
        return f"({text})" if precedence < context else text

    def signed(self, context: int = _SUM) -> str:
        if not self.negative:
            return self.unsigned(context)
        text = "-" + self.unsigned(_PRODUCT)
        return f"({text})" if context > _SUM else text

    def factor(self) -> str:
        return f"({self.above})" if self.precedence == _SUM else self.above


class _Printer:
    def __init__(self, prefix: str, digits: int | None) -> None:
        self.prefix, self.digits = prefix, digits

    def number(self, value: float) -> _Text:
        named = name_of(abs(value))
        if named is None:
            text = (
                repr(abs(value)).removesuffix(".0")
                if self.digits is None
                else f"{abs(value):.{self.digits}g}"
            )
            return _Text(text, negative=value < 0)
        below = (str(named.denominator),) if named.denominator > 1 else ()
        fraction = _Text(str(named.numerator), _ATOM, below, value < 0)
        if named.pi_power == 0:
            return fraction
        pi = _Text(f"{self.prefix}pi") if abs(named.pi_power) == 1 else _Text(f"{self.prefix}pi**2", _POWER)
        return self.apply("mul" if named.pi_power > 0 else "div", fraction, pi)

    def apply(self, op: str, a: _Text, b: _Text = _Text("")) -> _Text:  # noqa: B008  (immutable)
        if op == "neg":
            return a._replace(negative=not a.negative)
        if op in ("add", "sub"):
            subtracts = b.negative != (op == "sub")
            if a.negative and not subtracts:
                return _Text(f"{b.unsigned(_SUM)} - {a.unsigned(_PRODUCT)}", _SUM)
            return _Text(
                f"{a.signed()} {'-' if subtracts else '+'} {b.unsigned(_PRODUCT if subtracts else _SUM)}",
                _SUM,
            )
        if op == "mul":
            above = "*".join(factor for factor in (a.factor(), b.factor()) if factor != "1") or "1"
            return _Text(above, _PRODUCT, a.below + b.below, a.negative != b.negative)
        if op == "div":
            divisor = b.unsigned(_POWER)
            return _Text(a.factor(), _PRODUCT, (*a.below, divisor), a.negative != b.negative)
        if op == "pow":
            return self._power(a, b)
        name = TABLE[op].numpy if self.prefix else TABLE[op].text
        return _Text(f"{name}({', '.join(operand.signed() for operand in (a, b)[: TABLE[op].arity])})")

    def _power(self, base: _Text, exponent: _Text) -> _Text:
        if exponent.negative and exponent.above.replace(".", "").isdigit():
            return self.apply("div", _Text("1"), self._power(base, exponent._replace(negative=False)))
        if exponent.signed() == "1":
            return base
        if exponent.signed() == "1/2":
            return _Text(f"{self.prefix}sqrt({base.signed()})")
        return _Text(f"{base.signed(_ATOM)}**{exponent.signed(_ATOM)}", _POWER)

    def write(self, program: Program, names: Sequence[str]) -> str:
        return fold(program, lambda column: _Text(names[column]), self.number, self.apply).signed()


def is_plain(name: str) -> bool:
    reserved = (*FUNCTIONS, "sqrt", "pi")
    return name.isascii() and name.isidentifier() and not keyword.iskeyword(name) and name not in reserved


class Verbatim(str):
    """A name that is already an expression, and is printed as it is."""


def quote(name: str) -> str:
    """A column's name in text: in backticks, unless it can be nothing but a name."""
    return name if isinstance(name, Verbatim) or is_plain(name) else "`" + name.replace("`", "``") + "`"


def to_text(program: Program, names: Sequence[str], digits: int | None = None) -> str:
    return _Printer("", digits).write(program, [quote(name) for name in names])


def shape_of(program: Program, names: Sequence[str]) -> str:
    """The text with `c` for each fitted number, so that formulas which differ only in those read alike."""
    placeholder = 0.987654321
    masked = tuple(
        t._replace(value=math.copysign(placeholder, t.value)) if t.is_tunable else t for t in program
    )
    return to_text(masked, names).replace(repr(placeholder), "c")


def write_python(program: Program, variables: Sequence[str]) -> str:
    return _Printer("np.", None).write(program, variables)
