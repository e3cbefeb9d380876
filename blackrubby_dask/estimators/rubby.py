"""The formula search as an estimator."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd

from .. import native, parameters
from ..data import Table
from ..execution import limit_jobs
from ..formula import column_name, own_function
from ..learners.forms import FormModel
from ..learners.search import MAX_POPULATION, MAX_ROWS, Front, SearchLearner, SearchSettings, Units
from ..native.operators import OWN_SLOTS
from ..statistics.noise import LOSSES, Noise
from .constants import HasConstants
from .regressor import OneFormulaRegressor
from .summary import for_notebooks


class FrontTable(pd.DataFrame):
    """A frame that prints its formulas whole. What is derived from it is a plain frame."""

    def lines(self) -> list[str]:
        return [
            f"{'*' if row.chosen else ' '} {row.Index:2}  size {row.size:2}  loss {row.loss:.2e}  "
            f"{row.formula.to_text(5)}" + "  (given)" * row.given
            for row in self.itertuples()
        ]

    def __repr__(self) -> str:
        return (
            "\n".join(self.lines())
            if {"chosen", "size", "loss", "formula", "given"} <= set(self)
            else super().__repr__()
        )

    def _repr_html_(self) -> str:
        return for_notebooks(repr(self))["text/html"]


class RubbyRegressor(HasConstants, OneFormulaRegressor[Front]):
    """Searches for one formula that explains the data; `predict` is exactly `formula_`.

    Parameters
    ----------
    time_limit : float, optional
        Seconds for `fit`, with one island on each core. None runs `generations`, and is reproducible.
    generations : int, default=200
        Each island breeds this many times its `population`.
    population : int, default=128
        The size of an island.
    n_islands : int, default=4
        The number of islands, without a `time_limit`.
    operators : collection of str and dict, optional
        The operators that formulas may use. A dictionary, such as `{"hill": "x**2/(1 + x**2)"}`, defines
        your own. By itself, it adds them to the default ones.
    max_size : int, default=60
        The most operators, variables and constants in a formula.
    initial_formulas : sequence of str or SymPy expressions, optional
        Formulas to start from, which also stay on the front. Names that are no columns are constants.
    search_rows : int, default=1024
        The size of the sample that the search runs on. Finalists are refitted on all rows.
    n_jobs : int, optional
        The most local threads to use. None or -1 means all, or the active cluster.
    random_state : int or None, default=42
        The seed, or None for a fresh one.
    nan_policy : {"raise", "omit", "learn"}, default="raise"
        "omit" leaves out rows with non-finite values, and predicts NaN for them. "learn" fills a gap
        with its column's median, and offers a term that marks it.
    loss : {"auto", "squared_error", "relative", "robust"}, default="auto"
        The noise to assume. "auto" chooses it with the formula. "squared_error" is constant and Gaussian,
        "relative" proportional and Gaussian, and "robust" has heavy tails or outliers wherever they fit.
    units : dict of str to str, optional
        Each column's unit, as Pint reads it. A formula pays for each constant that must carry one.
    target_units : str, optional
        That of y.
    """

    def __init__(
        self,
        time_limit: float | None = None,
        *,
        generations: int = 200,
        population: int = 128,
        n_islands: int = 4,
        operators: Collection[Any] | None = None,
        max_size: int = 60,
        initial_formulas: Sequence[Any] | None = None,
        search_rows: int = 1024,
        n_jobs: int | None = None,
        random_state: int | None = 42,
        nan_policy: str = "raise",
        loss: str = "auto",
        units: Mapping[str, str] | None = None,
        target_units: str | None = None,
    ) -> None:
        self.time_limit = time_limit
        self.generations = generations
        self.population = population
        self.n_islands = n_islands
        self.operators = operators
        self.max_size = max_size
        self.initial_formulas = initial_formulas
        self.search_rows = search_rows
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.nan_policy = nan_policy
        self.loss = loss
        self.units = units
        self.target_units = target_units

    def _settings(self) -> SearchSettings:
        return SearchSettings(
            population=parameters.whole("population", self.population, 2, MAX_POPULATION),
            generations=parameters.whole("generations", self.generations, 1),
            islands=parameters.whole("n_islands", self.n_islands, 1, 10_000),
            max_size=parameters.whole("max_size", self.max_size, 1, 200),
            operators=_operators(self.operators),
        )

    def _learner(self) -> SearchLearner:
        initial = () if self.initial_formulas is None else self.initial_formulas
        units = parameters.mapping("units", self.units, column_name)
        return SearchLearner(
            self._settings(),
            initial if isinstance(initial, list | tuple) else [initial],
            parameters.whole("search_rows", self.search_rows, 1, MAX_ROWS),
            parameters.seed(self.random_state),
            parameters.real("time_limit", self.time_limit, positive=True) if self.time_limit else None,
            parameters.one_of("loss", self.loss, LOSSES),
            Units(units, self.target_units) if units or self.target_units is not None else None,
        )

    def _open(self, X: Any, y: Any, sample_weight: Any, groups: Any = None, **options: Any) -> Table:
        table = super()._open(X, y, sample_weight, groups, **options)
        if units := self._learner().units:
            units.require_columns(table.schema.names)
        return table

    def _jobs(self) -> AbstractContextManager[None]:
        is_free = self.n_jobs in (None, -1)
        return super()._jobs() if is_free else limit_jobs(parameters.whole("n_jobs", self.n_jobs, 1))

    @property
    def pareto_front_(self) -> "FrontTable":
        """A row for each size: `size`, `loss`, `formula`, `chosen`, and whether it is `given` by the user.

        The loss is the mean squared error over y's variance, both with rows weighted as `noise_` says.
        """
        front = self._fit.model
        sizes = [formula.size for formula in front.formulas]
        chosen = np.arange(len(sizes)) == front.chosen
        return FrontTable(
            {
                "size": sizes,
                "loss": front.losses,
                "formula": list(map(self._exported, front.formulas)),
                "chosen": chosen,
                "given": front.given,
            }
        )

    @property
    def _form_model(self) -> FormModel:
        front = self._fit.model
        if not front.constants:
            raise AttributeError(
                "The first release did not save the errors of constants. Fit the model again."
            )
        return front.constants[front.chosen]

    def constant_intervals(self, alpha: float = 0.1) -> pd.DataFrame:
        """As `constants_`, with intervals that miss the truth with probability `alpha`.

        With `units`, both also have each constant's `unit`.
        """
        table, front = super().constant_intervals(alpha), self._fit.model
        return table.assign(unit=list(front.units[front.chosen])) if front.units else table

    def _own_lines(self) -> list[str]:
        lines = super()._own_lines()
        if self._fit.model.constants and len(self.constants_):
            lines += [f"as {self.form_}, before rounding:", *self._constant_lines()]
        return [*lines, "front:", *(f"  {line}" for line in self.pareto_front_.lines())]

    @property
    def noise_(self) -> Noise | None:
        """The noise that was chosen with the formula, and that the fit assumes."""
        return self._fit.model.noise

    @property
    def n_candidates_(self) -> int:
        """How many offspring the search bred."""
        return self._fit.model.candidates

    def select(self, index: int) -> Self:
        """Makes another formula the one that predicts, without refitting.

        Parameters
        ----------
        index : int
            A row of `pareto_front_`.

        Returns
        -------
        self
        """
        fit, count = self._fit, len(self._fit.model.formulas)
        index = parameters.whole("index", index, -count, count - 1) % count
        calibration = fit.calibration and replace(
            fit.model.calibrations[index], widening=fit.calibration.widening
        )
        parts = fit.parts if index == fit.model.chosen else {}
        fit = replace(fit, model=replace(fit.model, chosen=index), calibration=calibration, parts=parts)
        self._state = replace(self._state, each=(fit,))
        return self


def _operators(given: Any) -> tuple[str, ...]:
    if given is None or isinstance(given, Mapping):
        given = [*native.USUAL_OPERATORS, given or {}]
    if isinstance(given, str):
        raise ValueError(f"operators must be a list of names, such as ['+', '*'], got {given!r}.")
    own = {name: text for each in given if isinstance(each, Mapping) for name, text in each.items()}
    if len(own) > len(OWN_SLOTS):
        raise ValueError(f"operators defines {len(own)} of your own; the limit is {len(OWN_SLOTS)}.")
    names = (native.ALIASES.get(each, each) for each in given if not isinstance(each, Mapping))
    known = (parameters.one_of("Each of operators", name, native.OPERATORS) for name in names)
    return *known, *map(own_function, own, own.values())
