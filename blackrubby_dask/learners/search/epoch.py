"""One life of an island: a fresh population on a fresh probe, with the hall of fame carried over."""

import time

import numpy as np

from ...data import Rows
from ...execution import raise_if_cancelled
from ...native import Array, Hall, Island, Programs
from .description import loss_floor, shortest_description
from .settings import SearchSettings

# The values of a library of expressions stay in the cache.
_LIBRARY_CELLS = 2**18
# The other epochs start afresh, to escape the forms found so far.
_CONTINUING_SHARE = 0.6
# Offspring between looks at the clock and the hall of fame.
_STEP = 128
# Offspring bred after an exact formula, in case it has a shorter form.
_ENCORE = 512


def _draw_probe(rows: Rows, best_loss: float, rng: np.random.Generator) -> Rows:
    """A few rows for candidates to compete on. Noise needs more of them than exact data."""
    size = rng.choice([64, 128, 256], p=[0.85, 0.15, 0] if best_loss < 1e-5 else [0.5, 0.35, 0.15])
    probe = rows.take(rng.permutation(len(rows))[:size])
    if rng.random() < 0.5:
        # Relative errors keep a few huge targets from hiding the rest, as far as the noise allows.
        magnitudes = np.abs(probe.y) / (np.abs(probe.y).max() or 1)
        cushion = np.median(magnitudes) + 10 * np.sqrt(best_loss) * magnitudes.std() * rng.random() + 1e-9
        probe = probe.weighted(probe.weights / (magnitudes + cushion) ** 2)
    return probe


def _draw_variables(rows: Rows, hall: Hall | None, rng: np.random.Generator) -> Array:
    """The columns to build from. Half the time, those that good formulas use get most of the draws."""
    varying = np.flatnonzero(np.ptp(rows.x, axis=0) > 0)
    if len(varying) == 0:
        return np.zeros(1, np.uint32)
    if hall is None or rng.random() < 0.5:
        return varying
    best = shortest_description(hall.losses, hall.costs, len(rows))
    used = np.unique([t.column for t in hall.programs.unpack()[best] if t.op == "variable"]).astype(np.intp)
    return np.concatenate([varying, np.repeat(used, 1 + 4 * len(varying) // max(len(used), 1))])


def run_epoch(
    rows: Rows,
    settings: SearchSettings,
    known: Hall | None,
    initial: Programs,
    generations: int,
    deadline: float,
    rng: np.random.Generator,
) -> tuple[Hall, int]:
    """The new hall of fame, and how many offspring were bred."""
    floor = loss_floor(rows.y)
    probe = _draw_probe(rows, 1e-4 if known is None else known.losses[-1], rng)
    records = Programs.pack([]) if known is None else known.programs
    offspring = 0
    with Island(
        rows.arrays,
        probe.arrays,
        _draw_variables(rows, known, rng),
        records,
        settings.operators,
        settings.techniques,
        seed=int(rng.integers(2**63)),
        loss_floor=floor,
        population=settings.population,
        turns=settings.turns,
        max_size=settings.max_size,
        library_size=_LIBRARY_CELLS // max(len(probe), 64),
    ) as island:
        if rng.random() < _CONTINUING_SHARE:
            island.offer(records)
        island.offer(initial)
        stop = generations * settings.population
        while offspring < stop and (time.monotonic() < deadline or (known is None and not offspring)):
            raise_if_cancelled()
            step = min(_STEP, stop - offspring)
            island.advance(step)
            offspring += step
            if island.hall().losses[-1] <= floor:
                stop = min(stop, offspring + _ENCORE, 2 * offspring)
        return island.hall(), offspring
