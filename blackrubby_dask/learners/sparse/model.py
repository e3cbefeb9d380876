"""Fitted sparse and additive models, as plain data."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

from ...formula import Formula
from ...native import Array, Token
from .basis import CONSTANT, Basis
from .compression import Compressed
from .selection import CRITERIA, Choice, penalty


@dataclass(frozen=True)
class Term:
    """A linear combination of basis functions, and how well it fitted its target."""

    bases: tuple[Basis, ...]
    coefficients: Array
    squared_error: float
    variance: float
    rows: float

    @classmethod
    def of(cls, choice: Choice, data: Compressed, target: Array, residual: Array) -> Self:
        centred = data.centred(target)
        bases = tuple(data.library[k] for k in choice.indices.tolist())
        return cls(
            bases, choice.coefficients, float(residual @ residual), float(centred @ centred), float(data.rows)
        )

    @property
    def text(self) -> str:
        parts = [
            f"{'-' if value < 0 else '+'} {abs(value):.4g}" + ("" if basis == CONSTANT else f"*{basis.name}")
            for basis, value in zip(self.bases, self.coefficients, strict=True)
        ]
        return "y = " + (" ".join(parts).removeprefix("+ ") or "0")

    @property
    def metrics(self) -> dict[str, float]:
        deviance = self.rows * (math.log(2 * math.pi * max(self.squared_error, 1e-300)) + 1)
        criteria = {name: deviance + penalty(name, len(self.bases), self.rows) for name in CRITERIA}
        return {
            "mse": self.squared_error,
            **criteria,
            "r2": 1 - self.squared_error / self.variance if self.variance else 1.0,
        }


@dataclass(frozen=True)
class AdditiveModel:
    """`intercept + sum(coefficient * term)`. A sparse model is one term, with a coefficient of 1."""

    names: tuple[str, ...]
    intercept: float
    terms: Sequence[Term]
    coefficients: Sequence[float]
    learning_rates: Sequence[float] = ()
    history: Sequence[dict[str, Any]] = field(default=())
    library_size: int = 0

    def totals(self) -> dict[Basis, float]:
        return combine(self.intercept, zip(self.terms, self.coefficients, strict=True))

    def named_coefficients(self) -> dict[str, float]:
        return {basis.name: value for basis, value in self.totals().items()}

    def term_names(self) -> list[str]:
        return [basis.name for term in self.terms for basis in term.bases]

    @cached_property
    def formula(self) -> Formula:
        return to_formula(self.totals(), self.names)

    def predict(self, x: Array) -> Array:
        return self.formula.evaluate(x)


def combine(intercept: float, terms: Iterable[tuple[Term, float]]) -> dict[Basis, float]:
    """Each basis function's coefficient in the whole sum."""
    totals = {CONSTANT: intercept}
    for term, weight in terms:
        for basis, value in zip(term.bases, term.coefficients.tolist(), strict=True):
            totals[basis] = totals.get(basis, 0.0) + weight * value
    return totals


def to_formula(totals: dict[Basis, float], names: tuple[str, ...]) -> Formula:
    program: list[Token] = []
    for basis, value in totals.items():
        if basis != CONSTANT:
            program += [*basis.program, Token("scale", value=value), *([Token("add")] if program else [])]
    if totals[CONSTANT] or not program:
        program.append(Token("shift" if program else "constant", value=totals[CONSTANT]))
    return Formula(tuple(program), names)
