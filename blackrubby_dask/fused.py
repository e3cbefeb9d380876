"""The fused estimator: formulas from Rubby, as columns in Black's ridge."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from . import black, parameters, rubby
from .base import Learned, Regressor
from .black import influence
from .black.design import Columns
from .black.fitting import Solution
from .black.setting import Formulas
from .data import Rows, Survey, Table, open_table, subsample, survey
from .ensembles import Draws, Resamples
from .formula import Formula, terms_of
from .intervals import calibrate
from .native import Array

MAX_WIDTH = 20_000
_ISLANDS = 2


@dataclass(frozen=True)
class Fused:
    ridge: black.FusedModel
    alpha: float
    bandwidth: float
    champion: Formula | None
    symbolic_seconds: float
    symbolic_share: float
    importances: Array

    def predict(self, x: Array) -> Array:
        return self.ridge.predict(x)


@dataclass(frozen=True)
class _Search:
    settings: rubby.Settings
    rows: int
    seconds: float


class BlackRubbyRegressor(Regressor):
    """One ridge regression over Fourier features, the inputs, and formulas found by a search.

    Parameters
    ----------
    expansion_dim : the number of cosine and sine pairs.
    alpha : the weight of ‖w‖² against the sum of squared errors; 0 chooses it by leave-one-out.
    bandwidth : that of a plain Gaussian kernel on standardised inputs; 0 learns the kernel instead.
    random_state : the seed, or None for a fresh one.
    use_symbolic : whether to search for formulas.
    sym_population, sym_generations : the size and the length of the search, on each of two islands.
    sym_rows : the size of the sample that the search runs on.
    sym_top_k : the most symbolic columns in the model.
    sym_time_limit : seconds for the search in place of `sym_generations`; 0 keeps it reproducible.
    select_rows, select_dim : the rows and pairs on which plain kernels are screened.
    batch_size : the least number of rows that a task turns into features at a time.
    solve_rows : the most rows to fit on; 0 means all, and -1 means 50,000 or 20 for each column.
    max_frequency : for one input, the highest frequency at a bandwidth of 1, in radians.
    sym_turns : the most moves in a walk through a cube, which bounds the length of a formula's terms.
    nan_policy : "raise", or "omit" to leave out rows with non-finite values.
    """

    def __init__(
        self,
        expansion_dim: int = 1024,
        alpha: float = 0.0,
        bandwidth: float = 0.0,
        random_state: int | None = 42,
        use_symbolic: bool = True,
        sym_population: int = 128,
        sym_generations: int = 100,
        sym_rows: int = 1024,
        sym_top_k: int = 6,
        sym_time_limit: float = 0.0,
        select_rows: int = 2048,
        select_dim: int = 128,
        batch_size: int = 2048,
        solve_rows: int = 0,
        max_frequency: float = 54.598,
        sym_turns: int = 26,
        nan_policy: str = "raise",
    ) -> None:
        self.expansion_dim = expansion_dim
        self.alpha = alpha
        self.bandwidth = bandwidth
        self.random_state = random_state
        self.use_symbolic = use_symbolic
        self.sym_population = sym_population
        self.sym_generations = sym_generations
        self.sym_rows = sym_rows
        self.sym_top_k = sym_top_k
        self.sym_time_limit = sym_time_limit
        self.select_rows = select_rows
        self.select_dim = select_dim
        self.batch_size = batch_size
        self.solve_rows = solve_rows
        self.max_frequency = max_frequency
        self.sym_turns = sym_turns
        self.nan_policy = nan_policy

    def _learner(self) -> Callable[[Table], Learned]:
        options = black.Options(
            pairs=parameters.whole("expansion_dim", self.expansion_dim, 1),
            alpha=parameters.real("alpha", self.alpha) or None,
            bandwidth=parameters.real("bandwidth", self.bandwidth) or None,
            most_columns=parameters.whole("sym_top_k", self.sym_top_k, 0, 1000),
            select_rows=parameters.whole("select_rows", self.select_rows, 1, 2**17),
            select_pairs=parameters.whole("select_dim", self.select_dim, 1),
            batch_size=parameters.whole("batch_size", self.batch_size, 1),
            max_frequency=parameters.real("max_frequency", self.max_frequency, positive=True),
            seed=parameters.seed(self.random_state),
        )
        _check_width(options.pairs, 1)
        settings = rubby.Settings(
            population=parameters.whole("sym_population", self.sym_population, 2, rubby.MAX_POPULATION),
            generations=parameters.whole("sym_generations", self.sym_generations, 1),
            islands=_ISLANDS,
            turns=parameters.whole("sym_turns", self.sym_turns, 1, 63),
        )
        search = _Search(
            settings,
            parameters.whole("sym_rows", self.sym_rows, 1, rubby.MAX_ROWS),
            parameters.real("sym_time_limit", self.sym_time_limit),
        )
        is_searching = parameters.flag("use_symbolic", self.use_symbolic)
        solve_rows = parameters.whole("solve_rows", self.solve_rows, -1)
        return _Learner(options, search if is_searching else None, solve_rows)

    def _rehearsal(self) -> Callable[[Table], Learned]:
        cheaper = {
            "expansion_dim": min(self.expansion_dim, 256),
            "sym_generations": min(self.sym_generations, 12),
        }
        return self._varied(sym_time_limit=0, **cheaper)._learner()

    @property
    def chosen_alpha_(self) -> float:
        return self._fit.model.alpha

    @property
    def chosen_bandwidth_(self) -> float:
        """The plain kernel's bandwidth. If a learned kernel won, that of the best plain one."""
        return self._fit.model.bandwidth

    @property
    def symbolic_formulas_(self) -> tuple[Formula, ...]:
        """The formulas that are columns of the model."""
        return self._fit.model.ridge.design.columns.formulas

    @property
    def symbolic_columns_(self) -> int:
        return len(self.symbolic_formulas_)

    @property
    def uses_symbolic_(self) -> bool:
        return self.symbolic_columns_ > 0

    @property
    def champion_(self) -> Formula | None:
        """The search's best formula. It is at most a part of the model: see `symbolic_share_`."""
        return self._fit.model.champion

    @property
    def champion_formula_(self) -> str:
        return "" if self.champion_ is None else str(self.champion_)

    @property
    def symbolic_seconds_(self) -> float:
        return self._fit.model.symbolic_seconds

    @property
    def symbolic_share_(self) -> float:
        """The variance of the formulas' part of the prediction, over that plus the kernel's."""
        return self._fit.model.symbolic_share

    @property
    def feature_importances_(self) -> Array:
        """How much shuffling each column moves the prediction, as shares that sum to 1."""
        return self._fit.model.importances

    def summary(self) -> str:
        fit = self._fit
        ranked = sorted(zip(self.feature_importances_.tolist(), fit.schema.names, strict=True), reverse=True)
        kernel = "plain" if fit.model.ridge.design.kernel.knots is None else "learned"
        lines = [
            f"BlackRubbyRegressor: {fit.rows:,} rows, {len(ranked)} columns, {kernel} kernel, alpha "
            f"{self.chosen_alpha_:.3g}",
            f"  symbolic share: {self.symbolic_share_:.0%}, in {self.symbolic_columns_} columns",
            "  importances: "
            + ", ".join(f"{name} {share:.0%}" for share, name in ranked[:10])
            + ", ..." * (len(ranked) > 10),
        ]
        if self.champion_ is not None:
            lines.append(f"  champion (only a part of the model): {self.champion_.to_text(digits=5)}")
        return "\n".join(lines)

    def __str__(self) -> str:
        return self.summary() if self.is_fitted_ else repr(self)


def _check_width(pairs: int, columns: int) -> None:
    width = 2 * pairs + columns
    if width > MAX_WIDTH:
        raise ValueError(
            f"expansion_dim={pairs:,} makes {width:,} features, whose Gram matrix needs "
            f"{8 * width**2 / 1e9:,.1f} GB of memory in each task. The limit is {MAX_WIDTH:,} features."
        )


@dataclass(frozen=True)
class _Learner:
    options: black.Options
    search: _Search | None
    solve_rows: int

    def __call__(self, table: Table) -> Learned:
        table, omitted = self._capped(table)
        overview, champion, symbolic_seconds, solution = self._solve(table)
        overview = replace(overview, omitted=overview.omitted + omitted)
        model, x = solution.model, overview.sample.rows.x[:1024]
        fused = Fused(
            model,
            solution.alpha,
            solution.bandwidth,
            champion,
            symbolic_seconds,
            model.symbolic_share(x),
            model.importances(x),
        )
        return fused, calibrate(solution.scored.x, solution.scored.y, solution.residuals), overview

    def resample(self, table: Table, draws: Draws) -> Resamples:
        """Only the ridge weights vary: the kernel, α and the formulas are those of the whole fit."""
        table, _ = self._capped(table)
        overview, _, _, solution = self._solve(table)
        ensemble = influence.resample(table, overview, solution, draws)
        return Resamples((), (), ensemble, ensemble.coefficients(table.schema.names))

    def _capped(self, table: Table) -> tuple[Table, int]:
        _check_width(self.options.pairs, len(table.schema.names))
        cap = max(50_000, 20 * len(table.schema.names)) if self.solve_rows < 0 else self.solve_rows
        return subsample(table, cap, self.options.seed + 1) if 0 < cap < len(table) else (table, 0)

    def _solve(self, table: Table) -> tuple[Survey, Formula | None, float, Solution]:
        options, search, names = self.options, self.search, table.schema.names
        overview = survey(
            table, max(black.sample_rows(len(names), options), search.rows if search else 0), options.seed
        )
        started = time.monotonic()
        champion, formulas = _find_formulas(overview, names, search, options)
        seconds = time.monotonic() - started if search else 0.0
        return overview, champion, seconds, black.fit(table, overview, formulas, options)


def _find_formulas(
    overview: Survey, names: tuple[str, ...], search: _Search | None, options: black.Options
) -> tuple[Formula | None, Formulas]:
    everything = overview.sample.whole()
    if search is None:
        return None, Formulas(Columns.fit([], everything, 0), np.zeros(0), np.inf, is_exact=False)
    rows: Rows = overview.sample.head(search.rows)
    deadline = time.monotonic() + search.seconds if search.seconds else None
    candidates, _ = rubby.search(rows, search.settings, options.seed, deadline=deadline)
    front = rubby.finish(open_table(*everything, nan_policy="raise"), candidates, everything)
    champion = front.programs[front.chosen]
    loss = front.losses[front.chosen]
    # The champion's terms let the ridge reweigh it; simpler formulas may add what the kernel cannot.
    offered = list(
        dict.fromkeys([champion, *dict(terms_of(champion)), *front.programs[: front.chosen][::-2]])
    )
    is_exact = loss < 1e4 * rubby.loss_floor(everything.y) and len(rows.y) > 4 * len(champion)
    margin = 1e4 if is_exact else 20 if loss < 0.02 else 0.25
    columns = Columns.fit(
        [Formula(program, names) for program in offered[: 2 * options.most_columns]], everything, margin
    )
    # Rows that the search saw flatter its formulas, the long ones most.
    seen = len(rows.y) / len(everything.y)
    prices = np.array([2 + 2 * seen * formula.size for formula in columns.formulas])
    formula = Formula(champion, names)
    is_offered = formula in columns.formulas
    return formula, Formulas(columns, prices, loss if is_offered else np.inf, is_exact and is_offered)
