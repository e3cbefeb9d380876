"""How surprising a formula's shape is, before any data. The digits of its numbers are charged elsewhere."""

import math
from typing import NamedTuple

from ...formula import terms_of
from ...native import Program, Token
from ...native.operators import TABLE

# In nats, roughly by how often each turns up in published laws. What restricts the domain costs more.
_NATS = {
    **{"neg": 0.0, "constant": 1.0, "scale": 1.0, "shift": 1.5},
    **{"mul": 1.2, "add": 1.8, "sub": 1.8, "div": 1.8, "pow": 5.0},
    **{"exp": 2.0, "log": 3.0, "tanh": 4.5, "sin": 4.5, "cos": 4.5, "abs": 5.0},
}
_RARE_FUNCTION_NATS = 6.5
# One that is no default was asked for, and so is expected.
_ASKED_FUNCTION_NATS = 2.0
_USUAL_EXPONENTS, _USUAL_EXPONENT_NATS = (2, -1), 1.8
_FAMILIAR_EXPONENTS, _FAMILIAR_EXPONENT_NATS = (0.5, -0.5, 1.5, 3, -2), 2.5
_OTHER_EXPONENT_NATS, _FITTED_EXPONENT_NATS = 4.0, 2.0
_VARIABLE_NATS = 0.7
# A function of a function.
_NESTING_NATS = 2.5
# In `exp(x)` or `x + x**2`, a constant happens to be 1 in the data's units. It is charged as if it were
# fitted, or a change of unit would change the law.
_HIDDEN_CONSTANT_NATS = 3.5
_USUAL_SHAPE_NATS = 4.5


class _Part(NamedTuple):
    columns: frozenset[int]
    has_number: bool
    has_function: bool

    @property
    def is_bare(self) -> bool:
        """Whether it has the unit of one column, or of a power of it."""
        return len(self.columns) == 1 and not (self.has_number or self.has_function)


def shape_nats(program: Program, columns: int) -> float:
    nats = 0.0
    stack: list[_Part] = []
    for token in program:
        operands = [stack.pop() for _ in range(token.arity)]
        is_function = TABLE[token.op].kind == "function" or token.op == "pow"
        used = frozenset([token.column] if token.op == "variable" else []).union(
            *(o.columns for o in operands)
        )
        holds_function = any(operand.has_function for operand in operands)
        nats += _token_nats(token, columns) + _NESTING_NATS * (is_function and holds_function)
        needs_no_unit = (
            is_function or token.op in ("add", "sub") or (token.op == "shift" and not token.is_tunable)
        )
        if (
            needs_no_unit
            and token.op not in ("abs", "sign", "step")
            and len(used) == 1
            and all(o.is_bare for o in operands)
        ):
            nats += _HIDDEN_CONSTANT_NATS
        has_number = (token.is_tunable and token.op != "power") or any(o.has_number for o in operands)
        stack.append(_Part(used, has_number, is_function or holds_function))
    if len(stack[0].columns) == 1:
        # A term without a factor hides one too, for the unit of y.
        nats += _HIDDEN_CONSTANT_NATS * sum(abs(factor) == 1 for _, factor in terms_of(program))
    return nats


def is_nested(program: Program) -> bool:
    """Whether it has a function of a function."""
    depths: list[int] = []
    for token in program:
        inner = max([depths.pop() for _ in range(token.arity)], default=0)
        depths.append(inner + (TABLE[token.op].kind == "function"))
    return depths[0] > 1


def usual_shape_nats(terms: int, has_offset: bool) -> float:
    """The few dozen usual shapes, and their sums, share a good part of all the belief."""
    return _USUAL_SHAPE_NATS * terms + _NATS["shift"] * has_offset


def _token_nats(token: Token, columns: int) -> float:
    if token.op == "variable":
        return _VARIABLE_NATS + math.log(columns)
    if token.op != "power":
        return _NATS.get(token.op, _RARE_FUNCTION_NATS if TABLE[token.op].is_usual else _ASKED_FUNCTION_NATS)
    if token.is_tunable:
        return _FITTED_EXPONENT_NATS
    if token.value in _USUAL_EXPONENTS:
        return _USUAL_EXPONENT_NATS
    return _FAMILIAR_EXPONENT_NATS if token.value in _FAMILIAR_EXPONENTS else _OTHER_EXPONENT_NATS
