"""Builds, on the sample, a library that is small enough for one pass over all the rows."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import combinations
from typing import Any

import numpy as np

from .. import native, rubby
from ..data import Rows, run_each
from ..formula import Formula, size_of, terms_of
from ..native import Array, Token
from . import compression
from .coefficient_refit import least_squares
from .compression import usable
from .library import CONSTANT, UNARY, Basis, pack, powers, variables
from .selection import Selector

_SCREENING_ROUNDS = 4
_SCREENING_CELLS = 2**19
_SEARCH = rubby.Settings(population=128, generations=34, islands=2, max_size=40)
_SEARCH_ROWS = 1024


def _gains(
    candidates: Sequence[Basis], known: Sequence[Basis], rows: Rows, avoids_poles: bool = False
) -> Array:
    """The share of `known`'s error that each candidate would remove; -1 if unusable or spanned."""
    factors = np.sqrt(rows.weights)[:, None]
    basis = np.linalg.qr(pack(known).evaluate(rows.x) * factors)[0]
    target = rows.y * factors[:, 0]
    residual = target - basis @ (basis.T @ target)
    directions = np.column_stack([basis, residual / (np.linalg.norm(residual) or 1)])
    shared = np.asfortranarray(rows.x), factors, directions, avoids_poles
    step = max(16, _SCREENING_CELLS // len(rows.y))
    calls = [partial(_batch_gains, candidates[i : i + step]) for i in range(0, len(candidates), step)]
    return np.concatenate(run_each("screen", calls, *shared, local=True))


def _batch_gains(
    candidates: Sequence[Basis], x: Array, factors: Array, directions: Array, avoids_poles: bool
) -> Array:
    """`directions` are orthonormal: those of the known columns, then the residual's."""
    values = pack(candidates).evaluate(x)
    values[:, ~usable(values)] = 0
    # Without its offset, a column loses no digits to the subtraction below.
    values -= values[0].copy()
    values *= factors
    along, squares = (values.T @ directions) ** 2, np.einsum("ij,ij->j", values, values)
    rest = squares - along[:, :-1].sum(axis=1)
    gains = np.divide(along[:, -1], rest, out=np.full(len(rest), -1.0), where=rest > 1e-11 * squares)
    if avoids_poles:
        # A column that one row dominates will be wilder still on new rows, so it must be worth a lot.
        is_spiky = np.abs(native.ranges(values)).max(axis=0) ** 2 > max(0.1, 30 / len(values)) * squares
        gains[is_spiky & (gains < 0.3)] = -1
    return gains


def _chosen(library: Sequence[Basis], rows: Rows, selector: Selector) -> tuple[list[Basis], float]:
    """The selector's choice, and its R²."""
    data = compression.of_rows(rows, library)
    indices, coefficients = selector.choose(data, data.target)
    error = np.sum((data.target - data.columns[:, indices] @ coefficients) ** 2)
    variance = np.sum(data.centred(data.target) ** 2)
    return [data.library[k] for k in indices], float(1 - error / variance) if variance > data.floor else 1.0


def _with_constant(chosen: Sequence[Basis]) -> list[Basis]:
    return list(dict.fromkeys([CONSTANT, *chosen]))


def screen(library: Sequence[Basis], rows: Rows, size: int) -> Sequence[Basis]:
    """At most `size` of the library: in rounds, those that would add the most to the fit so far."""
    if len(library) <= size:
        return library
    kept = np.zeros(len(library), bool)
    kept[0] = True
    known = [CONSTANT]
    for _ in range(_SCREENING_ROUNDS):
        gains = np.where(kept, -2, _gains(library, known, rows))
        kept[np.argsort(-gains, kind="stable")[: (size - 1) // _SCREENING_ROUNDS]] = True
        shortlist = [library[k] for k in np.flatnonzero(kept).tolist()]
        known = _with_constant(_chosen(shortlist, rows, Selector(40, "greedy_forward", "bic"))[0])
    return shortlist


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
            chosen, r2 = _chosen(library, rows, selector)
            history.append(
                {"round": number, "library_size": len(library), "n_terms": len(chosen), "train_r2": r2}
            )
            known = _with_constant(chosen)
            inputs = screen([CONSTANT, *variables(names)], rows, 64)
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
            blocks[1:], np.ptp(pack(blocks[1:]).evaluate(rows.x[:64]), axis=0).tolist(), strict=True
        ):
            result += [
                Basis(
                    f"({b.name})^2" if op == "square" else f"{op}({b.name})",
                    (*b.program, UNARY[op]),
                    b.complexity + 1,
                )
                for op in self.unary
            ]
            if 0 < spread < 0.01 or spread > 1000:
                # In such units, waves and exponentials would be flat or wild.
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
        return [basis for basis in result if len(basis.program) <= 1000]

    def _best(self, candidates: Sequence[Basis], known: Sequence[Basis], rows: Rows) -> list[Basis]:
        if not candidates:
            return []
        gains = _gains(candidates, known, rows, avoids_poles=True)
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


def search(names: tuple[str, ...], rows: Rows, stages: int, seed: int, is_robust: bool) -> list[Basis]:
    """Boosts with the genetic search: each stage adds the terms of a formula for the residual."""
    library = [CONSTANT]
    values = np.ones((len(rows.y), 1))
    weights = rows.weights
    for stage in range(stages + is_robust):
        residual = rows.y - np.median(rows.y)
        for _ in range(5 if is_robust else 1):
            if is_robust:
                weights = rows.weights / (1 + (residual / (3 * np.median(np.abs(residual)) + 1e-300)) ** 2)
            factors = np.sqrt(weights)
            residual = rows.y - values @ least_squares(values * factors[:, None], rows.y * factors)
        if np.abs(residual).max() <= 1e-11 * np.abs(rows.y).max():
            break
        # The first target keeps its offset, so that products and powers can be recognised.
        part = Rows(rows.x, residual if len(library) > 1 else rows.y, weights).take(slice(_SEARCH_ROWS))
        candidates, _ = rubby.search(part, _SEARCH, seed + stage)
        losses, costs = np.array([(c.loss, c.cost) for c in candidates]).T
        best = candidates[rubby.shortest_description(losses, costs, len(part.y))]
        found = [
            Basis(_term_name(program, names), program, size_of(program))
            for program, _ in terms_of(best.program)
        ]
        fresh = [b for b in found if b not in library and usable(pack([b]).evaluate(rows.x))[0]]
        if not fresh or len(library) + len(fresh) > native.MAX_LIBRARY_COLUMNS:
            break
        library += fresh
        values = pack(library).evaluate(rows.x)
    return library


def _term_name(program: native.Program, names: tuple[str, ...]) -> str:
    return Formula(program, names).to_text(digits=6).replace("**", "^")
