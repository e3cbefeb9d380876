"""Named constants for the front: the errors of found formulas' numbers, and the user's own forms."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ...data import Survey, Table, count_of, units_of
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


class Entry(NamedTuple):
    program: Program
    loss: float
    constants: FormModel
    is_given: bool


def guessed(form: Form, referee: Referee, seed: int) -> Program:
    """With constants that suit the search's rows."""
    explorer = Explorer(form, referee.rows, _open_bounds(form))
    return form.bound(explorer.search(np.full(len(form.constants), np.nan), np.random.default_rng([seed, 7])))


def entries(
    table: Table, overview: Survey, ranking: Ranking, given: Sequence[Form], referee: Referee, seed: int
) -> tuple[list[Entry], int]:
    """The front with the given forms, by size; and which one is chosen."""
    front = []
    for program, loss in zip(ranking.programs, ranking.losses.tolist(), strict=True):
        form, values = Form.of_numbers(Formula(program, table.schema.names))
        fitter = Fitter(Layout(form), _open_bounds(form), table, overview, seed)
        front.append(Entry(program, loss, _with_errors(fitter, values, ranking.weighing), is_given=False))
    chosen = front[ranking.chosen]
    least = referee.appraise(chosen.program).nats if given else 0
    for form in given:
        entry = _fitted(Fitter(Layout(form), _open_bounds(form), table, overview, seed), ranking)
        # The user's belief in a form makes its shape as cheap as a usual one.
        nats = referee.appraise(entry.program, most_shape_nats=usual_shape_nats(1, has_offset=False)).nats
        if form.constants and nats <= least:
            chosen, least = entry, nats
        front.append(entry)
    front.sort(key=lambda entry: size_of(entry.program))
    return front, next(k for k, entry in enumerate(front) if entry is chosen)


def _open_bounds(form: Form) -> Array:
    return np.outer([-np.inf, np.inf], np.ones(len(form.constants)))


def _with_errors(fitter: Fitter, values: Sequence[float], weighing: Weighing) -> FormModel:
    """From the sample, which spares a pass. More rows of the same units are little more evidence."""
    overview, numbers = fitter.overview, np.array(values)
    rows = fitter.sample.take(slice(JUDGING_ROWS))
    buckets = None if rows.groups is None else fitter.buckets
    weighted = rows.weighted(
        weighing(rows.weighted(overview.sample.rows.weights[: len(rows)] * overview.max_weight))
        / weighing.unit**2
    )
    sums = add_up([weighted], fitter.layout, numbers, lambda block: block.weights, buckets)
    if not np.isfinite(sums.grams).all():
        sums = sums._replace(grams=np.zeros_like(sums.grams))
    errors = Errors.of(Equations(fitter.layout, sums), fitter.is_free, None, buckets is not None)
    if 2 * count_of(units_of(rows) if buckets else None, len(rows)) > len(rows):
        factor = errors.covariance.factor * overview.share_of(rows) ** 0.5
        errors = replace(errors, covariance=errors.covariance._replace(factor=factor))
    return FormModel(fitter.layout, numbers, fitter.bounds, errors, weighing.noise)


def _fitted(fitter: Fitter, ranking: Ranking) -> Entry:
    """Under the noise of the chosen formula, so that the losses compare."""
    form, weighing, sample = fitter.layout.form, ranking.weighing, fitter.overview.sample.rows
    weights = weighing(sample.weighted(sample.weights * fitter.overview.max_weight))
    explorer = Explorer(form, sample.weighted(weights).take(slice(JUDGING_ROWS)), fitter.bounds)
    values = explorer.search(np.full(len(form.constants), np.nan), np.random.default_rng([fitter.seed, 7]))
    model = fitter.finish(values, weighing).model
    with np.errstate(all="ignore"):
        squares, mean = (
            weights @ ((sample.y - each) / weighing.unit) ** 2
            for each in (model.predict(sample.x), np.average(sample.y, weights=weights))
        )
    return Entry(model.formula.program, float(squares / (mean or 1)), model, is_given=True)
