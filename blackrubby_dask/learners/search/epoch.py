"""One life of an island: a fresh population on a fresh probe, and the candidates that it adds."""

import time
from collections.abc import Sequence

import numpy as np

from ...data import Rows
from ...execution import raise_if_cancelled
from ...native import Array, Hall, Island, Own, Program
from ...native.limits import NATS_PER_COST
from ...native.operators import TABLE
from .guidance import guiding_weights
from .prior import is_nested
from .referee import Candidate, Referee, best_of, front_of, loss_floor
from .settings import SearchSettings
from .spelling import searchable
from .units import BREACH_NATS

# The values of a dictionary of expressions stay in the cache.
_DICTIONARY_CELLS = 2**18
# The other epochs start afresh, to escape the forms found so far.
_CONTINUING_SHARE = 0.6
# Offspring between looks at the clock and the hall of fame.
_STEP = 128
# Offspring bred after an exact formula, in case it has a shorter form.
_ENCORE = 512
# The odds of each size of probe. Noise needs more rows than exact data.
_PROBE_ROWS, _IF_PRECISE, _IF_NOISY, _PRECISE_LOSS = (64, 128, 256), (0.85, 0.15, 0), (0.5, 0.35, 0.15), 1e-5
# What a pole costs a member of the population, unless the best formula has one.
_POLE_COST = 3
# The hall of fame has room for no more.
_MOST_HAZARD_COST = 40
# A newcomer this near the best is fitted again under its own noise, as are the island's first few choices.
_REFITTING_NATS, _REFITTED = 10, 2


def run_epoch(
    referee: Referee,
    settings: SearchSettings,
    known: Sequence[Candidate],
    initial: Sequence[Program],
    generations: int,
    deadline: float,
    rng: np.random.Generator,
) -> tuple[list[Candidate], int]:
    """The new front, and how many offspring were bred."""
    best, floor = best_of(known), loss_floor(referee.rows.y)
    weights = guiding_weights(referee, best, rng)
    rows = referee.rows if weights is None else referee.rows.weighted(weights)
    probe = _draw_probe(rows, _loss(referee, best) if best.columns else 1e-4, weights is None, rng)
    operators, offered = searchable(settings.operators), known
    if best.is_exact and is_nested(best.program):
        # What is left to find is a plainer form of it, so one of its functions is banned.
        banned = rng.choice([token.op for token in best.program if TABLE[token.op].kind == "function"])
        operators = [name for name in operators if name != banned or isinstance(name, Own)]
        offered = [referee.mean()]
    records, offspring = [candidate.program for candidate in offered], 0
    with Island(
        rows.arrays,
        probe.arrays,
        referee.outposts,
        _draw_variables(referee, best, rng),
        records,
        operators,
        settings.techniques,
        referee.exponents,
        breach_cost=round(BREACH_NATS / NATS_PER_COST),
        seed=int(rng.integers(2**63)),
        loss_floor=floor,
        population=settings.population,
        turns=settings.turns,
        max_size=settings.max_size,
        library_size=_DICTIONARY_CELLS // max(len(probe), _PROBE_ROWS[0]),
        hazard_cost=min(int(referee.hazard_nats / NATS_PER_COST), _MOST_HAZARD_COST),
        pole_cost=0 if best.is_hazardous else _POLE_COST,
    ) as island:
        if rng.random() < _CONTINUING_SHARE:
            island.offer(records)
        island.offer(initial)
        stop = generations * settings.population
        # However late it is, a search that has found nothing gets one step.
        while offspring < stop and (time.monotonic() < deadline or not (offspring or best.columns)):
            raise_if_cancelled()
            step = min(_STEP, stop - offspring)
            island.advance(step)
            offspring += step
            hall = island.hall()
            # On few rows, any long formula is exact.
            if hall.losses[-1] <= floor and hall.costs[-1] < 2 * len(rows):
                stop = min(stop, offspring + _ENCORE, 2 * offspring)
        return front_of([*known, *_appraised(referee, island.hall(), known)]), offspring


def _loss(referee: Referee, candidate: Candidate) -> float:
    y, size = referee.rows.y, np.abs(referee.rows.y).max() or 1
    return float(
        np.median(np.abs(y - referee.predict(candidate.program)) / size) ** 2 / (np.var(y / size) or 1)
    )


def _outline(program: Program) -> tuple[tuple[str, int, str], ...]:
    """Equal for two fits of one formula that found the same optimum."""
    return tuple((token.op, token.column, f"{token.value:.1e}") for token in program)


def _appraised(referee: Referee, hall: Hall, known: Sequence[Candidate]) -> list[Candidate]:
    seen, lowest = {_outline(candidate.program) for candidate in known}, best_of(known).nats
    programs = hall.programs.unpack()
    order = np.argsort(
        referee.data.count / 2 * np.log(hall.losses) + NATS_PER_COST * hall.costs, kind="stable"
    )
    fresh = []
    for rank, k in enumerate(order.tolist()):
        if rank >= _REFITTED and _outline(programs[k]) in seen:
            continue
        candidate = referee.appraise(programs[k], refits=3 if rank < _REFITTED else 0)
        if rank >= _REFITTED and candidate.nats < lowest + _REFITTING_NATS:
            candidate = referee.appraise(programs[k], refits=3)
        lowest = min(lowest, candidate.nats)
        fresh.append(candidate)
    return fresh


def _draw_probe(rows: Rows, best_loss: float, may_reweigh: bool, rng: np.random.Generator) -> Rows:
    """A few rows for candidates to compete on."""
    size = rng.choice(_PROBE_ROWS, p=_IF_PRECISE if best_loss < _PRECISE_LOSS else _IF_NOISY)
    probe = rows.take(rng.permutation(len(rows))[:size])
    if may_reweigh and rng.random() < 0.5:
        # Relative errors keep a few huge targets from hiding the rest, as far as the noise allows.
        magnitudes = np.abs(probe.y) / (np.abs(probe.y).max() or 1)
        cushion = np.median(magnitudes) + 10 * np.sqrt(best_loss) * magnitudes.std() * rng.random() + 1e-9
        probe = probe.weighted(probe.weights / (magnitudes + cushion) ** 2)
    return probe


def _draw_variables(referee: Referee, best: Candidate, rng: np.random.Generator) -> Array:
    """The columns to build from. Half the time, those that the best formula uses get most of the draws."""
    varying = referee.varying
    if len(varying) == 0:
        return np.zeros(1, np.uint32)
    if not best.columns or rng.random() < 0.5:
        return varying
    return np.concatenate([varying, np.repeat(best.columns, 1 + 4 * len(varying) // len(best.columns))])
