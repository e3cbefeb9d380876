"""Fits formulas on all the rows under one noise model, and snaps their numbers. It takes two passes."""

import math
import operator
import time
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ...data import Rows, Table
from ...native import Array, Program, Programs, Token
from ...statistics.weighing import Weighing
from .snapping import snap

_BLOCK_ROWS, _TASK_ROWS = 4096, 2**17
_NEUTRAL = (Token("scale", value=1.0), Token("shift", value=0.0), Token("power", value=1.0))
# In twice nats: what snapping may cost by chance alone, and for each number.
_CHANCE, _CHANCE_PER_NUMBER = 20, 4


class Refit(NamedTuple):
    program: Program
    squared_error: float
    """The weighted mean, in the weighing's unit; infinite if the formula fails on any row."""


def refit(
    table: Table, programs: Sequence[Program], weighing: Weighing, least_rows: float, floor: float
) -> tuple[list[Refit], float]:
    """Also the number of equally weighted rows that the data is worth, which is at least `least_rows`."""
    options = _sizes(table)
    (total, squared_total, weight), *grams = table.reduce(
        "refit", _normal_equations, _add_each, programs, weighing, **options
    )
    rows = max(total**2 / squared_total if len(table) > 2 * least_rows else 0, least_rows)
    variants = [
        _improve(program, gram / weight, rows, floor) for program, gram in zip(programs, grams, strict=True)
    ]
    packed = Programs.pack(program for pair in variants for program in pair)
    errors = table.reduce("rank", _squared_errors, operator.add, packed, weighing, **options).reshape(-1, 2)
    refits = []
    for program, gram, pair, pair_errors in zip(programs, grams, variants, errors, strict=True):
        tried = np.nan_to_num(np.append(pair_errors, gram[0, 0]) / weight, nan=np.inf, posinf=np.inf)
        allowed = max(tried.min(), floor) * (1 + (_CHANCE + _CHANCE_PER_NUMBER * (len(gram) - 1)) / rows)
        # The snapped form comes first.
        k = int((tried <= allowed).argmax())
        refits.append(Refit(_released((*pair, program)[k]), float(tried[k])))
    return refits, rows


def stepped(table: Table, program: Program, weighing: Weighing) -> Program:
    """After one Gauss-Newton step on all the rows."""
    sums, gram = table.reduce("refit", _normal_equations, _add_each, [program], weighing, **_sizes(table))
    return _improve(program, gram / sums[2], len(table), 1e-30)[1]


def _sizes(table: Table) -> dict[str, Any]:
    return {"block_rows": _BLOCK_ROWS, "task_rows": _TASK_ROWS if len(table) > _TASK_ROWS else None}


def seconds_per_row(programs: Sequence[Program], sample: Rows) -> float:
    """What the two passes would compute for, timed on one block."""
    blocks, variants = [sample.take(slice(_BLOCK_ROWS))], Programs.pack(2 * list(programs))
    started = time.perf_counter()
    _normal_equations(blocks, programs, Weighing(1.0))
    _squared_errors(blocks, variants, Weighing(1.0))
    return (time.perf_counter() - started) / len(blocks[0])


def _normal_equations(blocks: Iterable[Rows], programs: Sequence[Program], weighing: Weighing) -> list[Array]:
    """The sums of the weights, their squares and the weighing; then each Gram of [residual | Jacobian]."""
    packed = [Programs.pack([program]) for program in programs]
    sums = [np.zeros(3)] + [np.zeros((1 + program.tunable_count,) * 2) for program in packed]
    for block in blocks:
        with np.errstate(all="ignore"):
            shares, weights = block.weights / weighing.max_weight, weighing(block)
            sums[0] += shares.sum(), shares @ shares, weights.sum()
            x, factors = np.asfortranarray(block.x), np.sqrt(weights)[:, None] / weighing.unit
            for program, gram in zip(packed, sums[1:], strict=True):
                columns = program.differentiate(x)
                np.subtract(block.y, columns[:, 0], out=columns[:, 0])
                columns *= factors
                gram += columns.T @ columns
    return sums


def _add_each(a: list[Array], b: list[Array]) -> list[Array]:
    with np.errstate(all="ignore"):
        return list(map(operator.add, a, b))


def _squared_errors(blocks: Iterable[Rows], programs: Programs, weighing: Weighing) -> Array:
    total = np.zeros(len(programs))
    for block in blocks:
        with np.errstate(all="ignore"):
            errors = programs.evaluate(block.x)
            errors -= block.y[:, None]
            errors /= weighing.unit
            errors *= errors
            total += weighing(block) @ errors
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
    error = math.sqrt(max(gram[0, 0] - step @ gradient, 0) / max(rows - len(values), 1) + floor / 10)
    return _with_values(program, snap(values, inverse, error / norms)), _with_values(program, values)


def _with_values(program: Program, values: Array) -> Program:
    numbers = iter(values.tolist())
    return tuple(token._replace(value=next(numbers)) if token.is_tunable else token for token in program)


def _released(program: Program) -> Program:
    """Without pins, and without steps that do nothing."""
    tokens = (token if token.op == "variable" else token._replace(column=0) for token in program)
    return tuple(token for token in tokens if token not in _NEUTRAL)
