"""Runs the search, and offers its formulas to the ridge."""

import time
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from ...data import Rows, Schema, Survey, Table
from ...data.encoder import EFFECT, IDENTITY
from ...data.kinds import LABEL
from ...formula import Formula, terms_of
from ...native import Program
from ...statistics import scores
from ...statistics.noise import Noise
from .. import ridge, search
from ..ridge.features import FormulaBlock

# A law that is exact on the search's rows must leave no more than rounding on the whole sample.
_EXACT_LOSS = 1e-18
# A champion that leaves less of the variance than this is trusted beyond the rows.
_STRONG_LOSS = 0.02
# How many ranges beyond its values on the rows a formula's column may go.
_EXACT_MARGIN, _STRONG_MARGIN, _WEAK_MARGIN = 1e4, 20, 0.25
# Akaike's price of a parameter. A formula pays it once, and for each part on rows that the search saw.
_PARAMETER_PRICE = 2


class Found(NamedTuple):
    champion: Formula | None
    offer: ridge.Offer
    seconds: float = 0.0
    noise: Noise = Noise(1.0)
    score: float = np.nan


@dataclass(frozen=True)
class Finder:
    settings: search.SearchSettings
    rows: int
    seconds: float
    most_formulas: int
    seed: int

    def find(self, table: Table, overview: Survey) -> tuple[Survey, Found]:
        """Rare rows that a formula explains join the sample."""
        started, run = time.monotonic(), partial(self._search, table)
        ranking = run(overview)
        # Only an exact law, which leaves nothing to patch, is worth a pass of its own.
        looked_at = table if ranking.is_exact or not overview.plenty else _as_table(table.schema, overview)
        overview, ranking = search.second_look(looked_at, overview, ranking, self.rows, run)
        champion, sample = Formula(ranking.program, table.schema.names), overview.sample.whole()
        score = scores.of_rows(sample, champion.evaluate)
        offer = _offer(
            champion, score.unexplained, ranking, sample, min(self.rows, len(sample)), self.most_formulas
        )
        return overview, Found(champion, offer, time.monotonic() - started, ranking.noise, score.r2)

    def _search(self, table: Table, overview: Survey, *starts: Program) -> search.Ranking:
        deadline = time.monotonic() + self.seconds if self.seconds else None
        referee = search.Referee.of(overview.sample.head(self.rows), "auto")
        referee = replace(referee, varying=np.setdiff1d(referee.varying, hidden_columns(table.schema)))
        known = list(map(referee.appraise, starts))
        outcome = search.evolve(referee, self.settings, self.seed, deadline=deadline, known=known)
        return search.finish(table, overview, outcome.candidates, referee, self.settings, on_sample=True)


def _as_table(schema: Schema, overview: Survey) -> Table:
    assert overview.plenty is not None
    return Table.of_rows(
        schema, replace(overview.plenty, weights=overview.plenty.weights * overview.max_weight)
    )


def hidden_columns(schema: Schema) -> list[int]:
    """Those that mean nothing to a user."""
    return [column for column, kind in enumerate(schema.kinds) if kind in (LABEL, IDENTITY, EFFECT)]


def _offer(
    champion: Formula, loss: float, ranking: search.Ranking, sample: Rows, searched_rows: int, most: int
) -> ridge.Offer:
    best = champion.program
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
