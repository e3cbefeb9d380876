"""A sparse model over a library that grows by composition, guided by the residual."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from .. import parameters
from ..base import Learned
from ..data import Table, survey
from ..intervals import CALIBRATION_ROWS
from . import boosting, discovery
from .base import LibraryRegressor, calibration_of, column_names, statistics_of
from .library import UNARY
from .selection import Selector
from .sparse import SymbolicRegressor, as_estimator


class RecursiveSymbolicRegressor(LibraryRegressor):
    """Reaches nested terms, such as `x0*sin(x1)`, that no flat library holds.

    The library grows on a sample; the last selection and its coefficients use all the rows.

    Parameters
    ----------
    n_expansions : the rounds of growth, and so about the deepest nesting.
    max_terms : the most basis functions in the model.
    beam_width : how many new basis functions each round keeps.
    base_degree : the highest power of an input in the first library.
    unary_ops : any of "sin", "cos", "exp", "log", "sqrt" and "square".
    binary_ops : any of "mul" and "div".

    The other parameters are those of `SymbolicRegressor`.
    """

    def __init__(
        self,
        n_expansions: int = 3,
        max_terms: int = 8,
        beam_width: int = 25,
        base_degree: int = 2,
        unary_ops: Collection[str] = ("sin", "cos", "exp", "log", "sqrt", "square"),
        binary_ops: Collection[str] = ("mul", "div"),
        strategy: str = "greedy_forward",
        information_criterion: str = "bic",
        feature_names: Sequence[str] | None = None,
        random_state: int | None = None,
        nan_policy: str = "raise",
    ) -> None:
        self.n_expansions = n_expansions
        self.max_terms = max_terms
        self.beam_width = beam_width
        self.base_degree = base_degree
        self.unary_ops = unary_ops
        self.binary_ops = binary_ops
        self.strategy = strategy
        self.information_criterion = information_criterion
        self.feature_names = feature_names
        self.random_state = random_state
        self.nan_policy = nan_policy

    def _learner(self) -> Callable[[Table], Learned]:
        expansion = discovery.Expansion(
            parameters.whole("n_expansions", self.n_expansions, 0),
            parameters.whole("beam_width", self.beam_width, 1),
            parameters.whole("base_degree", self.base_degree, 1, 16),
            [parameters.one_of("Each of unary_ops", op, UNARY) for op in self.unary_ops],
            [parameters.one_of("Each of binary_ops", op, ("mul", "div")) for op in self.binary_ops],
        )
        return partial(_learn, expansion, self._selector("max_terms"), self.feature_names, self._seed())

    @property
    def model_(self) -> SymbolicRegressor:
        return as_estimator(self._fit.model.terms[0], self)

    @property
    def library_size_(self) -> int:
        return self._fit.model.library_size

    @property
    def history_(self) -> list[dict[str, Any]]:
        return [dict(entry) for entry in self._fit.model.history]

    @property
    def expression_(self) -> str:
        return self.model_.expression_

    @property
    def selected_features_(self) -> list[str]:
        return self.model_.selected_features_


def _learn(
    expansion: discovery.Expansion, selector: Selector, given: Sequence[str] | None, seed: int, table: Table
) -> Learned:
    names = column_names(given, table)
    overview = survey(table, CALIBRATION_ROWS, seed)
    rows = overview.sample.head(CALIBRATION_ROWS)
    library, history = expansion.grow(names, rows, selector)
    if selector.strategy == "rubby":
        library = list(
            discovery.screen(library + discovery.search(names, rows, 1, seed, is_robust=False)[1:], rows, 500)
        )
    selector.check_size(len(library))
    model = boosting.sparse(statistics_of(table, overview, library).compress(np.ones(1)), selector, names)
    term = model.terms[0]
    last = {
        "round": len(history),
        "library_size": model.library_size,
        "n_terms": len(term.bases),
        "train_r2": term.metrics["r2"],
    }
    return replace(model, history=[*history, last]), calibration_of(model, overview), overview
