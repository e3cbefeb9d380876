"""Rare rows that a formula gets badly wrong, which the search's sample is too small to hold."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ...data import Rows, Survey, Table
from ...native import Array, Program, Programs
from .finalists import Ranking

# Enough to show what they share, and few beside the search's rows.
_JOINING_ROWS = 24
# The squared error of all rows, over that of the search's, which chance does not explain.
_TELLING_RATIO = 1.5
# A squared error, in ranges of y.
_ROUNDING = 1e-24


class Inspection(NamedTuple):
    squares: float
    weight: float
    worst: Rows
    misses: Array

    @property
    def error(self) -> float:
        return self.squares / self.weight


def second_look(
    table: Table,
    overview: Survey,
    ranking: Ranking,
    searched_rows: int,
    search: Callable[[Survey, Program], Ranking],
) -> tuple[Survey, Ranking]:
    """If all the rows fit far worse than the searched ones, searches again with the worst among them."""
    if overview.is_whole and len(overview.sample) <= searched_rows:
        return overview, ranking
    unit = float(np.ptp(overview.y_range)) or 1.0

    def inspect(ranking: Ranking) -> Inspection:
        return table.reduce("inspect", _inspect, _merge, ranking.program, unit, overview.max_weight)

    everywhere = inspect(ranking)
    searched = _inspect([overview.sample.head(searched_rows)], ranking.program, unit, 1)
    if not everywhere.error > _TELLING_RATIO * searched.error + _ROUNDING:
        return overview, ranking
    joined = replace(overview, sample=overview.sample.led_by(everywhere.worst))
    second = search(joined, ranking.program)
    if _TELLING_RATIO * inspect(second).error < everywhere.error:
        return joined, second
    return overview, ranking._replace(is_exact=False)


def _inspect(blocks: Iterable[Rows], program: Program, unit: float, max_weight: float) -> Inspection:
    packed, parts = Programs.pack([program]), []
    for block in blocks:
        shares = block.weights / max_weight
        with np.errstate(all="ignore"):
            misses = shares * ((block.y - packed.evaluate(block.x)[:, 0]) / unit) ** 2
        # A failure counts as a miss by the whole range of y.
        misses = np.where(np.isfinite(misses), misses, shares)
        worst = _worst(misses)
        parts.append(Inspection(misses.sum(), shares.sum(), block.take(worst), misses[worst]))
    return _merge(*parts)


def _worst(misses: Array) -> Array:
    """Among equals, the earliest, whatever the blocks are."""
    least = np.partition(misses, -_JOINING_ROWS)[-_JOINING_ROWS] if len(misses) > _JOINING_ROWS else 0
    near = np.flatnonzero(misses >= least)
    return near[np.argsort(-misses[near], kind="stable")[:_JOINING_ROWS]]


def _merge(*parts: Inspection) -> Inspection:
    misses = np.concatenate([part.misses for part in parts])
    worst, rows = _worst(misses), Rows.join([part.worst for part in parts])
    squares, weight = sum(part.squares for part in parts), sum(part.weight for part in parts)
    return Inspection(squares, weight, rows.take(worst), misses[worst])
