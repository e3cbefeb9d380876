"""The fused model: formulas from the search, as columns in the ridge."""

import time
from dataclasses import dataclass, replace
from functools import partial
from typing import ClassVar, NamedTuple

import numpy as np

from ..data import Rows, Survey, Table, subsample, survey
from ..data.encoder import EFFECT, IDENTITY
from ..data.kinds import LABEL
from ..formula import Formula, terms_of
from ..native import Array, Program
from ..statistics import scores
from ..statistics.calibration import calibrate
from ..statistics.draws import Draws
from ..statistics.importances import importances
from ..statistics.limits import NO_LIMITS
from ..statistics.noise import Noise
from . import ridge, search
from .learner import Learned, Learner, Reweightings
from .patches import Patched, Patches, patch
from .ridge import influence
from .ridge.features import FormulaBlock

AUTOMATIC_ROWS = -1
"""As `solve_rows`: this many rows, or so many for each column."""
_AUTOMATIC_CAP, _AUTOMATIC_CAP_PER_COLUMN = 50_000, 20

# A rehearsal only has to flatter itself as the real fit does.
_REHEARSAL_PAIRS, _REHEARSAL_GENERATIONS = 256, 12
# Below this, choosing a kernel takes longer than its Gram matrix.
_SHARED_FROM_ROWS = 200_000
# Shares and importances are summaries, good to a few percent.
_SUMMARY_ROWS, _SLOPE_ROWS = 1024, 4096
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
    limits: tuple[float, float]
    patches: Patches | None

    def predict(self, x: Array) -> Array:
        prediction = _patched(self.ridge, self.patches, x)
        return prediction if self.limits == NO_LIMITS else np.clip(prediction, *self.limits)


def _patched(model: ridge.RidgeModel, patches: Patches | None, x: Array) -> Array:
    prediction = model.predict(x)
    return prediction if patches is None else prediction + patches.predict(x, prediction)


@dataclass(frozen=True)
class PatchedEnsemble:
    """Every member has the patches of the whole fit, and an offset of the size of their error."""

    members: influence.RidgeEnsemble
    model: ridge.RidgeModel
    patches: Patches
    offsets: Array

    def __len__(self) -> int:
        return len(self.members)

    def predict(self, x: Array) -> Array:
        return (
            self.members.predict(x) + self.patches.predict(x, self.model.predict(x))[:, None] + self.offsets
        )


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
    patched: Patched | None


@dataclass(frozen=True)
class FusionLearner(Learner[FusedModel]):
    ridge_settings: ridge.RidgeSettings
    search_settings: search.SearchSettings | None
    search_rows: int
    search_seconds: float
    solve_rows: int
    patch_bytes: float
    is_readable: ClassVar[bool] = False

    def learn(self, table: Table) -> Learned[FusedModel]:
        table, omitted = self._capped(table)
        _, overview, found, bandwidth, solution, patched = self._run_stages(table)
        model, x = solution.model, overview.sample.rows.x[:_SUMMARY_ROWS]
        scored, left_out, patches = overview.sample.rows.take(solution.places), solution.left_out, None
        if patched is not None:
            scored, left_out, patches = scored.take(patched.held), patched.left_out, patched.patches
        residuals = scored.y - left_out
        # A left-out prediction leans away from its own row, so its small differences would
        # betray the residual.
        blur = 2 * float(np.quantile(np.abs(residuals), 0.25))
        calibration = calibrate(overview, scored, left_out, residuals, blur)
        drift = float(model.parts(x)[0].std() * model.design.target.spreads[0])
        fused = FusedModel(
            model,
            self.ridge_settings.alpha or solution.alpha * overview.max_weight,
            bandwidth,
            found.champion,
            found.seconds,
            model.symbolic_share(x),
            importances(
                partial(_patched, model, patches), x, np.array(table.schema.owners or range(x.shape[1]))
            ),
            NO_LIMITS if self.ridge_settings.bandwidth else calibration.limits,
            patches,
        )
        return Learned(
            fused, replace(calibration, drift=drift), replace(overview, omitted=overview.omitted + omitted)
        )

    def among(self, targets: int, rows: int) -> "FusionLearner":
        """On many rows, the targets share the work of one Gram matrix, which grows with its width squared."""
        pairs = self.ridge_settings.pairs
        if rows > _SHARED_FROM_ROWS and not self.ridge_settings.bandwidth:
            pairs = max(round(pairs / targets**0.5), min(pairs, _REHEARSAL_PAIRS))
        settings = replace(self.ridge_settings, pairs=pairs)
        return replace(self, ridge_settings=settings, patch_bytes=self.patch_bytes / targets)

    def rehearsal(self) -> "FusionLearner":
        narrower = replace(self.ridge_settings, pairs=min(self.ridge_settings.pairs, _REHEARSAL_PAIRS))
        shorter = self.search_settings and self.search_settings.shortened(_REHEARSAL_GENERATIONS)
        return replace(
            self, ridge_settings=narrower, search_settings=shorter, search_seconds=0.0, patch_bytes=0.0
        )

    def resample(self, table: Table, draws: Draws) -> Reweightings:
        """Only the ridge weights vary: the kernel, α and the formulas are those of the whole fit."""
        table, _ = self._capped(table)
        stages = self._run_stages(table)
        settings, rows = self.ridge_settings, stages.survey.sample.head(_SLOPE_ROWS)
        is_chosen = not (settings.alpha and settings.bandwidth and self.search_settings is None)
        ensemble, units = influence.resample(stages.table, stages.survey, stages.solution, draws, is_chosen)
        is_determined = len(rows) > rows.x.shape[1] + 1
        slopes = dict(zip(table.schema.names, ensemble.slopes(rows), strict=True)) if is_determined else {}
        for column in _hidden(table):
            slopes.pop(table.schema.names[column], None)
        if stages.patched is None:
            return Reweightings(ensemble, slopes, units, stages.survey)
        offsets = stages.patched.doubt * np.random.default_rng([draws.seed, 0, 1]).standard_normal(
            draws.count
        )
        members = PatchedEnsemble(ensemble, stages.solution.model, stages.patched.patches, offsets)
        return Reweightings(members, slopes, units, stages.survey)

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
        overview, found = self._find_formulas(table, overview)
        tamed = overview
        # On more rows than the search has seen, strays average out.
        if (
            found.champion
            and found.noise.outlier_share
            and overview.is_whole
            and len(overview.sample) <= search_rows
        ):
            rows = table.collect()
            y = search.tamed_targets(rows, found.champion.evaluate(rows.x), found.noise)
            table = Table.of_rows(table.schema, replace(rows, y=y))
            tamed = survey(table, overview.count, settings.seed)
        problem = ridge.pose(tamed, found.offer, settings, table.schema)
        with ridge.memory_bounded(settings.pairs, len(table.schema.names)):
            choice, bandwidth = ridge.choose_kernel(problem)
            solution = ridge.solve(problem, table, choice)
        patched = None
        if self.patch_bytes and not (settings.bandwidth or problem.is_explained):
            judged = tamed.sample.rows.take(solution.places), solution.left_out
            patched = patch(table, tamed, solution.model, *judged, self.patch_bytes, settings.seed)
        return _Stages(table, overview, found, bandwidth, solution, patched)

    def _find_formulas(self, table: Table, overview: Survey) -> tuple[Survey, _Found]:
        """Rare rows that a formula explains join the sample."""
        started = time.monotonic()
        if self.search_settings is None or len(_hidden(table)) == len(table.schema.names):
            return overview, _Found(None, ridge.Offer.nothing(overview.sample.whole()), 0.0)
        run = partial(self._search, table, self.search_settings)
        overview, ranking = search.second_look(table, overview, run(overview), self.search_rows, run)
        champion, sample = Formula(ranking.program, table.schema.names), overview.sample.whole()
        offer = _offer(
            champion, ranking, sample, min(self.search_rows, len(sample)), self.ridge_settings.most_formulas
        )
        return overview, _Found(champion, offer, time.monotonic() - started, ranking.noise)

    def _search(
        self, table: Table, settings: search.SearchSettings, overview: Survey, *starts: Program
    ) -> search.Ranking:
        deadline = time.monotonic() + self.search_seconds if self.search_seconds else None
        rows = overview.sample.head(self.search_rows)
        referee = search.Referee.of(rows, "auto")
        referee = replace(referee, varying=np.setdiff1d(referee.varying, _hidden(table)))
        known = list(map(referee.appraise, starts))
        outcome = search.evolve(referee, settings, self.ridge_settings.seed, deadline=deadline, known=known)
        return search.finish(table, overview, outcome.candidates, referee, settings, on_sample=True)


def _hidden(table: Table) -> list[int]:
    """The columns that mean nothing to a user."""
    return [column for column, kind in enumerate(table.schema.kinds) if kind in (LABEL, IDENTITY, EFFECT)]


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
