"""What a form implies about its constants' sizes, and so about their units.

Terms that are added have one size, a function's argument has none, and the whole has that of y. In logarithms
these are linear equations.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..native import Array
from .form import Form
from .tree import fold


class Balance(NamedTuple):
    """Each constant's size is a product of powers. Every field has a row for each constant."""

    by_column: Array
    """The exponents of the columns, and then of y."""
    by_argument: Array
    """Those of the usual size of a function's argument, and of a wave's."""
    factors: Array
    """The logarithm of what the form's own numbers contribute."""
    anchors: Array
    """A column that the constant is added to, or -1; and the sign with which the constant cancels it."""


class _Part(NamedTuple):
    logs: Array
    """The logarithm of its size, as a sum over variables, y, the two kinds of argument, and 1."""
    variable: int = -1
    number: float | None = None


def balance(form: Form, values: Sequence[float] = ()) -> Balance:
    """With `values`, a constant that is an exponent counts as the number that it is."""
    width, count = len(form.columns), len(form.constants)
    basis = np.eye(width + count + 4)
    target, argument, phase, one = basis[-4:]
    equations, anchors = [], np.full((count, 2), -1)

    def variable(k: int) -> _Part:
        return _Part(basis[k], k, values[k - width] if len(values) and k >= width else None)

    def apply(op: str, a: _Part, b: _Part | None = None) -> _Part:
        if op in ("neg", "abs"):
            return _Part(a.logs, number=a.number and (-a.number if op == "neg" else abs(a.number)))
        if b is None:
            if op not in ("sign", "step"):
                equations.append(a.logs - (phase if op in ("sin", "cos") else argument))
            return _Part(0 * one)
        if op in ("mul", "div"):
            number = (a.number * b.number ** (1 if op == "mul" else -1)) if a.number and b.number else None
            return _Part(a.logs + b.logs if op == "mul" else a.logs - b.logs, number=number)
        if op == "pow":
            if b.variable >= 0 or b.number is None:
                equations.append(b.logs - argument / 2)
            if b.number is not None:
                return _Part(b.number * a.logs)
            equations.append(a.logs)
            return _Part(0 * one)
        column, constant = sorted([a.variable, b.variable])
        if 0 <= column < width <= constant:
            anchors[constant - width] = column, -1 if op == "add" else 1
        equations.append(a.logs - b.logs)
        # The side with fewer constants says more surely how large the sum is.
        return _Part(min(a.logs, b.logs, key=lambda logs: np.count_nonzero(logs[width:-4])))

    whole = fold(
        form.program, variable, lambda number: _Part(np.log(abs(number) or 1) * one, number=number), apply
    )
    system = np.array([*equations, whole.logs - target])
    unknown = np.s_[width : width + count]
    solved = -np.linalg.lstsq(system[:, unknown], np.delete(system, unknown, axis=1))[0]
    return Balance(solved[:, :-3], solved[:, -3:-1], solved[:, -1], anchors)
