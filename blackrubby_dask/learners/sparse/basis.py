"""The basis functions that sparse models choose from."""

import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import combinations, permutations
from typing import NamedTuple

from ...formula.infix import quote
from ...native import Program, Programs, Token

MAX_TERMS = 250_000
# About so many powers or functions could stand in the place of each.
_CHOICES_PER_STEP = 3
# A higher power grows like an exponential.
_SAFE_DEGREE = 16

UNARY = {
    **{name: Token(name) for name in ("sin", "cos", "exp", "log")},
    **{"sqrt": Token("power", value=0.5), "square": Token("power", value=2.0)},
}


class Basis(NamedTuple):
    name: str
    program: Program
    complexity: int

    def log_rivals(self, inputs: int) -> float:
        """The log of how many functions of so many inputs are as simple."""
        variables = sum(token.op == "variable" for token in self.program)
        steps = len(self.program) - variables - sum(token.op == "mul" for token in self.program)
        choices = variables * math.log(inputs) - math.lgamma(variables + 1)
        return max(choices, 0) + steps * math.log(_CHOICES_PER_STEP) if variables else 0.0

    @property
    def is_polynomial(self) -> bool:
        return all(
            t.op in ("constant", "variable", "mul")
            or (t.op == "power" and t.value in range(_SAFE_DEGREE + 1))
            for t in self.program
        )


CONSTANT = Basis("1", (Token("constant", value=1.0),), 0)


def pack(library: Iterable[Basis]) -> Programs:
    return Programs.pack(basis.program for basis in library)


def variables(names: Sequence[str]) -> list[Basis]:
    """A name that could be read as arithmetic is quoted."""
    shown = [quote(name) if re.search(r"[-+*/^`]|^[\d.]+$", name) else name for name in names]
    return [Basis(name, (Token("variable", column),), 1) for column, name in enumerate(shown)]


def powers(names: Sequence[str], degree: int) -> list[Basis]:
    """The constant, the inputs, and their powers. Every library starts with the constant."""
    inputs = variables(names)
    raised = [
        Basis(f"{x.name}^{k}", (*x.program, Token("power", value=float(k))), k)
        for x in inputs
        for k in range(2, degree + 1)
    ]
    return [CONSTANT, *inputs, *raised]


@dataclass(frozen=True)
class Recipe:
    degree: int
    transcendental: bool
    ratios: bool

    def size(self, columns: int) -> int:
        pairs = columns * (columns - 1) // 2
        return 1 + columns * (max(self.degree, 1) + 4 * self.transcendental) + pairs * (1 + 2 * self.ratios)

    def build(self, names: tuple[str, ...]) -> tuple[Basis, ...]:
        if (size := self.size(len(names))) > MAX_TERMS:
            raise ValueError(
                f"The basis library would have {size:,} terms, which need {size * 32768 / 1e9:,.0f} GB of "
                f"values just to be screened; the limit is {MAX_TERMS:,}. Use fewer columns, a lower "
                "max_poly_degree or no ratios."
            )
        return _build(self, names)


@lru_cache(maxsize=4)
def _build(recipe: Recipe, names: tuple[str, ...]) -> tuple[Basis, ...]:
    inputs = variables(names)
    library = powers(names, recipe.degree)
    library += [
        Basis(f"{a.name}*{b.name}", (*a.program, *b.program, Token("mul")), 2)
        for a, b in combinations(inputs, 2)
    ]
    for x in inputs if recipe.transcendental else ():
        library += [
            Basis(f"{name}({x.name})", (*x.program, UNARY[name]), 2) for name in ("log", "exp", "sqrt")
        ]
        library.append(Basis(f"1/{x.name}", (*x.program, Token("power", value=-1.0)), 2))
    if recipe.ratios:
        library += [
            Basis(f"{a.name}/{b.name}", (*a.program, *b.program, Token("div")), 2)
            for a, b in permutations(inputs, 2)
        ]
    return tuple(library)
