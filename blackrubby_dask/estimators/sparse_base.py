"""What the estimators over a library of basis functions share."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from .. import parameters
from ..data import Schema, Table
from ..learners.sparse.basis import Recipe
from ..learners.sparse.learners import LibrarySource, column_names
from ..learners.sparse.model import AdditiveModel
from ..learners.sparse.selection import CRITERIA, STRATEGIES, Selector
from .regressor import OneFormulaRegressor


class LibraryRegressor(OneFormulaRegressor[AdditiveModel]):
    strategy: str
    information_criterion: str
    feature_names: Sequence[str] | None
    random_state: int | None
    _drawn_from: int | None = None
    """For one resample of a bootstrap, how many rows or groups there were to draw."""

    def _selector(self, name: str, most: int) -> Selector:
        return Selector(
            parameters.whole(name, most, 1),
            parameters.one_of("strategy", self.strategy, STRATEGIES),
            parameters.one_of("information_criterion", self.information_criterion, CRITERIA),
        )

    def _open(self, X: Any, y: Any, sample_weight: Any, groups: Any = None, **options: Any) -> Table:
        """`feature_names` label an array's columns, so that a frame is later matched to them by name."""
        table = super()._open(X, y, sample_weight, groups, **options)
        if self.feature_names is None or table.schema.labelled:
            return table
        return replace(table, schema=Schema.of_labels(column_names(self.feature_names, table)))

    def _source(self, selector: Selector, stages: int) -> LibrarySource:
        recipe = Recipe(
            parameters.whole("max_poly_degree", self.max_poly_degree, 0, 16),
            parameters.flag("include_transcendental", self.include_transcendental),
            parameters.flag("include_ratios", self.include_ratios),
        )
        return LibrarySource(recipe, selector, stages, self.feature_names, parameters.seed(self.random_state))
