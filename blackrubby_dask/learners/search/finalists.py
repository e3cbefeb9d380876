"""Refits the finalists on all rows, snaps their numbers, and ranks them. It takes two passes."""

import math
import operator
import time
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ...data import Rows, Table
from ...formula import size_of
from ...native import Array, Program, Programs, Token
from .description import loss_floor, shortest_description
from .islands import Candidate
from .snapping import snap

MOST_FINALISTS = 24

_BLOCK_ROWS = 4096
_NEUTRAL = (Token("scale", value=1.0), Token("shift", value=0.0), Token("power", value=1.0))

Units = tuple[float, float]
"""Of y and of the weights, so that no square overflows."""


class Finalist(NamedTuple):
    program: Program
    squared_error: float
    """The weighted mean, in units of `scale` squared."""
    cost: int


class Ranking(NamedTuple):
    programs: list[Program]
    """Smallest first, each better than all before it."""
    losses: Array
    chosen: int


def finish(table: Table, candidates: Sequence[Candidate], sample: Rows, max_weight: float) -> Ranking:
    """The best of each size among those that are finite on every row, and the shortest to describe."""
    floor = loss_floor(sample.y) if np.ptp(sample.y) else 1e-30
    magnitude = np.abs(sample.y).max() or 1.0
    scale = magnitude * ((sample.y / magnitude).std() or 1.0)
    mean = Candidate((Token("constant", value=float(np.median(sample.y))),), 1.0, 2)
    varying = [
        candidate for candidate in candidates if any(token.op == "variable" for token in candidate.program)
    ]
    finalists, rows = _refit(table, _shortlist([mean, *varying], len(table)), (scale, max_weight), floor)
    front: list[Finalist] = []
    for finalist in sorted(finalists, key=lambda f: (size_of(f.program), f.squared_error)):
        if not front or max(finalist.squared_error, floor) < max(front[-1].squared_error, floor):
            front.append(finalist)
    errors = np.array([finalist.squared_error for finalist in front])
    chosen = shortest_description(
        np.maximum(errors, floor), np.array([finalist.cost for finalist in front]), rows
    )
    variance = max(finalists[0].squared_error, floor)
    return Ranking([finalist.program for finalist in front], errors / variance, chosen)


def seconds_per_row(candidates: Sequence[Candidate], sample: Rows) -> float:
    """What the two passes of `finish` would compute for, timed on one block."""
    programs = [candidate.program for candidate in _shortlist(candidates, len(sample.y))]
    rows = sample.take(slice(_BLOCK_ROWS))
    blocks = [rows]
    variants = Programs.pack(2 * programs)
    started = time.perf_counter()
    _normal_equations(blocks, programs, (1.0, 1.0))
    _squared_errors(blocks, variants, (1.0, 1.0))
    return (time.perf_counter() - started) / len(rows.y)


def _shortlist(candidates: Sequence[Candidate], rows: int) -> list[Candidate]:
    """Drops those that gain the least on their neighbour, but never the likely choice."""
    kept = list(candidates)
    while len(kept) > MOST_FINALISTS:
        losses, costs = np.array([(c.loss, c.cost) for c in kept]).T
        gains = np.append(np.inf, losses[:-1] / losses[1:])
        gains[shortest_description(losses, costs, rows)] = np.inf
        del kept[int(gains.argmin())]
    return kept


def _refit(
    table: Table, candidates: Sequence[Candidate], units: Units, floor: float
) -> tuple[list[Finalist], float]:
    """The finalists, and the number of equally weighted rows that the data is worth."""
    programs = [candidate.program for candidate in candidates]
    options: dict[str, Any] = {"block_rows": _BLOCK_ROWS, "task_rows": 2**17 if len(table) > 2**17 else None}
    sums = table.reduce("refit", _normal_equations, _add_each, programs, units, **options)
    weight, squared_weight = sums[0]
    rows = weight**2 / squared_weight
    variants = [
        variant
        for program, gram in zip(programs, sums[1:], strict=True)
        for variant in _improve(program, gram / weight, rows, floor)
    ]
    errors = table.reduce("rank", _squared_errors, operator.add, Programs.pack(variants), units, **options)
    finalists = []
    for index, (candidate, gram) in enumerate(zip(candidates, sums[1:], strict=True)):
        tried = [*zip(variants[2 * index : 2 * index + 2], errors[2 * index : 2 * index + 2], strict=True)]
        tried.append((candidate.program, gram[0, 0]))
        finite = [(program, float(error / weight)) for program, error in tried if np.isfinite(error)]
        if finite:
            # The snapped form comes first, and may cost what chance alone would.
            allowed = max(min(error for _, error in finite), floor) * (1 + (16 + 4 * len(gram)) / rows)
            finalists.append(Finalist(*next(pair for pair in finite if pair[1] <= allowed), candidate.cost))
    return finalists, rows


def _normal_equations(blocks: Iterable[Rows], programs: Sequence[Program], units: Units) -> list[Array]:
    """The sums of the weights and their squares; then each program's Gram matrix of [residual | Jacobian]."""
    sums = [np.zeros(2)] + [np.zeros((1 + sum(token.is_tunable for token in p),) * 2) for p in programs]
    packed = [Programs.pack([program]) for program in programs]
    for block in blocks:
        weights = block.weights / units[1]
        sums[0] += weights.sum(), weights @ weights
        x, factors = np.asfortranarray(block.x), np.sqrt(weights)[:, None] / units[0]
        with np.errstate(all="ignore"):
            for program, gram in zip(packed, sums[1:], strict=True):
                columns = program.differentiate(x)
                np.subtract(block.y, columns[:, 0], out=columns[:, 0])
                columns *= factors
                gram += columns.T @ columns
    return sums


def _add_each(a: list[Array], b: list[Array]) -> list[Array]:
    with np.errstate(all="ignore"):
        return list(map(operator.add, a, b))


def _squared_errors(blocks: Iterable[Rows], programs: Programs, units: Units) -> Array:
    total = np.zeros(len(programs))
    for block in blocks:
        with np.errstate(all="ignore"):
            errors = programs.evaluate(block.x)
            errors -= block.y[:, None]
            errors /= units[0]
            errors *= errors
            total += block.weights / units[1] @ errors if block.is_weighted else errors.sum(axis=0)
    return total


def _improve(program: Program, gram: Array, rows: float, floor: float) -> tuple[Program, Program]:
    """The program after one Gauss-Newton step: with its numbers snapped, and as they fall."""
    if len(gram) == 1 or not np.isfinite(gram).all():
        return program, program
    norms = np.sqrt(np.diag(gram)[1:])
    norms[norms == 0] = 1
    inverse = np.linalg.inv(gram[1:, 1:] / norms / norms[:, None] + 1e-13 * np.eye(len(norms)))
    gradient = gram[1:, 0] / norms
    step = inverse @ gradient
    values = np.array([token.value for token in program if token.is_tunable]) + step / norms
    error = math.sqrt(max(gram[0, 0] - step @ gradient, 0) / rows + floor / 10)
    return _with_values(program, snap(values, inverse, error / norms)), _with_values(program, values)


def _with_values(program: Program, values: Array) -> Program:
    numbers = iter(values.tolist())
    tokens = (token._replace(value=next(numbers)) if token.is_tunable else token for token in program)
    return tuple(token for token in tokens if token not in _NEUTRAL)
