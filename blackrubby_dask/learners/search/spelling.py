"""Writes formulas with the operators that the user allows, whatever their normal form uses."""

import math
from collections.abc import Collection

from ...native import Program, Token
from ...native.operators import TABLE

_STAND_INS = {"exp": "pow", "/": "pow", "sin": "cos", "cos": "sin"}


def searchable(operators: Collection[str]) -> list[str]:
    return [*operators, *(name for name, stand_in in _STAND_INS.items() if stand_in in operators)]


def spelled(program: Program, operators: Collection[str]) -> Program:
    stack: list[Program] = []
    for token in program:
        operands = [stack.pop() for _ in range(token.arity)][::-1]
        name = TABLE[token.op].text
        if name in operators or _STAND_INS.get(name) not in operators:
            stack.append((*(part for operand in operands for part in operand), token))
        else:
            stack.append(_respelled(token.op, *operands))
    return stack[0]


def _respelled(op: str, first: Program, second: Program = ()) -> Program:
    if op == "div":
        return (*first, *second, Token("power", value=-1.0), Token("mul"))
    if op == "exp":
        rate, exponent = (
            (first[-1].value, first[:-1])
            if first[-1].op == "scale" and abs(first[-1].value) < 700
            else (1.0, first)
        )
        return (Token("constant", value=math.exp(rate)), *exponent, Token("pow"))
    phase, angle = (first[-1].value, first[:-1]) if first[-1].op == "shift" else (0.0, first)
    turn = math.pi / 2 if op == "cos" else -math.pi / 2
    return (*angle, Token("shift", value=phase + turn), Token(_STAND_INS[op]))
