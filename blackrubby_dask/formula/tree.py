"""Folds a program into any other representation."""

from collections.abc import Callable, Collection
from typing import TypeVar

from ..native import Program, operators

T = TypeVar("T")

FUNCTIONS = operators.FUNCTIONS
NAMED_POWERS = operators.TABLE["power"].shorthands
WITH_NUMBER = {"scale": "mul", "shift": "add", "power": "pow"}


def fold(
    program: Program, variable: Callable[[int], T], number: Callable[[float], T], apply: Callable[..., T]
) -> T:
    """`apply(op, *operands)` sees `add`, `sub`, `mul`, `div`, `pow`, `neg` and the functions."""
    stack: list[T] = []
    for token in program:
        operands = [stack.pop() for _ in range(token.arity)][::-1]
        if token.op == "variable":
            stack.append(variable(token.column))
        elif token.op == "constant":
            stack.append(number(token.value))
        elif token.op == "scale":
            stack.append(apply("mul", number(token.value), *operands))
        elif token.op in WITH_NUMBER:
            stack.append(apply(WITH_NUMBER[token.op], *operands, number(token.value)))
        else:
            stack.append(apply(token.op, *operands))
    return stack[0]


def size_of(program: Program) -> int:
    """The number of operators, variables and constants. A square, cube or root is one operator."""
    numbers = [token for token in program if token.op in WITH_NUMBER]
    named = NAMED_POWERS.values()
    return len(program) + sum(token.op != "power" or token.value not in named for token in numbers)


def terms_of(program: Program, factor: float = 1.0) -> list[tuple[Program, float]]:
    """The varying parts of a top-level sum, and their coefficients."""
    top, operands = program[-1], program[:-1]
    if top.op in ("shift", "scale", "neg"):
        return terms_of(operands, factor * {"shift": 1, "scale": top.value, "neg": -1}[top.op])
    if top.op not in ("add", "sub"):
        return [] if top.op == "constant" else [(program, factor)]
    middle = start_of(operands, len(operands))
    return terms_of(operands[:middle], factor) + terms_of(
        operands[middle:], factor if top.op == "add" else -factor
    )


def start_of(program: Program, end: int) -> int:
    """Where the subexpression that stops before `end` begins."""
    missing = 1
    while missing:
        end -= 1
        missing += program[end].arity - 1
    return end


def arguments_of(program: Program, functions: Collection[str]) -> list[Program]:
    return [program[start_of(program, k) : k] for k, token in enumerate(program) if token.op in functions]
