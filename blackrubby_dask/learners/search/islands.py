"""The island model: rounds of independent Dask tasks, whose candidates merge in between."""

import math
import time
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from ...execution import concurrency, run_each
from ...formula import Form, size_of
from ...formula.tree import FUNCTIONS
from ...native import MAX_TUNED_TOKENS, Program, Token
from .epoch import run_epoch
from .proposals import propose
from .referee import Candidate, Referee, best_of, front_of
from .settings import EPOCH_GENERATIONS, SearchSettings
from .similarity import views_of

# Short rounds first, so that an easy law ends the search early on every island.
_FIRST_ROUND_SECONDS, _ROUND_GROWTH, _LONGEST_ROUND_SECONDS = 0.15, 3, 3.0
# An epoch must at least have time to build its libraries.
_SETUP_SECONDS = 0.01
# A search ends once this share of its generations has passed without such a gain.
_PATIENCE, _NOTABLE_NATS = 0.5, 3.0
_VIEWS, _LAWS_PER_VIEW = 4, 4


class Outcome(NamedTuple):
    candidates: list[Candidate]
    """Each better than all before it, simplest first."""
    offspring: int


def check_start(form: Form, settings: SearchSettings) -> None:
    """Refuses a user's formula that the search cannot hold."""
    if size_of(form.program) > settings.max_size:
        raise ValueError(
            f"The initial formula {form} has size {size_of(form.program)}, "
            f"but max_size allows {settings.max_size}."
        )
    if banned := {token.op for token in form.program if token.op in FUNCTIONS} - set(settings.operators):
        raise ValueError(f"The initial formula {form} uses {sorted(banned)}, which operators does not list.")


def similar_laws(
    referee: Referee, settings: SearchSettings, seed: int, seconds: float | None
) -> list[Program]:
    """What a short search among dimensionless groups finds, for the main one to start from."""
    if referee.exponents is None:
        return []
    views = views_of(referee.exponents, referee.varying.tolist(), _VIEWS, np.random.default_rng([seed, 8]))
    programs = [view.restored((Token("constant", value=1.0),)) for view in views[:1]]
    seen = [(view, inner) for view in views if (inner := view.referee(referee))]
    generations = min(settings.generations, EPOCH_GENERATIONS)
    share = math.inf if seconds is None else seconds / math.ceil(max(len(seen), 1) / concurrency())
    live = partial(_live, generations=generations, seconds=share, proposes=True, is_first=True)
    calls = [
        partial(live, inner, settings, [inner.mean()], (), seed=(seed, 8, k))
        for k, (_, inner) in enumerate(seen)
    ]
    for (view, _), outcome in zip(seen, run_each("search", calls), strict=True):
        best = sorted(outcome.candidates, key=lambda candidate: candidate.nats)[:_LAWS_PER_VIEW]
        programs += [view.restored(candidate.program) for candidate in best]
    return [program for program in programs if len(program) <= MAX_TUNED_TOKENS]


def evolve(
    referee: Referee,
    settings: SearchSettings,
    seed: int,
    initial: Sequence[Program] = (),
    deadline: float | None = None,
    earlier: Outcome | None = None,
    known: Sequence[Candidate] = (),
) -> Outcome:
    """Runs for `settings.generations` or, given a `time.monotonic` deadline, until then."""
    known, offspring = earlier or (front_of([referee.mean(), *known]), 0)
    generations = gained_at = 0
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
        is_first = round_number == 0 and earlier is None
        calls = [
            partial(live, seed=(seed, round_number, k), proposes=k == 0, is_first=is_first)
            for k in range(islands)
        ]
        results = run_each("search", calls, referee, settings, known, initial)
        before = best_of(known).nats
        known = front_of(candidate for front, _ in results for candidate in front)
        gained_at = generations if best_of(known).nats < before - _NOTABLE_NATS else gained_at
        offspring += sum(count for _, count in results)
        if deadline is not None:
            overhead = max(time.monotonic() - started - seconds, 0)
        is_spent = (
            generations >= min(settings.generations, gained_at + _PATIENCE * settings.generations)
            if deadline is None
            else time.monotonic() + overhead + _SETUP_SECONDS > deadline
        )
        if is_spent or best_of(known).is_final:
            break
    return Outcome(known, offspring)


def _live(
    referee: Referee,
    settings: SearchSettings,
    known: list[Candidate],
    initial: Sequence[Program],
    *,
    seed: tuple[int, ...],
    generations: int | None,
    seconds: float,
    proposes: bool,
    is_first: bool,
) -> Outcome:
    """One epoch of `generations`, or as many epochs as fit in `seconds`."""
    deadline = time.monotonic() + seconds
    rng = np.random.default_rng(seed)
    offspring = 0
    while True:
        started = time.monotonic()
        known, count = run_epoch(
            referee, settings, known, initial, generations or EPOCH_GENERATIONS, deadline, rng
        )
        if proposes and (is_first or time.monotonic() < deadline):
            known = front_of([*known, *propose(referee, settings, known, is_first, rng)])
        offspring, is_first = offspring + count, False
        is_late = time.monotonic() + min(_SETUP_SECONDS, time.monotonic() - started) > deadline
        if generations or is_late or best_of(known).is_final:
            return Outcome(known, offspring)
