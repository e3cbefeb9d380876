"""Buckingham's theorem: a law without hidden constants relates a few dimensionless groups."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ...native import Array, Program, Programs, Token
from .referee import Referee

_ORDERS_TRIED = 32
_ROUNDING = 1e-9


class View(NamedTuple):
    """y is `scale` times a function of the `groups`. Each holds an exponent for each column."""

    scale: Array
    groups: Array

    def referee(self, whole: Referee) -> Referee | None:
        """`None` if the groups are not finite on the rows."""
        values = Programs.pack(map(_monomial, [self.scale, *self.groups])).evaluate(whole.rows.x)
        with np.errstate(all="ignore"):
            y = whole.rows.y / values[:, 0]
        if not (len(self.groups) and np.isfinite(values).all() and np.isfinite(y).all()):
            return None
        return Referee.of(replace(whole.rows, x=values[:, 1:], y=y), whole.loss)

    def restored(self, program: Program) -> Program:
        """A formula of the groups, as one of the columns."""
        parts = (
            _monomial(self.groups[token.column]) if token.op == "variable" else (token,) for token in program
        )
        return (*(token for part in parts for token in part), *_monomial(self.scale), Token("mul"))


def views_of(exponents: Array, varying: Sequence[int], count: int, rng: np.random.Generator) -> list[View]:
    """The simplest ones. Which columns the others are measured by is a choice, and each suits other laws."""
    is_known = ~np.isnan(exponents[:, 0])
    columns, found = [k for k in range(len(exponents) - 1) if is_known[k]], {}
    free = np.eye(len(exponents) - 1)[[k for k in varying if not is_known[k]]]
    for _ in range(_ORDERS_TRIED * bool(is_known[-1] and columns)):
        basis: list[int] = []
        for column in rng.permutation(columns).tolist():
            if np.linalg.matrix_rank(exponents[[*basis, column]]) > len(basis):
                basis.append(column)
        others = [k for k in columns if k not in basis]
        wanted = exponents[[-1, *others]].T
        solved = np.linalg.lstsq(exponents[basis].T, wanted)[0]
        if not basis or np.abs(exponents[basis].T @ solved - wanted).max() > _ROUNDING:
            return []
        powers = np.zeros((1 + len(others), len(exponents) - 1))
        powers[:, basis] = solved.T.round(9)
        groups = np.eye(len(exponents) - 1)[others] - powers[1:]
        # Whole powers, where doubling gives them.
        groups *= 1 + (groups % 1 != 0).any(axis=1, keepdims=True)
        found[frozenset(basis)] = View(powers[0], np.vstack([groups, free]))
    return sorted(found.values(), key=lambda view: np.abs(view.scale).sum() + np.abs(view.groups).sum())[
        :count
    ]


def _monomial(exponents: Array) -> Program:
    tokens: list[Token] = []
    for k, column in enumerate(np.flatnonzero(exponents).tolist()):
        tokens += [
            Token("variable", column),
            Token("power", 1, float(exponents[column])),
            *[Token("mul")] * bool(k),
        ]
    return tuple(tokens) or (Token("constant", value=1.0),)
