"""A whole fit by the search: survey, evolve, finish and calibrate."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from ...data import Rows, Table, survey
from ...formula import Formula, parse
from ...native import Program, Programs
from ...statistics.calibration import CALIBRATION_ROWS, Calibration, calibrate, left_out_residuals
from ..learner import REHEARSALS, Learned, Learner
from .budget import REHEARSAL_SHARE, plan_time, spare_seconds
from .finalists import finish
from .front import Front
from .islands import evolve, starting_point
from .referee import Referee, best_of
from .settings import EPOCH_GENERATIONS, SearchSettings

# Less time than this is not worth another round.
_SHORTEST_ROUND_SECONDS = 0.03


@dataclass(frozen=True)
class SearchLearner(Learner[Front]):
    settings: SearchSettings
    initial_formulas: Sequence[Any]
    search_rows: int
    seed: int
    time_limit: float | None
    loss: str

    def rehearsal(self) -> "SearchLearner":
        settings = replace(self.settings.shortened(EPOCH_GENERATIONS), islands=1)
        return replace(
            self,
            settings=settings,
            time_limit=self.time_limit and REHEARSAL_SHARE * self.time_limit / REHEARSALS,
        )

    def learn(self, table: Table) -> Learned[Front]:
        deadline = None if self.time_limit is None else time.monotonic() + self.time_limit
        names = table.schema.names
        seeds = [starting_point(parse(source, names), self.settings) for source in self.initial_formulas]
        look = partial(survey, sample_rows=self.search_rows + CALIBRATION_ROWS, seed=self.seed)
        on_sample = False
        if deadline is None:
            overview = look(table)
        else:
            on_sample, overview, deadline = plan_time(table, look, deadline)
        sample, referee = (
            overview.sample.whole(),
            Referee.of(overview.sample.head(self.search_rows), self.loss),
        )
        found = evolve(referee, self.settings, self.seed, seeds, deadline)
        if deadline is not None and not on_sample and not best_of(found.candidates).is_exact:
            deadline += spare_seconds(table, found.candidates, sample)
            if deadline > time.monotonic() + _SHORTEST_ROUND_SECONDS:
                found = evolve(referee, self.settings, self.seed + 1, seeds, deadline, found)
        ranking = finish(table, overview, found.candidates, referee, self.settings, on_sample)
        # Rows that the search did not see, unless they are too few.
        rows = overview.sample.rows.take(
            slice(self.search_rows * (len(sample) >= 2 * self.search_rows), None)
        )
        calibrations = tuple(
            _calibrate(program, rows, len(rows) / overview.count) for program in ranking.programs
        )
        formulas = tuple(Formula(program, names) for program in ranking.programs)
        front = Front(formulas, ranking.losses, calibrations, ranking.chosen, found.offspring, ranking.noise)
        return Learned(front, calibrations[ranking.chosen], overview)


def _calibrate(program: Program, rows: Rows, share: float) -> Calibration:
    columns = Programs.pack([program]).differentiate(rows.x)
    return calibrate(
        rows.x, rows.y, left_out_residuals(rows.y - columns[:, 0], columns[:, 1:], rows.weights, share)
    )
