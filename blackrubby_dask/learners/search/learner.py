"""A whole fit by the search: survey, evolve, finish and calibrate."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from ...data import Rows, Survey, Table, survey
from ...formula import Form, Formula, terms_of
from ...native import Array, Own, Program, Programs, Token
from ...native.programs import own_in
from ...statistics.calibration import CALIBRATION_ROWS, Calibration, calibrate, left_out_residuals
from ...statistics.noise import Noise
from ..learner import REHEARSALS, Learned, Learner
from .budget import REHEARSAL_SHARE, plan_time, spare_seconds
from .finalists import JUDGING_ROWS, Ranking, finish, weighing_of
from .front import Front, named_constants
from .islands import check_start, evolve, similar_laws
from .naming import entries, guessed
from .referee import Referee, best_of
from .refitting import stepped
from .settings import EPOCH_GENERATIONS, SearchSettings
from .surprises import second_look
from .units import Dimensions, Units

# Less time than this is not worth another round.
_SHORTEST_ROUND_SECONDS = 0.03
# Of a time limit.
_SECOND_SEARCH_SHARE, _SIMILARITY_SHARE = 0.25, 0.3


@dataclass(frozen=True)
class SearchLearner(Learner[Front]):
    settings: SearchSettings
    initial_formulas: Sequence[Any]
    search_rows: int
    seed: int
    time_limit: float | None
    loss: str
    units: Units | None

    @property
    def suits_company(self) -> bool:
        """Targets take turns, so a shared deadline would leave the later ones no time."""
        return self.time_limit is None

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
        own = own_in(self.settings.operators)
        dimensions = self.units and Dimensions.of(self.units, table.schema)
        forms = [_as_form(source, names, own) for source in self.initial_formulas]
        for form in forms:
            check_start(form, self.settings)
        look = partial(survey, sample_rows=self.search_rows + CALIBRATION_ROWS, seed=self.seed)
        on_sample = False
        if deadline is None:
            overview = look(table)
        else:
            on_sample, overview, deadline = plan_time(table, look, deadline)
        sample = overview.sample.whole()
        referee = Referee.of(
            overview.sample.head(self.search_rows),
            self.loss,
            dimensions.exponents if dimensions else None,
        )
        seeds = [guessed(form, referee, self.seed) for form in forms]
        seeds += similar_laws(
            referee, self.settings, self.seed, deadline and _SIMILARITY_SHARE * (deadline - time.monotonic())
        )
        found = evolve(referee, self.settings, self.seed, seeds, deadline)
        if deadline is not None and not on_sample and not best_of(found.candidates).is_exact:
            deadline += spare_seconds(table, found.candidates, sample)
            if deadline > time.monotonic() + _SHORTEST_ROUND_SECONDS:
                found = evolve(referee, self.settings, self.seed + 1, seeds, deadline, found)
        ranking = finish(table, overview, found.candidates, referee, self.settings, on_sample)
        if not on_sample:
            again = partial(self._search_again, table, referee.exponents)
            overview, ranking = second_look(table, overview, ranking, self.search_rows, again)
        # Rows that the search did not see, unless they are too few.
        rows = overview.sample.rows.take(
            slice(self.search_rows * (len(sample) >= 2 * self.search_rows), None)
        )
        named, chosen = entries(
            None if deadline else table, overview, ranking, forms, referee, self.seed, names
        )
        programs, losses, constants, given = zip(*named, strict=True)
        front = Front(
            tuple(Formula(program, names) for program in programs),
            np.array(losses),
            tuple(
                _calibrate(overview, rows, program, ranking.noise if k == chosen else None)
                for k, program in enumerate(programs)
            ),
            chosen,
            found.offspring,
            ranking.noise,
            constants,
            given,
            tuple(dimensions.of_constants(each.layout.form, each.values) for each in constants)
            if dimensions
            else (),
        )
        return Learned(front, front.calibrations[chosen], overview)

    def _search_again(
        self, table: Table, exponents: Array | None, overview: Survey, start: Program
    ) -> Ranking:
        referee = Referee.of(overview.sample.head(self.search_rows), self.loss, exponents)
        # Past a time limit, an answer that is a little late is better than a wrong one.
        deadline = self.time_limit and time.monotonic() + _SECOND_SEARCH_SHARE * self.time_limit
        found = evolve(referee, self.settings, self.seed, deadline=deadline, known=[referee.appraise(start)])
        return finish(table, overview, found.candidates, referee, self.settings, on_sample=False)

    def constants(self, table: Table) -> Callable[[Table], dict[str, float]]:
        return partial(self._refitted, self.learn(table).model)

    def _refitted(self, model: Front, table: Table) -> dict[str, float]:
        overview = survey(table, JUDGING_ROWS, self.seed)
        referee = Referee.of(overview.sample.whole(), self.loss)
        program = model.formula.program
        if any(abs(factor) == 1 for _, factor in terms_of(program)):
            # A factor that was snapped to 1 has an error too.
            end = len(program) - (program[-1].op == "shift")
            program = (*program[:end], Token("scale", value=1.0), *program[end:])
        program = referee.tuned([program], referee.rows.weights)[0][0]
        fit = referee.noise_of(referee.appraise(program, refits=3)).for_the_mean(referee.data)
        program = referee.tuned([program], fit.weights)[0][0]
        if not overview.is_whole:
            program = stepped(table, program, weighing_of(overview, referee, program, fit))
        return named_constants(Formula(program, model.formula.names), like=model.formula)


def _as_form(source: Any, names: Sequence[str], own: Sequence[Own]) -> Form:
    """Beside named constants, `e` and `E` are two more."""
    form = Form.parse(source, names, own=own, is_e_free=False)
    return Form.parse(source, names, own=own) if form.constants else form


def _calibrate(overview: Survey, rows: Rows, program: Program, noise: Noise | None) -> Calibration:
    columns = Programs.pack([program]).differentiate(rows.x)
    residuals = left_out_residuals(rows.y - columns[:, 0], columns[:, 1:], rows, overview.share_of(rows))
    return calibrate(overview, rows, columns[:, 0], residuals, noise=noise)
