"""From the search's candidates to the front that users see, and the choice among them."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ...data import Survey, Table, count_of
from ...formula import Formula, size_of
from ...native import Array, Program, Programs, Token
from ...statistics.noise import Noise, NoiseFit
from ...statistics.weighing import Weighing
from .referee import Candidate, Referee, best_of, loss_floor
from .refitting import Refit, refit
from .settings import SearchSettings
from .spelling import spelled

MOST_FINALISTS = 24
JUDGING_ROWS = 5120
"""Finalists are appraised on so many rows of the sample, before all the rows refit them."""

# A formula longer than the chosen one stays on the front only with so many rows for each of its numbers.
_ROWS_PER_CONSTANT = 4
# The cost of an offset or a factor that only moves a fit from the middle of skewed noise to its mean.
_CORRECTION_NATS = 3.0


class Ranking(NamedTuple):
    programs: list[Program]
    """Smallest first, each better than all before it."""
    losses: Array
    chosen: int
    weighing: Weighing
    is_exact: bool

    @property
    def noise(self) -> Noise:
        return self.weighing.noise

    @property
    def program(self) -> Program:
        return self.programs[self.chosen]


class _Finalist(NamedTuple):
    program: Program
    complexity: float
    is_eligible: bool


def finish(
    table: Table,
    overview: Survey,
    candidates: Sequence[Candidate],
    searched: Referee,
    settings: SearchSettings,
    on_sample: bool,
) -> Ranking:
    """Refits on all the rows of `table` or, if `on_sample`, on the sample alone."""
    referee, candidates, sample = searched, shortlist(candidates), overview.sample
    on_sample = on_sample or (overview.is_whole and len(sample) <= max(JUDGING_ROWS, len(searched.rows)))
    if min(len(sample), JUDGING_ROWS) > len(searched.rows):
        referee = Referee.of(sample.head(JUDGING_ROWS), searched.loss, searched.exponents)
        candidates = [
            referee.appraise(candidate.program, 1, candidate.shape_nats) for candidate in candidates
        ]
    candidates = [
        referee.mean(),
        *(
            c
            for c in candidates
            if c.columns
            and np.isfinite(c.nats)
            and size_of(spelled(c.program, settings.operators)) <= settings.max_size
        ),
    ]
    leader = best_of(candidates)
    # Outliers are such only beside a law. Without one, the answer is the mean of all the rows.
    judge = referee if leader.columns and not leader.is_exact else replace(referee, loss="squared_error")
    fit = judge.noise_of(leader).for_the_mean(referee.data)
    # More rows of the same units are little more evidence.
    is_repeated = 2 * count_of(referee.units, len(referee.rows)) <= len(referee.rows)
    growth = 1.0 if on_sample or is_repeated else 1 / overview.share_of(referee.rows)
    finalists = _finalists(referee, candidates, leader, fit, growth, settings)

    weights = referee.rows.weights if fit.noise.is_plain else fit.weights
    unit, floor = _unit_and_floor(referee.rows.y, weights)
    weighing = weighing_of(overview, referee, leader.program, fit)
    if on_sample:
        table = Table.of_rows(table.schema, referee.rows.weighted(np.maximum(weights, 1e-300)))
    refits, rows = refit(
        table,
        [finalist.program for finalist in finalists],
        Weighing(unit, weights.max()) if on_sample else weighing,
        fit.trust.sum(),
        floor,
    )

    errors = np.maximum([each.squared_error for each in refits], floor)
    nats = rows / 2 * np.log(errors) + [finalist.complexity for finalist in finalists]
    is_eligible = np.array([finalist.is_eligible for finalist in finalists]) & np.isfinite(errors)
    chosen = int(np.where(is_eligible | ~is_eligible.any(), nats, np.inf).argmin())
    front = _front(refits, chosen, floor, referee)
    losses = np.array([each.squared_error for each in front]) / errors[0]
    is_exact = leader.is_exact and errors[chosen] <= 1e4 * floor
    return Ranking([each.program for each in front], losses, front.index(refits[chosen]), weighing, is_exact)


def weighing_of(overview: Survey, referee: Referee, leader: Program, fit: NoiseFit) -> Weighing:
    """Carries a noise model from the referee's rows to all the others."""
    unit = _unit_and_floor(referee.rows.y, referee.rows.weights if fit.noise.is_plain else fit.weights)[0]
    least_size = float(np.min(fit.sizes * np.sqrt(referee.data.precisions)))
    rule = overview.sample.weight_rule(len(referee.rows))
    return Weighing(
        unit,
        overview.max_weight,
        Formula(leader, ("",) * referee.rows.x.shape[1]),
        fit.noise,
        least_size,
        rule,
    )


def shortlist(candidates: Sequence[Candidate]) -> list[Candidate]:
    """Drops those that gain the least on their neighbour, but never the best."""
    kept = list(candidates)
    while len(kept) > MOST_FINALISTS:
        gains = -np.diff([candidate.misfit for candidate in kept], prepend=np.inf)
        gains[kept.index(best_of(kept))] = np.inf
        del kept[int(gains.argmin())]
    return kept


def _finalists(
    referee: Referee,
    candidates: list[Candidate],
    leader: Candidate,
    fit: NoiseFit,
    growth: float,
    settings: SearchSettings,
) -> list[_Finalist]:
    """All are fitted under the leader's noise. `growth` times the rows may let a longer one win."""
    to_beat = growth * leader.misfit + leader.complexity
    finalists = []
    for candidate in candidates:
        is_eligible = candidate is leader or (
            growth > 1 and growth * candidate.misfit + candidate.complexity < to_beat
        )
        is_plausible = (
            candidate.complexity < leader.complexity
            or candidate.constants * _ROWS_PER_CONSTANT <= referee.distinct_rows
        )
        if (
            candidate is leader
            or not candidate.columns
            or (is_plausible and leader.is_hazardous >= candidate.is_hazardous)
        ):
            # Each number takes half a nat more for each factor of e in the rows.
            finalists.append(
                _Finalist(
                    candidate.program,
                    candidate.complexity + candidate.constants * np.log(growth) / 2,
                    is_eligible,
                )
            )
            if candidate is leader and not fit.noise.is_plain:
                correction = Token("scale", value=1.0) if fit.noise.power else Token("shift")
                if (
                    leader.program[-1].op != correction.op
                    and size_of(leader.program) + 2 <= settings.max_size
                ):
                    finalists.append(
                        _Finalist(
                            (*leader.program, correction), finalists[-1].complexity + _CORRECTION_NATS, True
                        )
                    )
    starts = [spelled(finalist.program, settings.operators) for finalist in finalists]
    tuned = referee.tuned(starts, fit.weights)[0] if not leader.is_exact else starts
    before, after = (
        Programs.pack(each).hazards(referee.rows.arrays, referee.outposts) for each in (starts, tuned)
    )
    return [
        finalist._replace(program=start if has_turned else program)
        for finalist, start, program, has_turned in zip(
            finalists, starts, tuned, after & ~before, strict=True
        )
    ]


def _unit_and_floor(y: Array, weights: Array) -> tuple[float, float]:
    """The size of y under the weights, and the squared error in that unit that is only rounding."""
    scaled = y * np.sqrt(weights / weights.mean())
    magnitude = np.abs(scaled).max() or 1.0
    return magnitude * ((scaled / magnitude).std() or 1.0), loss_floor(scaled) if np.ptp(scaled) else 1e-30


def _front(refits: list[Refit], chosen: int, floor: float, referee: Referee) -> list[Refit]:
    """The best of each size. One that fits better than the chosen, yet is no longer, lost for a reason."""
    choice, programs = refits[chosen], Programs.pack(each.program for each in refits)
    hazards = programs.hazards(referee.rows.arrays, referee.outposts)
    front: list[Refit] = []
    for k in sorted(range(len(refits)), key=lambda k: (size_of(refits[k].program), refits[k].squared_error)):
        error = max(refits[k].squared_error, floor)
        growth = size_of(refits[k].program) - size_of(choice.program)
        is_rival = growth == 0 or (growth < 0 and error <= max(choice.squared_error, floor))
        is_better = error < (max(front[-1].squared_error, floor) if front else np.inf)
        if k == chosen or (is_better and not is_rival and hazards[k] <= hazards[chosen]):
            front.append(refits[k])
    return front
