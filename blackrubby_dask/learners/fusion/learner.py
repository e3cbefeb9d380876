"""Fits the fused model in stages: formulas, kernel, ridge and patches."""

from dataclasses import dataclass, field, replace
from typing import ClassVar, NamedTuple

import numpy as np

from ...data import Rows, Survey, Table, subsample, survey
from ...data.encoder import IDENTITY
from ...native import Array
from ...statistics.calibration import HeldOut, calibrate
from ...statistics.draws import Draws
from ...statistics.importances import importances
from ...statistics.limits import NO_LIMITS
from .. import ridge, search
from ..learner import Learned, Learner, Reweightings
from ..patches import Global, Patched, patch
from ..ridge import influence
from . import forest
from .formulas import Finder, Found, hidden_columns
from .model import FusedEnsemble, FusedModel, restored

AUTOMATIC_ROWS = -1
"""As `solve_rows`: this many rows, or so many for each column."""
_AUTOMATIC_CAP, _AUTOMATIC_CAP_PER_COLUMN = 50_000, 20

# A rehearsal only has to flatter itself as the real fit does.
_REHEARSAL_PAIRS, _REHEARSAL_GENERATIONS = 256, 12
# Below this, choosing a kernel takes longer than its Gram matrix.
_SHARED_FROM_ROWS = 200_000
# On fewer rows, trees are too coarse to help; on more, patches leave them little.
_FEWEST_BLENDED_ROWS, _MOST_BLENDED_ROWS = 100, 200_000
# Shares and importances are summaries, good to a few percent.
_SUMMARY_ROWS, _SLOPE_ROWS = 1024, 4096


class _Solved(NamedTuple):
    table: Table
    survey: Survey
    """Both as the ridge saw them: with strays tamed, and on the link's scale."""
    link: ridge.Link | None
    bandwidth: float
    is_led: bool
    solution: ridge.Solution
    ignored: Array
    """The columns of wide data that only the ridge uses."""


class _Stages(NamedTuple):
    survey: Survey
    """Of the rows as they were given."""
    solved: _Solved
    doubt: float
    """The patches'."""
    model: FusedModel
    scored: Rows
    left_out: dict[str, Array]
    """Rows of the sample, and after each stage their predictions by a fit that lacks them."""


@dataclass(frozen=True)
class FusionLearner(Learner[FusedModel]):
    ridge_settings: ridge.RidgeSettings
    finder: Finder | None
    solve_rows: int
    patch_bytes: float
    known: Survey | None = field(default=None, repr=False)
    is_readable: ClassVar[bool] = False

    def learn(self, table: Table) -> Learned[FusedModel]:
        table, omitted = self._capped(table)
        overview, solved, _, fused, scored, by_stage = self._run_stages(table)
        *_, left_out = by_stage.values()
        x = overview.sample.rows.x[:_SUMMARY_ROWS]
        residuals = scored.y - left_out
        # A left-out prediction leans away from its own row, so its small differences would
        # betray the residual.
        blur = 2 * float(np.quantile(np.abs(residuals), 0.25))
        calibration = calibrate(overview, scored, left_out, residuals, blur)
        smooth = fused.ridge.design.target.restore(fused.ridge.parts(x)[0])
        drift = float(restored(solved.link, smooth, 0.0).std())
        fused = replace(fused, limits=NO_LIMITS if self.ridge_settings.bandwidth else calibration.limits)
        known = np.full(x.shape[1], np.nan)
        known[solved.ignored] = fused.ridge.slope_variances()[solved.ignored]
        shares = importances(fused.predict, x, np.array(table.schema.owners or range(x.shape[1])), known)
        overview = replace(overview, omitted=overview.omitted + omitted, plenty=None)
        return Learned(
            replace(fused, importances=shares),
            replace(calibration, drift=drift),
            overview,
            _gains(scored, by_stage),
        )

    @property
    def suits_company(self) -> bool:
        return not ridge.is_bulky(self.ridge_settings.pairs)

    def first_survey(self, table: Table) -> Survey | None:
        return None if self._cap(table) else self._survey(table, allows_gaps=True)

    def knowing(self, overview: Survey) -> "FusionLearner":
        return replace(self, known=overview)

    def among(self, targets: int, rows: int) -> "FusionLearner":
        """On many rows, the targets share the work of one Gram matrix, which grows with its width squared."""
        pairs = self.ridge_settings.pairs
        if rows > _SHARED_FROM_ROWS and not self.ridge_settings.bandwidth:
            pairs = max(round(pairs / targets**0.5), min(pairs, _REHEARSAL_PAIRS))
        settings = replace(self.ridge_settings, pairs=pairs)
        return replace(self, ridge_settings=settings, patch_bytes=self.patch_bytes / targets)

    def rehearsal(self) -> "FusionLearner":
        narrower = replace(self.ridge_settings, pairs=min(self.ridge_settings.pairs, _REHEARSAL_PAIRS))
        finder = self.finder and replace(
            self.finder,
            settings=replace(self.finder.settings.shortened(_REHEARSAL_GENERATIONS), islands=1),
            seconds=0.0,
        )
        return FusionLearner(narrower, finder, self.solve_rows, patch_bytes=0.0)

    def resample(self, table: Table, draws: Draws) -> Reweightings:
        """Only the ridge weights vary: the kernel, α and the formulas are those of the whole fit."""
        table, _ = self._capped(table)
        overview, solved, doubt, model, _, _ = self._run_stages(table)
        settings, rows = self.ridge_settings, overview.sample.head(_SLOPE_ROWS)
        is_chosen = not (settings.alpha and settings.bandwidth and self.finder is None)
        members, units = influence.resample(solved.table, solved.survey, solved.solution, draws, is_chosen)
        slopes = {}
        if len(rows) > rows.x.shape[1] + 1:
            slopes = dict(zip(table.schema.names, members.slopes(rows, solved.link), strict=True))
        for column in hidden_columns(table.schema):
            slopes.pop(table.schema.names[column], None)
        if not (model.link or model.patches or model.forest):
            return Reweightings(members, slopes, units, overview)
        offsets = doubt * np.random.default_rng([draws.seed, 0, 1]).standard_normal(draws.count)
        return Reweightings(FusedEnsemble(members, model, offsets), slopes, units, overview)

    def _cap(self, table: Table) -> int:
        """The most rows to fit, or 0 if that is all."""
        columns, cap = len(table.schema.names), self.solve_rows
        ridge.check_size(self.ridge_settings.pairs, columns, len(table))
        if cap == AUTOMATIC_ROWS:
            cap = max(_AUTOMATIC_CAP, _AUTOMATIC_CAP_PER_COLUMN * columns)
        return cap if cap < len(table) else 0

    def _capped(self, table: Table) -> tuple[Table, int]:
        """The rows to fit, and how many were omitted in choosing them."""
        cap = self._cap(table)
        return subsample(table, cap, self.ridge_settings.seed + 1) if cap else (table, 0)

    def _sample_rows(self, table: Table) -> int:
        wanted = ridge.sample_rows(len(table.schema.names), self.ridge_settings)
        return max(wanted, self.finder.rows if self.finder else 0)

    def _survey(self, table: Table, allows_gaps: bool = False) -> Survey:
        settings = self.ridge_settings
        return survey(table, self._sample_rows(table), settings.seed, allows_gaps, not settings.bandwidth)

    def _run_stages(self, table: Table) -> _Stages:
        settings, columns = self.ridge_settings, len(table.schema.names)
        overview = (self.known or self._survey(table)).limited(self._sample_rows(table))
        found = Found(None, ridge.Offer.nothing(overview.sample.whole()))
        if self.finder and len(hidden_columns(table.schema)) < columns:
            overview, found = self.finder.find(table, overview)
        table, tamed = self._tamed(table, overview, found)
        problem = ridge.pose(tamed, found.offer, settings, table.schema)
        with ridge.memory_bounded(settings.pairs, columns):
            solved = _solve(problem, table)
        return self._completed(
            table, overview, tamed, found, solved, is_open=not (settings.bandwidth or problem.is_explained)
        )

    def _completed(
        self, table: Table, overview: Survey, tamed: Survey, found: Found, solved: _Solved, is_open: bool
    ) -> _Stages:
        """With patches and trees, if the model is open to them."""
        settings, solution, link = self.ridge_settings, solved.solution, solved.link
        patched = self._patch(table, tamed, solved) if is_open and self.patch_bytes else None
        held = patched.held if patched else slice(None)
        places = solution.places[held]
        left_out = restored(link, solution.left_out[held], patched.steps if patched else 0.0)
        symbolic_share = solution.model.symbolic_share(overview.sample.rows.x[:_SUMMARY_ROWS])
        blended = None
        if is_open and self._has_room_for_trees and not solved.is_led:
            blended = self._blend(
                tamed, [*table.schema.columns_of(IDENTITY), *solved.ignored], places, left_out
            )
        model = FusedModel(
            solution.model,
            link,
            patched.patches if patched else None,
            blended.forest if blended else None,
            settings.alpha or solution.alpha * overview.max_weight,
            solved.bandwidth,
            found.champion,
            found.score,
            found.seconds,
            symbolic_share,
        )
        scored, doubt = overview.sample.rows.take(places), patched.doubt if patched else 0.0
        first = "kernel and formulas" if model.ridge.design.formulas.formulas else "kernel"
        by_stage = {first: restored(link, solution.left_out[held], 0.0)}
        if patched:
            by_stage["patches"] = left_out
        if blended:
            by_stage["trees"] = blended.left_out
        return _Stages(overview, solved, doubt, model, scored, by_stage)

    @property
    def _has_room_for_trees(self) -> bool:
        return self.patch_bytes > 2 * forest.MOST_BYTES

    def _blend(
        self, overview: Survey, unused: list[int], places: Array, left_out: Array
    ) -> forest.Blended | None:
        rows = overview.plenty or overview.sample.whole()
        columns = np.setdiff1d(np.arange(rows.x.shape[1]), unused)
        if overview.count > _MOST_BLENDED_ROWS or len(rows) < _FEWEST_BLENDED_ROWS or len(columns) == 0:
            return None
        scored = overview.sample.rows.take(places)
        return forest.blend(rows, scored, left_out, columns, overview.x_ranges, self.ridge_settings.seed)

    def _tamed(self, table: Table, overview: Survey, found: Found) -> tuple[Table, Survey]:
        """On more rows than the search has seen, strays average out."""
        is_searched = self.finder and overview.is_whole and len(overview.sample) <= self.finder.rows
        if not (found.champion and found.noise.outlier_share and is_searched):
            return table, overview
        rows = table.collect()
        y = search.tamed_targets(rows, found.champion.evaluate(rows.x), found.noise)
        table = Table.of_rows(table.schema, replace(rows, y=y))
        return table, survey(table, overview.count, self.ridge_settings.seed)

    def _patch(self, table: Table, overview: Survey, solved: _Solved) -> Patched | None:
        solution = solved.solution
        scored = overview.sample.rows.take(solution.places)
        fit = Global(solution.model, solved.link, scored, solution.left_out, solved.ignored)
        room = self.patch_bytes - forest.MOST_BYTES * self._has_room_for_trees
        return patch(table, overview, fit, room, self.ridge_settings.seed)


def _gains(scored: Rows, by_stage: dict[str, Array]) -> dict[str, float]:
    explained = [HeldOut.of(scored, scored.y - left_out).r2() for left_out in by_stage.values()]
    return dict(zip(by_stage, np.diff(explained, prepend=0).tolist(), strict=True))


def _solve(problem: ridge.Problem, table: Table) -> _Solved:
    columns = np.arange(problem.sample.x.shape[1])
    ignored = np.setdiff1d(columns, columns if problem.focus is None else problem.focus)
    choice, bandwidth, link, is_led = ridge.choose_kernel(problem)
    if link:
        assert choice.model is not None
        targets = link.tangent_targets(choice.model, problem.sample)
        problem = replace(problem, survey=replace(problem.survey, plenty=None)).retargeted(targets)
        table = table.retargeted(targets)
    return _Solved(
        table, problem.survey, link, bandwidth, is_led, ridge.solve(problem, table, choice), ignored
    )
