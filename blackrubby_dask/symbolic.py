"""The formula search as an estimator."""

import time
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd

from . import cross_fitting, native, parameters, rubby
from .base import FormulaRegressor, Learned
from .data import Rows, Table, survey
from .formula import Formula, parse, shape_of, terms_of
from .intervals import CALIBRATION_ROWS, Calibration, calibrate, left_out_residuals
from .native import Array, Program, Programs

_ALIASES = {"add": "+", "sub": "-", "mul": "*", "div": "/", "**": "pow", "^": "pow"}
_ALIASES |= {"arcsin": "asin", "arccos": "acos", "arctan": "atan"}


@dataclass(frozen=True)
class Front:
    """The best formula of each size, smallest first, and the one that predicts."""

    formulas: tuple[Formula, ...]
    losses: Array
    calibrations: tuple[Calibration, ...]
    chosen: int
    candidates: int

    @property
    def formula(self) -> Formula:
        return self.formulas[self.chosen]

    def predict(self, x: Array) -> Array:
        return self.formula.evaluate(x)

    def named_coefficients(self) -> dict[str, float]:
        """The top-level terms, named by their shape: a fitted number inside one is written `c`."""
        totals: dict[str, float] = {}
        for program, coefficient in terms_of(self.formula.program):
            name = shape_of(program, self.formula.names)
            totals[name] = totals.get(name, 0.0) + coefficient
        return totals

    def term_names(self) -> list[str]:
        return list(self.named_coefficients())


class RubbyRegressor(FormulaRegressor):
    """Searches for one formula that explains the data; `predict` is exactly `formula_`.

    Parameters
    ----------
    time_limit : seconds for `fit`, or None to run `generations` and be reproducible.
    generations, population, n_islands : each island breeds `generations` times its `population`.
    operators : the operators that formulas may use, or None for all of them.
    max_size : the most operators, variables and constants in a formula.
    initial_formulas : formulas to start from, as text or SymPy expressions over the column names.
    search_rows : the size of the sample that the search runs on. Finalists are refitted on all rows.
    n_jobs : the most local threads to use. None or -1 means all, or the active cluster.
    random_state : the seed, or None for a fresh one.
    nan_policy : "raise", or "omit" to leave out rows with non-finite values.
    """

    def __init__(
        self,
        time_limit: float | None = None,
        *,
        generations: int = 200,
        population: int = 128,
        n_islands: int = 4,
        operators: Collection[str] | None = None,
        max_size: int = 60,
        initial_formulas: Sequence[Any] | None = None,
        search_rows: int = 1024,
        n_jobs: int | None = None,
        random_state: int | None = 42,
        nan_policy: str = "raise",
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

    def _settings(self) -> rubby.Settings:
        if isinstance(self.operators, str):
            raise ValueError(
                f"operators must be a list of names, such as ['+', '*'], got {self.operators!r}."
            )
        operators = (
            native.OPERATORS if self.operators is None else [_ALIASES.get(o, o) for o in self.operators]
        )
        return rubby.Settings(
            population=parameters.whole("population", self.population, 2, rubby.MAX_POPULATION),
            generations=parameters.whole("generations", self.generations, 1),
            islands=parameters.whole("n_islands", self.n_islands, 1, 10_000),
            max_size=parameters.whole("max_size", self.max_size, 1, 200),
            operators=tuple(parameters.one_of("Each of operators", o, native.OPERATORS) for o in operators),
        )

    def _learner(self) -> Callable[[Table], Learned]:
        limit = parameters.real("time_limit", self.time_limit, positive=True) if self.time_limit else None
        initial = () if self.initial_formulas is None else self.initial_formulas
        return partial(
            _learn,
            settings=self._settings(),
            initial=initial if isinstance(initial, list | tuple) else [initial],
            search_rows=parameters.whole("search_rows", self.search_rows, 1, rubby.MAX_ROWS),
            seed=parameters.seed(self.random_state),
            deadline=None if limit is None else time.monotonic() + limit,
        )

    def _rehearsal(self) -> Callable[[Table], Learned]:
        limit = self.time_limit and rubby.REHEARSAL_SHARE * self.time_limit / cross_fitting.FOLDS
        return self._varied(time_limit=limit, generations=min(self.generations, 34), n_islands=1)._learner()

    @property
    def pareto_front_(self) -> pd.DataFrame:
        """A row for each size: `size`, `loss` (mean squared error over y's variance), `formula`, `chosen`."""
        front = self._fit.model
        sizes = [formula.size for formula in front.formulas]
        chosen = np.arange(len(sizes)) == front.chosen
        return pd.DataFrame(
            {"size": sizes, "loss": front.losses, "formula": front.formulas, "chosen": chosen}
        )

    @property
    def n_candidates_(self) -> int:
        """How many offspring the search bred."""
        return self._fit.model.candidates

    def select(self, index: int) -> Self:
        """Makes row `index` of `pareto_front_` the formula that predicts."""
        front = self._fit.model
        index = parameters.whole("index", index, -len(front.formulas), len(front.formulas) - 1) % len(
            front.formulas
        )
        calibration = replace(
            front.calibrations[index], widening=getattr(self._fit.calibration, "widening", 1.0)
        )
        self._state = replace(self._fit, model=replace(front, chosen=index), calibration=calibration)
        return self


def _learn(
    table: Table,
    settings: rubby.Settings,
    initial: Sequence[Any],
    search_rows: int,
    seed: int,
    deadline: float | None,
) -> Learned:
    names = table.schema.names
    seeds = [rubby.starting_point(parse(source, names), settings) for source in initial]
    look = partial(survey, sample_rows=search_rows + CALIBRATION_ROWS, seed=seed)
    if deadline is None:
        overview = look(table)
    else:
        table, overview, deadline = rubby.plan_time(table, look, deadline)
    sample = overview.sample.whole()
    search = partial(rubby.search, overview.sample.head(search_rows), settings)
    found = search(seed, seeds, deadline)
    if deadline is not None and found.candidates[-1].loss > rubby.loss_floor(sample.y):
        deadline += rubby.spare_seconds(table, found.candidates, sample)
        if deadline > time.monotonic() + 0.03:
            found = search(seed + 1, seeds, deadline, found)
    front = rubby.finish(table, found.candidates, sample)
    # Rows that the search did not see, unless they are too few.
    unseen = slice(search_rows if len(overview.sample) >= 2 * search_rows else 0, None)
    rows = overview.sample.rows.take(unseen)
    calibrations = tuple(
        _calibrate(program, rows, len(rows.y) / overview.count) for program in front.programs
    )
    formulas = tuple(Formula(program, names) for program in front.programs)
    return (
        Front(formulas, front.losses, calibrations, front.chosen, found.offspring),
        calibrations[front.chosen],
        overview,
    )


def _calibrate(program: Program, rows: Rows, share: float) -> Calibration:
    columns = Programs.pack([program]).differentiate(rows.x, sum(token.is_tunable for token in program))
    return calibrate(
        rows.x, rows.y, left_out_residuals(rows.y - columns[:, 0], columns[:, 1:], rows.weights, share)
    )
