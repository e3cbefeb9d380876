"""A whole fit of a given form: reading it against the columns, fitting, calibrating and resampling."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Any, ClassVar, NamedTuple

import numpy as np
import pandas as pd

from ...data import Encoder, Rows, Table, survey
from ...data.encoder import DAY, IDENTITY, Feature, Labels
from ...data.kinds import LABEL, NUMBER, is_date
from ...execution import run_each
from ...formula import Form
from ...formula.readings import label_texts
from ...native import Array
from ...statistics.calibration import (
    CALIBRATION_ROWS,
    LEAST_FREEDOM,
    Calibration,
    calibrate,
    left_out_residuals,
)
from ...statistics.draws import Draws, count_units
from ..learner import Learned, Learner, Reweightings
from .errors import group_moves, within_one_group
from .fitting import SEARCH_ROWS, Fitted, Fitter
from .layout import Layout, PerLabel
from .model import FormEnsemble, FormModel

MAX_LABELS = 20_000
# They are solved for densely.
_MOST_COMMON_VALUES = 1000
# Enough to start the passes within a few standard errors of the end; and to hold some rows of each label.
_SAMPLE_ROWS, _ROWS_PER_LABEL, _MOST_SAMPLE_ROWS = 4 * SEARCH_ROWS, 200, 2**20
# On more, steps on half a million rows spare passes.
_STAGED_FROM_ROWS = 2**21
_RESAMPLES_PER_TASK = 32


class Specification(NamedTuple):
    """The user's form, and what is said about its constants by name."""

    formula: Any
    start: Mapping[str, float]
    bounds: Mapping[str, tuple[float, float]]
    per: Mapping[str, str]

    def read(self, columns: Sequence[str]) -> Form:
        form = Form.parse(self.formula, columns, {*self.start, *self.bounds, *self.per})
        for role, names in (("start", self.start), ("bounds", self.bounds), ("per", self.per)):
            if unknown := [name for name in names if name not in form.constants]:
                raise ValueError(
                    f"{role} names {unknown[0]!r}, but the constants are {list(form.constants)}."
                )
        if missing := [column for column in self.per.values() if column not in columns]:
            raise ValueError(
                f"per names {missing[0]!r}, which is not a column. The columns are {list(columns)[:50]}."
            )
        if not self.per:
            form.require_column()
        return form


@dataclass(frozen=True)
class FormLearner(Learner[FormModel]):
    specification: Specification
    loss: str
    has_absolute_weights: bool
    seed: int
    layout: Layout | None = None
    is_flattered: ClassVar[bool] = False

    def own_encoding(self, table: Table) -> tuple["FormLearner", Encoder]:
        schema, form = table.schema, self.specification.read(table.schema.names)
        kinds = schema.all_kinds
        if labelled := [schema.names[k] for k in form.used if kinds[k] == LABEL]:
            raise ValueError(
                f"The formula computes with {labelled[0]!r}, which holds labels. To give a constant a value "
                f"for each, pass per={{constant: {labelled[0]!r}}}."
            )
        features = [Feature(k, IDENTITY if kind == LABEL else "value") for k, kind in enumerate(kinds)]
        if dates := [k for k, kind in enumerate(kinds) if is_date(kind)]:
            earliest = survey(table, 1, 0).x_ranges[0]
            for k in dates:
                features[k] = Feature(k, "days", earliest[k] // DAY * DAY)
        per = self._per_label(table, form, kinds)
        encoder = Encoder(
            schema, tuple(features), None, known_labels=tuple(Labels(each.column, each.codes) for each in per)
        )
        layout = Layout(replace(form, columns=encoder.encoded_schema.names), per)
        if len(layout.common) > _MOST_COMMON_VALUES:
            raise ValueError(
                f"Only one column in per may have many labels. Others bring {len(layout.common):,} values, "
                f"and the limit is {_MOST_COMMON_VALUES:,}."
            )
        return replace(self, layout=layout), encoder

    def _per_label(self, table: Table, form: Form, kinds: Sequence[str]) -> tuple[PerLabel, ...]:
        found = []
        for name in dict.fromkeys(self.specification.per.values()):
            column = table.schema.names.index(name)
            if kinds[column] not in (LABEL, NUMBER):
                raise ValueError(
                    f"per needs labels or numbers, but {name!r} holds times. Convert them to text."
                )
            codes = table.reduce("labels", _distinct, partial(_union, name), column, name)
            if kinds[column] == LABEL:
                known = table.texts_of({column: codes})
                texts = [known.get(code, "") for code in codes.tolist()]
            elif np.abs(codes).max(initial=0) >= 2**53:
                raise ValueError(
                    f"The numbers in {name!r} are too long to be told apart. Convert them to text."
                )
            else:
                texts = label_texts(codes).tolist()
            own = (
                k for k, constant in enumerate(form.constants) if self.specification.per.get(constant) == name
            )
            found.append(PerLabel(column, tuple(own), codes, tuple(texts)))
        return tuple(sorted(found, key=lambda each: -len(each.codes) * len(each.constants)))

    def learn(self, table: Table) -> Learned[FormModel]:
        fitter, fitted = self._fit(table)
        return Learned(fitted.model, _calibrate(fitter, fitted), fitter.overview)

    def _fit(self, table: Table) -> tuple[Fitter, Fitted]:
        assert self.layout is not None
        given, names = self.specification, self.layout.form.constants
        size = np.clip(_ROWS_PER_LABEL * len(self.layout.local), _SAMPLE_ROWS, _MOST_SAMPLE_ROWS)
        bounds = np.array([given.bounds.get(name, (-np.inf, np.inf)) for name in names]).reshape(-1, 2).T
        fitter = Fitter(
            self.layout,
            bounds,
            table,
            survey(table, int(size), self.seed, with_plenty=len(table) > _STAGED_FROM_ROWS),
            self.seed,
        )
        start = np.array([given.start.get(name, np.nan) for name in names])
        return fitter, fitter.fit(start, self.loss, self.has_absolute_weights)

    def resample(self, table: Table, draws: Draws) -> Reweightings:
        """Each resample starts from the whole fit, and so keeps its optimum.

        On many rows, one step is enough.
        """
        fitter, fitted = self._fit(table)
        fitter, model = replace(fitter, seed=draws.seed), fitted.model
        _, equations = fitter.converge(table, model.values, fitted.weigh, fitter.buckets)
        occupied = np.isin(np.arange(fitter.buckets.count), equations.sums.cells[:, -1])
        units = count_units(occupied)
        counts = np.array([draws.counts(index, occupied) for index in range(draws.count)], np.int8)
        if fitter.overview.is_whole:
            calls = [
                partial(_refits, part)
                for part in np.array_split(counts, 1 + draws.count // _RESAMPLES_PER_TASK)
            ]
            fitter = replace(fitter, table=table.gathered())
            values = np.vstack(run_each("resample", calls, fitter, fitted))
        else:
            moves = group_moves(equations, equations.invert(fitter.is_free)[0])
            values = model.values + (counts[:, occupied] - 1) @ moves.T
        if fitter.overview.sample.rows.groups is not None:
            # A label in one group is drawn whole or not at all, which hides its own noise.
            inner = fitter.is_free & within_one_group(equations)
            deviation = np.sqrt(
                equations.sums.squares.sum() / max(equations.sums.counts.sum() - len(inner), 1)
            )
            values += (
                deviation * equations.invert(inner)[0].draws(draws.count, np.random.default_rng(draws.seed)).T
            )
        values = np.clip(values, *fitter.bounds[:, model.layout.owners])
        names = model.layout.names
        # Resamples leave what is not determined where it was, which would pass for certainty.
        shown = np.where(model.errors.freedom > 0, values, np.nan)
        coefficients = {names[k]: shown[:, k] for k in model.layout.order}
        return Reweightings(FormEnsemble(model.layout, values), coefficients, units, fitter.overview)


def _refits(counts: Array, fitter: Fitter, fitted: Fitted) -> Array:
    tables = (fitter.table.resampled(fitter.buckets, each) for each in counts)
    return np.array([fitter.converge(each, fitted.model.values, fitted.weigh)[0] for each in tables])


def _distinct(blocks: Iterable[Rows], column: int, name: str) -> Array:
    return reduce(partial(_union, name), (block.x[:, column] for block in blocks), np.zeros(0))


def _union(name: str, first: Array, second: Array) -> Array:
    codes = np.union1d(first, pd.unique(second))
    if len(codes) > MAX_LABELS:
        raise ValueError(f"per gives a value to each label of {name!r}, which has more than {MAX_LABELS:,}.")
    return codes


def _calibrate(fitter: Fitter, fitted: Fitted) -> Calibration:
    overview, model = fitter.overview, fitted.model
    rows = overview.sample.rows.take(slice(CALIBRATION_ROWS))
    columns = model.layout.slopes(model.values, rows.x)
    prediction, slopes = columns[:, 0], columns[:, 1:]
    residuals, weights = rows.y - prediction, fitted.weigh(rows.weighted(rows.weights * overview.max_weight))
    inverse, _, rank = fitted.equations.invert(fitter.is_free)
    if overview.count <= rank:
        # The form fits any such rows, so only their own spread says anything.
        residuals = rows.y - rows.y.mean() if len(rows) > 1 else rows.y
    elif model.layout.per:
        residuals /= np.maximum(
            1 - weights * inverse.quadratic(model.layout.indices(model.layout.labels(rows.x)), slopes),
            LEAST_FREEDOM,
        )
    else:
        weighted = rows.weighted(weights / weights.max() + 1e-300)
        residuals = left_out_residuals(
            residuals, slopes[:, fitter.is_free], weighted, overview.share_of(rows)
        )
    return calibrate(overview, rows, prediction, residuals, noise=model.noise)
