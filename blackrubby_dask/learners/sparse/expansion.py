"""The library of a recursive model."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np

from ... import native
from ...data import Rows
from ...native import Token
from .basis import CONSTANT, UNARY, Basis, pack, powers, variables
from .screening import fit_on_sample, gains_of, screen, with_constant
from .selection import Selector

# Compositions grow with the square of the inputs that take part.
_MOST_INPUTS = 64
# Outside this range of spreads, waves and exponentials would be flat or wild, so a scaled one is offered too.
_NATURAL_SPREADS, _SPREAD_ROWS = (0.01, 1000), 64
# Each round can double a program's length.
_MOST_TOKENS = 1000


@dataclass(frozen=True)
class Expansion:
    """Grows a library by composing its useful members, one layer in each round."""

    rounds: int
    beam_width: int
    degree: int
    unary: Collection[str]
    binary: Collection[str]

    def grow(
        self, names: Sequence[str], rows: Rows, selector: Selector
    ) -> tuple[list[Basis], list[dict[str, Any]]]:
        """The last library, and the history of the fits before it."""
        size = native.MAX_LIBRARY_COLUMNS
        library, history = list(screen(powers(names, self.degree), rows, size // 2)), []
        for number in range(self.rounds):
            selector.check_size(len(library))
            chosen, r2 = fit_on_sample(library, rows, selector)
            history.append(
                {"round": number, "library_size": len(library), "n_terms": len(chosen), "train_r2": r2}
            )
            known = with_constant(chosen)
            inputs = screen([CONSTANT, *variables(names)], rows, _MOST_INPUTS)
            present = {basis.program for basis in library}
            candidates = [
                c
                for c in self._compose(list(dict.fromkeys([*known, *inputs])), rows)
                if c.program not in present
            ]
            library = list(screen(library + self._best(candidates, known, rows), rows, size))
        return library, history

    def _compose(self, blocks: Sequence[Basis], rows: Rows) -> list[Basis]:
        """`blocks` start with the constant, which only divides."""
        result = []
        for b, spread in zip(
            blocks[1:], np.ptp(pack(blocks[1:]).evaluate(rows.x[:_SPREAD_ROWS]), axis=0).tolist(), strict=True
        ):
            result += [
                Basis(
                    f"({b.name})^2" if op == "square" else f"{op}({b.name})",
                    (*b.program, UNARY[op]),
                    b.complexity + 1,
                )
                for op in self.unary
            ]
            if 0 < spread < _NATURAL_SPREADS[0] or spread > _NATURAL_SPREADS[1]:
                scale = Token("scale", value=10.0 ** -math.floor(math.log10(spread)))
                bending = [op for op in ("sin", "cos", "exp") if op in self.unary]
                result += [
                    Basis(f"{op}({scale.value:g}*{b.name})", (*b.program, scale, UNARY[op]), b.complexity + 2)
                    for op in bending
                ]
        for a, b in combinations(blocks, 2):
            pairs = [(a, "div", b)] + ([] if a is blocks[0] else [(a, "mul", b), (b, "div", a)])
            result += [
                Basis(
                    f"({p.name}){'*' if op == 'mul' else '/'}({q.name})",
                    (*p.program, *q.program, Token(op)),
                    p.complexity + q.complexity + 1,
                )
                for p, op, q in pairs
                if op in self.binary
            ]
        return [basis for basis in result if len(basis.program) <= _MOST_TOKENS]

    def _best(self, candidates: Sequence[Basis], known: Sequence[Basis], rows: Rows) -> list[Basis]:
        if not candidates:
            return []
        gains = gains_of(candidates, known, rows, avoids_poles=True)
        # Equal gains mean one function in two forms, of which the simpler stays.
        distinct: dict[str, Basis] = {}
        for k in np.argsort(-gains, kind="stable"):
            key = f"{gains[k]:.7e}"
            if gains[k] < 0 or (len(distinct) == self.beam_width and key not in distinct):
                break
            distinct[key] = min(
                distinct.get(key, candidates[k]), candidates[k], key=lambda basis: basis.complexity
            )
        return list(distinct.values())
