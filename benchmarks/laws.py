"""The recovery of known formulas: the data for each law, and whether an answer counts."""

import csv
import zlib
from pathlib import Path
from typing import NamedTuple

import numpy as np
import sympy


class Law(NamedTuple):
    name: str
    formula: str
    ranges: str

    def data(self, noise: float, seed: int = 0) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """1,000 training rows with noise, and 5,000 test rows without."""
        rng = np.random.default_rng([zlib.crc32(self.name.encode()), seed])
        low, high = np.array([bounds.split(":") for bounds in self.ranges.split()], float).T
        X = rng.uniform(low, high, (6000, len(low)))
        y = evaluate(sympy.sympify(self.formula), X)
        return X[:1000], y[:1000] + noise * y[:1000].std() * rng.standard_normal(1000), X[1000:], y[1000:]

    def is_recovered(self, answer: sympy.Expr, X: np.ndarray, y: np.ndarray, noise: float) -> bool:
        return self.is_small(answer) and is_accurate(evaluate(answer, X), y, noise)

    def is_small(self, answer: sympy.Expr) -> bool:
        return nodes(answer) <= 2 * nodes(sympy.sympify(self.formula)) + 6


def read(path: Path) -> list[Law]:
    with path.open() as file:
        return [Law(**row) for row in csv.DictReader(file)]


def evaluate(expression: sympy.Expr, X: np.ndarray) -> np.ndarray:
    with np.errstate(all="ignore"):
        return sympy.lambdify(sympy.symbols(f"x:{X.shape[1]}"), expression)(*X.T) + np.zeros(len(X))


def nodes(expression: sympy.Expr) -> int:
    return sum(1 for _ in sympy.preorder_traversal(expression))


def is_accurate(predicted: np.ndarray, y: np.ndarray, noise: float) -> bool:
    with np.errstate(all="ignore"):
        return bool(np.mean((predicted - y) ** 2) / y.var() < (1e-5 if noise else 1e-9))
