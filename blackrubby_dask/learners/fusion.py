"""The fused model: formulas from the search, as columns in the ridge."""

import time
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ..data import Rows, Survey, Table, subsample, survey
from ..formula import Formula, terms_of
from ..native import Array
from ..statistics import scores
from ..statistics.calibration import calibrate
from ..statistics.draws import Draws
from ..statistics.noise import Noise
from . import ridge, search
from .learner import Learned, Learner, Reweightings
from .ridge import influence
from .ridge.features import FormulaBlock

AUTOMATIC_ROWS = -1
"""As `solve_rows`: this many rows, or so many for each column."""
_AUTOMATIC_CAP, _AUTOMATIC_CAP_PER_COLUMN = 50_000, 20

# A rehearsal only has to flatter itself as the real fit does.
_REHEARSAL_PAIRS, _REHEARSAL_GENERATIONS = 256, 12
# Shares and importances are summaries, good to a few percent.
_SUMMARY_ROWS = 1024
# A law that is exact on the search's rows must leave no more than rounding on the whole sample.
_EXACT_LOSS = 1e-18
# A champion that leaves less of the variance than this is trusted beyond the rows.
_STRONG_LOSS = 0.02
# How many ranges beyond its values on the rows a formula's column may go.
_EXACT_MARGIN, _STRONG_MARGIN, _WEAK_MARGIN = 1e4, 20, 0.25
# Akaike's price of a parameter. A formula pays it once, and for each part on rows that the search saw.
_PARAMETER_PRICE = 2


@dataclass(frozen=True)
class FusedModel:
    ridge: ridge.RidgeModel
    alpha: float
    bandwidth: float
    champion: Formula | None
    symbolic_seconds: float
    symbolic_share: float
    importances: Array

    def predict(self, x: Array) -> Array:
        return self.ridge.predict(x)


class _Found(NamedTuple):
    champion: Formula | None
    offer: ridge.Offer
    seconds: float
    noise: Noise = Noise(1.0)


class _Stages(NamedTuple):
    table: Table
    """With its strays tamed. The survey is of the rows as they were given."""
    survey: Survey
    found: _Found
    bandwidth: float
    solution: ridge.Solution


@dataclass(frozen=True)
class FusionLearner(Learner[FusedModel]):
    ridge_settings: ridge.RidgeSettings
    search_settings: search.SearchSettings | None
    search_rows: int
    search_seconds: float
    solve_rows: int

    def learn(self, table: Table) -> Learned[FusedModel]:
        table, omitted = self._capped(table)
        _, overview, found, bandwidth, solution = self._run_stages(table)
        scored = overview.sample.rows.take(solution.places)
        model, x = solution.model, overview.sample.rows.x[:_SUMMARY_ROWS]
        alpha = self.ridge_settings.alpha or solution.alpha * overview.max_weight
        return Learned(
            FusedModel(
                model,
                alpha,
                bandwidth,
                found.champion,
                found.seconds,
                model.symbolic_share(x),
                model.importances(x),
            ),
            calibrate(scored.x, scored.y, solution.residuals + (scored.y - solution.scored.y)),
            replace(overview, omitted=overview.omitted + omitted),
        )

    def rehearsal(self) -> "FusionLearner":
        narrower = replace(self.ridge_settings, pairs=min(self.ridge_settings.pairs, _REHEARSAL_PAIRS))
        shorter = self.search_settings and self.search_settings.shortened(_REHEARSAL_GENERATIONS)
        return replace(self, ridge_settings=narrower, search_settings=shorter, search_seconds=0.0)

    def resample(self, table: Table, draws: Draws) -> Reweightings:
        """Only the ridge weights vary: the kernel, α and the formulas are those of the whole fit."""
        table, _ = self._capped(table)
        stages = self._run_stages(table)
        ensemble, units = influence.resample(stages.table, stages.survey, stages.solution, draws)
        return Reweightings(ensemble, ensemble.coefficients(table.schema.names), units)

    def _capped(self, table: Table) -> tuple[Table, int]:
        """The rows to fit, and how many were omitted in choosing them."""
        columns, cap = len(table.schema.names), self.solve_rows
        ridge.check_size(self.ridge_settings.pairs, columns, len(table))
        if cap == AUTOMATIC_ROWS:
            cap = max(_AUTOMATIC_CAP, _AUTOMATIC_CAP_PER_COLUMN * columns)
        return subsample(table, cap, self.ridge_settings.seed + 1) if 0 < cap < len(table) else (table, 0)

    def _run_stages(self, table: Table) -> _Stages:
        settings = self.ridge_settings
        search_rows = self.search_rows if self.search_settings else 0
        overview = survey(
            table, max(ridge.sample_rows(len(table.schema.names), settings), search_rows), settings.seed
        )
        found = self._find_formulas(table, overview)
        tamed = overview
        # On more rows than the search has seen, strays average out.
        if found.champion and found.noise.outlier_share and overview.count <= search_rows:
            rows = table.collect()
            y = search.tamed_targets(rows, found.champion.evaluate(rows.x), found.noise)
            table = Table.of_rows(table.schema, replace(rows, y=y))
            tamed = survey(table, len(overview.sample), settings.seed)
        problem = ridge.pose(tamed, found.offer, settings)
        with ridge.memory_bounded(settings.pairs, len(table.schema.names)):
            choice, bandwidth = ridge.choose_kernel(problem)
            return _Stages(table, overview, found, bandwidth, ridge.solve(problem, table, choice))

    def _find_formulas(self, table: Table, overview: Survey) -> _Found:
        sample, started = overview.sample.whole(), time.monotonic()
        if self.search_settings is None:
            return _Found(None, ridge.Offer.nothing(sample), 0.0)
        referee = search.Referee.of(overview.sample.head(self.search_rows), "auto")
        deadline = started + self.search_seconds if self.search_seconds else None
        outcome = search.evolve(referee, self.search_settings, self.ridge_settings.seed, deadline=deadline)
        ranking = search.finish(
            table, overview, outcome.candidates, referee, self.search_settings, on_sample=True
        )
        champion = Formula(ranking.programs[ranking.chosen], table.schema.names)
        offer = _offer(champion, ranking, sample, len(referee.rows), self.ridge_settings.most_formulas)
        return _Found(champion, offer, time.monotonic() - started, ranking.noise)


def _offer(
    champion: Formula, ranking: search.Ranking, sample: Rows, searched_rows: int, most: int
) -> ridge.Offer:
    loss, best = scores.of_rows(sample, champion.evaluate).unexplained, champion.program
    # The champion's terms let the ridge reweigh it; simpler formulas may add what the kernel cannot.
    programs = list(dict.fromkeys([best, *dict(terms_of(best)), *ranking.programs[: ranking.chosen][::-2]]))
    is_exact = ranking.is_exact and loss < _EXACT_LOSS
    margin = _EXACT_MARGIN if is_exact else _STRONG_MARGIN if loss < _STRONG_LOSS else _WEAK_MARGIN
    block = FormulaBlock.fit(
        [Formula(program, champion.names) for program in programs[: 2 * most]], sample, margin
    )
    seen = searched_rows / len(sample)
    prices = np.array([_PARAMETER_PRICE * (1 + seen * formula.size) for formula in block.formulas])
    is_offered = champion in block.formulas
    return ridge.Offer(block, prices, loss if is_offered else np.inf, is_exact and is_offered)
