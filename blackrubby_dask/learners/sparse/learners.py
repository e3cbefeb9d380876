"""Whole fits of sparse models: survey, build a library, compress the rows, select and calibrate."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ... import native
from ...data import Buckets, Rows, Survey, Table, survey
from ...native import Array
from ...statistics.calibration import CALIBRATION_ROWS, calibrate, left_out_residuals
from ...statistics.dependence import design_effect
from ...statistics.draws import Draws
from ..learner import Learned, Learner, Refit, Refits, refit_each
from . import compression, robust, squared
from .basis import Basis, Recipe, pack
from .boosting import Schedule
from .compression import Statistics
from .discovery import discover
from .expansion import Expansion
from .losses import Loss
from .model import AdditiveModel
from .newton import Objective
from .screening import screen
from .selection import Selector

# A validation fraction is met to the nearest hundredth.
_VALIDATION_BUCKETS = 100
# A bootstrap keeps a Gram matrix for each bucket: 32 MB as a rule, and at most four times that.
_BOOTSTRAP_CELLS, _BOOTSTRAP_LIBRARY, _BOOTSTRAP_BUCKETS = 2**22, 255, (256, 1024)
# A resample takes about a millisecond.
_RESAMPLES_PER_TASK = 250
# Under other losses than the squared one, terms are chosen on so many rows, held in memory.
_STRUCTURE_ROWS = 12_288


@dataclass(frozen=True)
class LibrarySource:
    """Where an estimator's basis functions come from: a recipe or, for `strategy="rubby"`, the search."""

    recipe: Recipe
    selector: Selector
    stages: int
    names: Sequence[str] | None
    seed: int

    def check(self, table: Table) -> tuple[str, ...]:
        """Refuses what is too large before any pass, and returns the columns' names."""
        names = column_names(self.names, table)
        if self.selector.strategy != "rubby":
            self.selector.check_size(len(self.recipe.build(names)))
        return names

    def library(
        self,
        names: tuple[str, ...],
        rows: Rows,
        size: int = native.MAX_LIBRARY_COLUMNS,
        is_robust: bool = False,
    ) -> Sequence[Basis]:
        if self.selector.strategy == "rubby":
            return discover(names, rows, self.stages, self.seed, is_robust)
        return screen(self.recipe.build(names), rows, size)


def column_names(given: Sequence[str] | None, table: Table) -> tuple[str, ...]:
    names = table.schema.names if given is None else tuple(map(str, given))
    if isinstance(given, str) or len(set(names)) != len(names) or len(names) != len(table.schema.names):
        raise ValueError(
            f"feature_names must hold one distinct name for each of the {len(table.schema.names)} columns, "
            f"got {given!r}."
        )
    return names


@dataclass(frozen=True)
class SquaredLearner(Learner[AdditiveModel]):
    """Two passes: the survey, and the library's Gram matrix, which serves every stage and resample."""

    source: LibrarySource
    solve: Callable[..., AdditiveModel]
    """Takes compressed data and `names`; with a validation fraction, also `validation`."""
    validation_fraction: float = 0.0

    def learn(self, table: Table) -> Learned[AdditiveModel]:
        buckets = (
            Buckets(self.source.seed, _VALIDATION_BUCKETS, table.extent) if self.validation_fraction else None
        )
        names, overview, library = self._prepare(table, native.MAX_LIBRARY_COLUMNS)
        statistics = _statistics(table, overview, library, buckets)
        model = self.fit(statistics, names, np.ones(len(statistics.grams)))
        return _calibrated(model, overview)

    def _prepare(self, table: Table, size: int) -> tuple[tuple[str, ...], Survey, Sequence[Basis]]:
        names = self.source.check(table)
        overview = survey(table, CALIBRATION_ROWS, self.source.seed)
        return names, overview, self.source.library(names, overview.sample.head(CALIBRATION_ROWS), size)

    def fit(self, statistics: Statistics, names: tuple[str, ...], counts: Array) -> AdditiveModel:
        occupied = np.flatnonzero(counts * statistics.weights[0])
        if not self.validation_fraction or len(occupied) < 2:
            return self.solve(statistics.compress(counts), names=names)
        held = np.zeros_like(counts)
        share = occupied[
            : int(np.clip(round(self.validation_fraction * len(occupied)), 1, len(occupied) - 1))
        ]
        held[share] = counts[share]
        return self.solve(
            statistics.compress(counts - held), names=names, validation=statistics.compress(held)
        )

    def _refit(self, statistics: Statistics, names: tuple[str, ...], counts: Array) -> Refit:
        model = self.fit(statistics, names, counts)
        return model, model.named_coefficients()

    def resample(self, table: Table, draws: Draws) -> Refits | None:
        if self.source.selector.strategy == "rubby":
            return None
        names, overview, library = self._prepare(table, _BOOTSTRAP_LIBRARY)
        buckets = draws.buckets(
            table, int(np.clip(_BOOTSTRAP_CELLS // (len(library) + 1) ** 2, *_BOOTSTRAP_BUCKETS))
        )
        statistics = _statistics(table, overview, library, buckets)
        return refit_each(
            partial(self._refit, statistics, names),
            draws,
            statistics.weights[0] > 0,
            per_task=_RESAMPLES_PER_TASK,
        )


@dataclass(frozen=True)
class RobustLearner(Learner[AdditiveModel]):
    """Stagewise under any loss: structure from a large sample, then coefficients from all the rows."""

    source: LibrarySource
    schedule: Schedule
    loss: Loss
    is_named: bool
    validation_fraction: float

    def learn(self, table: Table) -> Learned[AdditiveModel]:
        names = self.source.check(table)
        overview = survey(table, _STRUCTURE_ROWS, self.source.seed)
        rows, validation = overview.sample.head(_STRUCTURE_ROWS), None
        count = len(rows)
        if self.validation_fraction and count > 1:
            held = min(max(round(self.validation_fraction * count), 1), count - 1)
            rows, validation = overview.sample.head(count - held), rows.take(slice(count - held, None))
        objective = Objective(self.loss, self.is_named, rows.y, rows.weights)
        library = self.source.library(names, rows.take(slice(CALIBRATION_ROWS)), is_robust=True)
        while True:
            booster = robust.RobustBooster(rows, library, objective, self.source.selector, self.schedule)
            model = robust.stagewise(booster, validation, names)
            broken = robust.not_finite(table, model.totals()) if len(rows) < overview.count else set()
            if not broken:
                break
            library = [basis for basis in library if basis not in broken]
        if count < overview.count and self.schedule.refits:
            model = robust.refit_on_all_rows(model, table, rows, objective)
        return _calibrated(model, overview)


@dataclass(frozen=True)
class RecursiveLearner(Learner[AdditiveModel]):
    """The library grows on the sample; the last selection uses all the rows."""

    expansion: Expansion
    selector: Selector
    names: Sequence[str] | None
    seed: int

    def learn(self, table: Table) -> Learned[AdditiveModel]:
        names = column_names(self.names, table)
        overview = survey(table, CALIBRATION_ROWS, self.seed)
        rows = overview.sample.head(CALIBRATION_ROWS)
        library, history = self.expansion.grow(names, rows, self.selector)
        if self.selector.strategy == "rubby":
            found = discover(names, rows, 1, self.seed, is_robust=False)[1:]
            library = list(screen(library + found, rows, native.MAX_LIBRARY_COLUMNS))
        self.selector.check_size(len(library))
        model = squared.sparse(
            _statistics(table, overview, library).compress(np.ones(1)), self.selector, names
        )
        term = model.terms[0]
        last = {
            "round": len(history),
            "library_size": model.library_size,
            "n_terms": len(term.bases),
            "train_r2": term.metrics["r2"],
        }
        return _calibrated(replace(model, history=[*history, last]), overview)


def _statistics(
    table: Table, overview: Survey, library: Sequence[Basis], buckets: Buckets | None = None
) -> Statistics:
    rows = overview.sample.head(compression.ROWS_PER_COLUMN * native.MAX_LIBRARY_COLUMNS)
    statistics = compression.of_table(table, library, rows, overview.x_ranges, overview.max_weight, buckets)
    sample = overview.sample.whole()
    return replace(statistics, design_effect=design_effect(sample, overview.share_of(sample)))


def _calibrated(model: AdditiveModel, overview: Survey) -> Learned[AdditiveModel]:
    rows, totals = overview.sample.rows.take(slice(-CALIBRATION_ROWS, None)), model.totals()
    values = pack(totals).evaluate(rows.x)
    prediction = values @ list(totals.values())
    residuals = left_out_residuals(rows.y - prediction, values, rows, overview.share_of(rows))
    return Learned(model, calibrate(overview, rows, prediction, residuals), overview)
