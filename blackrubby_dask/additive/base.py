"""What the estimators over a library of basis functions share."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from .. import native, parameters
from ..base import FormulaRegressor, Learned
from ..data import Buckets, Rows, Schema, Survey, Table, survey
from ..ensembles import Draws, Resamples, solve_each
from ..intervals import CALIBRATION_ROWS, Calibration, calibrate, left_out_residuals
from ..native import Array
from . import compression, discovery
from .compression import Statistics
from .library import Basis, Recipe, pack
from .model import Additive
from .selection import CRITERIA, STRATEGIES, Selector

_VALIDATION_BUCKETS = 100
_BOOTSTRAP_CELLS = 2**22
_BOOTSTRAP_LIBRARY = 255


@dataclass(frozen=True)
class Source:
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
            return discovery.search(names, rows, self.stages, self.seed, is_robust)
        return discovery.screen(self.recipe.build(names), rows, size)


def column_names(given: Sequence[str] | None, table: Table) -> tuple[str, ...]:
    names = table.schema.names if given is None else tuple(map(str, given))
    if isinstance(given, str) or len(set(names)) != len(names) or len(names) != len(table.schema.names):
        raise ValueError(
            f"feature_names must hold one distinct name for each of the {len(table.schema.names)} columns, "
            f"got {given!r}."
        )
    return names


@dataclass(frozen=True)
class SquaredLearner:
    """Two passes: the survey, and the library's Gram matrix, which serves every stage and resample."""

    source: Source
    solve: Callable[..., Additive]
    """Takes compressed data and `names`; with a validation fraction, also `validation`."""
    validation_fraction: float = 0.0

    def __call__(self, table: Table) -> Learned:
        buckets = (
            Buckets(self.source.seed, _VALIDATION_BUCKETS, table.extent) if self.validation_fraction else None
        )
        names, overview, library = self._prepare(table, native.MAX_LIBRARY_COLUMNS)
        statistics = statistics_of(table, overview, library, buckets)
        model = self.fit(statistics, names, np.ones(len(statistics.grams)))
        return model, calibration_of(model, overview), overview

    def _prepare(self, table: Table, size: int) -> tuple[tuple[str, ...], Survey, Sequence[Basis]]:
        names = self.source.check(table)
        overview = survey(table, CALIBRATION_ROWS, self.source.seed)
        return names, overview, self.source.library(names, overview.sample.head(CALIBRATION_ROWS), size)

    def fit(self, statistics: Statistics, names: tuple[str, ...], counts: Array) -> Additive:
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

    def resample(self, table: Table, draws: Draws) -> Resamples | None:
        if self.source.selector.strategy == "rubby":
            return None
        names, overview, library = self._prepare(table, _BOOTSTRAP_LIBRARY)
        buckets = draws.buckets(table, int(np.clip(_BOOTSTRAP_CELLS // (len(library) + 1) ** 2, 256, 1024)))
        statistics = statistics_of(table, overview, library, buckets)
        return solve_each(
            partial(self.fit, statistics, names), draws, statistics.weights[0] > 0, per_task=250
        )


def statistics_of(
    table: Table, overview: Survey, library: Sequence[Basis], buckets: Buckets | None = None
) -> Statistics:
    rows = overview.sample.head(3 * native.MAX_LIBRARY_COLUMNS)
    return compression.of_table(table, library, rows, overview.x_ranges, overview.max_weight, buckets)


def calibration_of(model: Additive, overview: Survey) -> Calibration:
    x, y, weights = overview.sample.rows.take(slice(-CALIBRATION_ROWS, None))
    totals = model.totals()
    values = pack(totals).evaluate(x)
    return calibrate(
        x, y, left_out_residuals(y - values @ list(totals.values()), values, weights, len(y) / overview.count)
    )


class LibraryRegressor(FormulaRegressor):
    strategy: str
    information_criterion: str
    feature_names: Sequence[str] | None
    random_state: int | None

    def _selector(self, name: str) -> Selector:
        return Selector(
            parameters.whole(name, getattr(self, name), 1),
            parameters.one_of("strategy", self.strategy, STRATEGIES),
            parameters.one_of("information_criterion", self.information_criterion, CRITERIA),
        )

    def _open(self, X: Any, y: Any, sample_weight: Any, groups: Any = None, **options: Any) -> Table:
        """`feature_names` label an array's columns, so that a frame is later matched to them by name."""
        table = super()._open(X, y, sample_weight, groups, **options)
        if self.feature_names is None or table.schema.labelled:
            return table
        return replace(table, schema=Schema.of_labels(column_names(self.feature_names, table)))

    def _seed(self) -> int:
        """Without one, fits are still repeatable: the seed only picks the sample and the validation rows."""
        return 0 if self.random_state is None else parameters.seed(self.random_state)

    def _source(self, selector: Selector, stages: int) -> Source:
        recipe = Recipe(
            parameters.whole("max_poly_degree", self.max_poly_degree, 0, 16),
            parameters.flag("include_transcendental", self.include_transcendental),
            parameters.flag("include_ratios", self.include_ratios),
        )
        return Source(recipe, selector, stages, self.feature_names, self._seed())
