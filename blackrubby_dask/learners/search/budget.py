"""Divides a time limit between reading the data, searching and finishing."""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace

from ...data import NoRowsError, Rows, Survey, Table, count_of, units_of
from ...execution import concurrency
from ..learner import REHEARSALS, REHEARSED_UNITS
from .finalists import MOST_FINALISTS, shortlist
from .referee import Candidate
from .refitting import seconds_per_row

REHEARSAL_SHARE = 0.16
"""Of the time limit, for cross-fitting on few rows."""

# What finishing takes for each row, with a margin: two passes over the finalists, one with derivatives.
_FINISH_SECONDS = 1e-7 * MOST_FINALISTS
# And for each row of the sample, to appraise and refit them there.
_APPRAISAL_SECONDS = 6e-7 * MOST_FINALISTS
# Data above 128 MB is first timed on a few tasks.
_QUICKLY_READ_CELLS, _TRIAL_TASKS = 2**24, 2
# A smaller reserve is not worth measuring.
_NEGLIGIBLE_SECONDS = 0.03
# However slow the reading is: a late answer is better than an empty one.
_LEAST_SEARCH_SHARE = 0.25
# What ending the last round and calibrating take.
_HANDOVER_SECONDS = 0.01
# For formulas that grow if the search goes on.
_GROWTH_MARGIN = 1.3


def plan_time(table: Table, survey: Callable[[Table], Survey], deadline: float) -> tuple[bool, Survey, float]:
    """Whether to finish on the sample alone, the survey, and the time by which the search must end."""
    least = _LEAST_SEARCH_SHARE * (deadline - time.monotonic())
    overview, seconds = _survey_in_time(table, survey, deadline)
    needed = 2 * seconds + _FINISH_SECONDS * len(table)
    on_sample = overview.is_whole or needed > (deadline - time.monotonic()) / 2
    needed = _APPRAISAL_SECONDS * len(overview.sample) + (0 if on_sample else needed)
    if count_of(units_of(overview.sample.rows), len(overview.sample)) in REHEARSED_UNITS:
        needed += REHEARSAL_SHARE * (deadline - time.monotonic()) / min(concurrency(), REHEARSALS) + 0.005
    return on_sample, overview, max(deadline - needed - _HANDOVER_SECONDS, time.monotonic() + least)


def spare_seconds(table: Table, candidates: Sequence[Candidate], sample: Rows) -> float:
    """How much of the time that `plan_time` set aside for finishing these candidates will not need."""
    reserved = _FINISH_SECONDS * len(table)
    if reserved < _NEGLIGIBLE_SECONDS:
        return 0.0
    return reserved - _GROWTH_MARGIN * seconds_per_row(
        [c.program for c in shortlist(candidates)], sample
    ) * len(table)


def _survey_in_time(table: Table, survey: Callable[[Table], Survey], deadline: float) -> tuple[Survey, float]:
    """A survey of as much as a third of the time allows, and how long one of all the rows takes."""

    def timed(most_tasks: int | None) -> tuple[Survey, float, float]:
        started = time.monotonic()
        overview = survey(replace(table, most_tasks=most_tasks))
        seconds = time.monotonic() - started
        return overview, seconds, seconds * len(table) / (overview.count + overview.omitted)

    if len(table) * len(table.schema.names) <= _QUICKLY_READ_CELLS:
        return timed(None)[:2]
    try:
        overview, seconds, whole = timed(_TRIAL_TASKS)
    except NoRowsError:
        return timed(None)[:2]
    affordable = int(_TRIAL_TASKS * (deadline - time.monotonic()) / 3 / seconds)
    return (timed(affordable)[0] if affordable > _TRIAL_TASKS else overview), whole
