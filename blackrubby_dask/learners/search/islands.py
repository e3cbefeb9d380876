"""The island model: rounds of independent Dask tasks, whose halls of fame merge in between."""

import math
import time
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from ...data import Rows
from ...execution import concurrency, run_each
from ...formula import Formula
from ...formula.tree import FUNCTIONS
from ...native import MAX_TUNED_TOKENS, Hall, Program, Programs
from .description import loss_floor
from .epoch import run_epoch
from .settings import EPOCH_GENERATIONS, SearchSettings

# Short rounds first, so that an easy law ends the search early on every island.
_FIRST_ROUND_SECONDS, _ROUND_GROWTH, _LONGEST_ROUND_SECONDS = 0.15, 3, 3.0
# An epoch must at least have time to build its libraries.
_SETUP_SECONDS = 0.01


class Candidate(NamedTuple):
    program: Program
    loss: float
    cost: int


class Outcome(NamedTuple):
    candidates: list[Candidate]
    """Each better than all before it, cheapest first."""
    offspring: int


def starting_point(formula: Formula, settings: SearchSettings) -> Program:
    """The program of a user's formula, if the search can hold it."""
    if len(formula.program) > MAX_TUNED_TOKENS or formula.size > settings.max_size:
        limit = min(settings.max_size, MAX_TUNED_TOKENS)
        raise ValueError(
            f"The initial formula {formula} has size {formula.size}, but max_size allows {limit}."
        )
    if banned := {token.op for token in formula.program if token.op in FUNCTIONS} - set(settings.operators):
        raise ValueError(
            f"The initial formula {formula} uses {sorted(banned)}, which operators does not list."
        )
    return formula.program


def evolve(
    rows: Rows,
    settings: SearchSettings,
    seed: int,
    initial: Sequence[Program] = (),
    deadline: float | None = None,
    earlier: Outcome | None = None,
) -> Outcome:
    """Runs for `settings.generations` or, given a `time.monotonic` deadline, until then."""
    hall, offspring = (_hall(earlier.candidates), earlier.offspring) if earlier else (None, 0)
    generations = 0
    overhead = 0.0
    islands = settings.islands if deadline is None else concurrency()
    for round_number in range(2**62):
        started = time.monotonic()
        if deadline is None:
            budget = min(EPOCH_GENERATIONS, settings.generations - generations)
            generations += budget
            live = partial(_live, generations=budget, seconds=math.inf)
        else:
            longest = (
                min(_FIRST_ROUND_SECONDS * _ROUND_GROWTH ** min(round_number, 9), _LONGEST_ROUND_SECONDS)
                if islands > 1
                else math.inf
            )
            seconds = min(longest, deadline - started - overhead)
            live = partial(_live, generations=None, seconds=seconds)
        calls = [partial(live, seed=(seed, round_number, island)) for island in range(islands)]
        results = run_each("search", calls, rows, settings, hall, Programs.pack(initial))
        hall = _merge([island_hall for island_hall, _ in results])
        offspring += sum(count for _, count in results)
        if deadline is not None:
            overhead = max(time.monotonic() - started - seconds, 0)
        is_spent = (
            generations >= settings.generations
            if deadline is None
            else time.monotonic() + overhead + _SETUP_SECONDS > deadline
        )
        if is_spent or hall.losses[-1] <= loss_floor(rows.y):
            break
    assert hall is not None
    return Outcome(_candidates(hall), offspring)


def _live(
    rows: Rows,
    settings: SearchSettings,
    hall: Hall | None,
    initial: Programs,
    *,
    seed: tuple[int, ...],
    generations: int | None,
    seconds: float,
) -> tuple[Hall, int]:
    """One epoch of `generations`, or as many epochs as fit in `seconds`."""
    deadline = time.monotonic() + seconds
    rng = np.random.default_rng(seed)
    offspring = 0
    while True:
        started = time.monotonic()
        hall, count = run_epoch(
            rows, settings, hall, initial, generations or EPOCH_GENERATIONS, deadline, rng
        )
        offspring += count
        if (
            generations
            or time.monotonic() + min(_SETUP_SECONDS, time.monotonic() - started) > deadline
            or hall.losses[-1] <= loss_floor(rows.y)
        ):
            return hall, offspring


def _candidates(hall: Hall) -> list[Candidate]:
    return list(map(Candidate, hall.programs.unpack(), hall.losses.tolist(), hall.costs.tolist()))


def _merge(halls: Sequence[Hall]) -> Hall:
    front: list[Candidate] = []
    for candidate in sorted((c for hall in halls for c in _candidates(hall)), key=lambda c: (c.cost, c.loss)):
        if not front or candidate.loss < 0.999 * front[-1].loss:
            front.append(candidate)
    return _hall(front)


def _hall(candidates: Sequence[Candidate]) -> Hall:
    programs, losses, costs = zip(*candidates, strict=True)
    return Hall(Programs.pack(programs), np.array(losses), np.array(costs))
