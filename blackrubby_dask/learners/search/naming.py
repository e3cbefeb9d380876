"""Named constants for the front: the errors of found formulas' numbers, and the user's own forms."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ...data import Buckets, Rows, Survey, Table
from ...formula import Form, Formula, size_of
from ...native import Array, Program
from ...statistics.weighing import Weighing
from ..forms import Errors, FormModel, Layout
from ..forms.equations import Equations, add_up
from ..forms.fitting import Fitter
from ..forms.starts import Explorer
from .finalists import JUDGING_ROWS, Ranking
from .prior import usual_shape_nats
from .referee import Referee

_STEPS, _BUCKETS = 12, 2**14


class Entry(NamedTuple):
    program: Program
    loss: float
    constants: FormModel
    is_given: bool


def guessed(form: Form, referee: Referee, seed: int) -> Program:
    """With constants that suit the search's rows."""
    return form.bound(_best_values(form, referee.rows, seed))


def _best_values(form: Form, rows: Rows, seed: int) -> Array:
    explorer = Explorer(form, rows, _open_bounds(form))
    return explorer.search(np.full(len(form.constants), np.nan), np.random.default_rng([seed, 7]))


def entries(
    table: Table | None,
    overview: Survey,
    ranking: Ranking,
    given: Sequence[Form],
    referee: Referee,
    seed: int,
    names: tuple[str, ...],
) -> tuple[list[Entry], int]:
    """The front with the given forms, by size; and which one is chosen.

    Without `table`, the sample serves.
    """
    namer, front = _Namer(table, overview, ranking.weighing, seed), []
    for k, (program, loss) in enumerate(zip(ranking.programs, ranking.losses.tolist(), strict=True)):
        form, values = Form.of_numbers(Formula(program, names))
        front.append(Entry(program, loss, namer.found(form, np.array(values), k == ranking.chosen), False))
    chosen = front[ranking.chosen]
    least = referee.appraise(chosen.program).nats if given else 0
    for form in given:
        entry = namer.given(form)
        # The user's belief in a form makes its shape as cheap as a usual one.
        nats = referee.appraise(entry.program, most_shape_nats=usual_shape_nats(1, has_offset=False)).nats
        if form.constants and nats <= least:
            chosen, least = entry, nats
        front.append(entry)
    front.sort(key=lambda entry: size_of(entry.program))
    return front, next(k for k, entry in enumerate(front) if entry is chosen)


def _open_bounds(form: Form) -> Array:
    return np.outer([-np.inf, np.inf], np.ones(len(form.constants)))


@dataclass(frozen=True)
class _Namer:
    """Fits under the noise of the chosen formula, so that the losses compare."""

    table: Table | None
    overview: Survey
    weighing: Weighing
    seed: int

    @cached_property
    def _rows(self) -> Rows:
        rows = self.overview.sample.rows.take(slice(JUDGING_ROWS))
        weights = self.weighing(rows.weighted(rows.weights * self.overview.max_weight))
        return rows.weighted(weights / self.weighing.unit**2)

    def found(self, form: Form, numbers: Array, is_chosen: bool) -> FormModel:
        """Its numbers are rounded, perhaps by a few errors. Only the chosen one is worth a pass."""
        if is_chosen and form.constants and (model := self._on_all_rows(form, numbers)):
            return model
        return self._on_sample(
            form, Explorer(form, self._rows, _open_bounds(form)).descend(numbers[None], _STEPS).values[0]
        )

    def given(self, form: Form) -> Entry:
        values, (x, y, weights) = _best_values(form, self._rows, self.seed), self._rows.arrays
        model = self._on_all_rows(form, values) or self._on_sample(form, values)
        with np.errstate(all="ignore"):
            squares, total = (
                weights @ (y - each) ** 2 for each in (model.predict(x), np.average(y, weights=weights))
            )
        if not np.isfinite(squares):
            raise ValueError(
                f"No constants were found at which the initial formula {form} is finite on every row."
            )
        return Entry(model.formula.program, float(squares / (total or 1)), model, is_given=True)

    def _on_all_rows(self, form: Form, values: Array) -> FormModel | None:
        if self.table is None or len(self._rows) >= self.overview.count:
            return None
        return (
            Fitter(Layout(form), _open_bounds(form), self.table, self.overview, self.seed)
            .finish(values, self.weighing)
            .model
        )

    def _on_sample(self, form: Form, values: Array) -> FormModel:
        layout, buckets = Layout(form), None if self._rows.groups is None else Buckets(self.seed, _BUCKETS, 0)
        sums = add_up([self._rows], layout, values, lambda block: block.weights, buckets)
        if not np.isfinite(sums.grams).all():
            sums = sums._replace(grams=np.zeros_like(sums.grams), root=None)
        errors = Errors.of(Equations(layout, sums), np.ones(len(values), bool), None, buckets is not None)
        return FormModel(layout, values, _open_bounds(form), errors, self.weighing.noise)
