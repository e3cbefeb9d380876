"""The features of each column, from a sample of the codes."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import TypeVar

import numpy as np

from ...data import GapsError, Rows, Survey, Table, survey
from ...data.encoder import DAY, IDENTITY, Encoder, Feature, Labels, typical_of, wall_clock
from ...data.kinds import LABEL, NO_LABEL, is_date
from ...native import Array
from ..learner import Learner, M
from .effects import EFFECTS, with_effects

T = TypeVar("T")

_SAMPLE_ROWS, _SAMPLE_CELLS = 20_000, 2**23
_TYPICAL_ROWS = 2048
# The kernel gets an indicator for each label of a column that has no more; a formula, for the most telling.
_MOST_KERNEL_INDICATORS, _MOST_FORMULA_INDICATORS = 12, 32
# A label or a gap on fewer rows of the sample cannot be told from noise.
_FEWEST_ROWS = 3
# Each indicator is one more length scale to learn.
_ROWS_PER_INDICATOR = 25
# With this share of rows alone in their label, the residuals already show what a new label does.
_RARE_SHARE = 0.05
_NO_CODE = -1e300
# A kernel can follow so many steps in time.
_MOST_PERIODS = 12
_WEEK, _YEAR = 7 * DAY, 365.2425 * DAY


def with_encoding(
    table: Table, learner: Learner[M], work: Callable[[Learner[M], Table], T]
) -> tuple[T, Encoder | None]:
    """`work` on the table's numbers, and the encoder that made them, if it takes one."""
    if own := learner.own_encoding(table):
        learner, encoder = own
        return work(learner, table.encoded(encoder.encoded_schema, encoder.of_rows, encoder.of_rows)), encoder
    known, is_readable = learner.first_survey(table), learner.is_readable
    if not (
        table.schema.kinds
        or (is_readable and table.reader.nan_policy == "learn")
        or (known and known.has_gaps)
    ):
        try:
            return work(learner.knowing(known) if known else learner, table), None
        except GapsError:
            pass
    size = min(_SAMPLE_ROWS, max(_SAMPLE_CELLS // len(table.schema.names), 2048))
    overview = known or survey(table, size, 0, allows_gaps=True)
    rows, kinds = overview.sample.whole(), table.schema.all_kinds
    features = [
        feature for k in range(len(kinds)) for feature in _features(overview, rows, k, kinds, is_readable)
    ]
    typical = typical_of(rows.x) if table.reader.nan_policy == "learn" else None
    encoder = Encoder(table.schema, tuple(_with_texts(table, features) if is_readable else features), typical)
    encoder = replace(encoder, known_labels=tuple(_known_labels(rows, table.schema.columns_of(LABEL))))
    encoder, encode = with_effects(table, overview, encoder)
    if known:
        learner = learner.knowing(known.encoded(encode, encoder))
    return work(learner, table.encoded(encoder.encoded_schema, encode, encoder.of_rows)), encoder


def plain_encoder(table: Table, overview: Survey | None) -> Encoder:
    """For a table that took none. It can still fill the gaps of new rows."""
    if overview is None or table.reader.nan_policy != "learn":
        return Encoder.plain(table.schema)
    return Encoder.plain(table.schema, overview.sample.rows.x[:_TYPICAL_ROWS])


def _features(
    overview: Survey, rows: Rows, column: int, kinds: Sequence[str], is_readable: bool
) -> Iterator[Feature]:
    """At least one."""
    values, kind = rows.x[:, column], kinds[column]
    if not (is_readable or is_date(kind)) and _names_periods(rows, column, kinds):
        yield Feature(column, "is", _NO_CODE)
        return
    if kind == LABEL:
        yield from _indicators(rows, column) if is_readable else _label_features(rows, column, kinds)
        return
    known = values[~np.isnan(values)]
    if not is_date(kind):
        yield Feature(column, "value")
    else:
        yield Feature(column, "days", known.min() // DAY * DAY if len(known) else 0.0)
        yield from () if is_readable or len(known) == 0 else _cycles(column, wall_clock(known, kind))
    if len(values) - len(known) >= (1 if overview.is_whole else _FEWEST_ROWS):
        yield Feature(column, "gap")


def _cycles(column: int, clock: Array) -> Iterator[Feature]:
    """Those that the dates go through more than once, at more than one point."""
    if np.ptp(clock) > 2 * DAY and np.ptp(clock % DAY) > 0:
        yield from (Feature(column, kind, DAY) for kind in ("cos", "sin"))
    if np.ptp(clock) > 2 * _WEEK and np.ptp(clock % _WEEK // DAY) > 0:
        yield Feature(column, "phase", _WEEK)
    if np.ptp(clock) > 1.1 * _YEAR and np.ptp(np.cos(2 * np.pi * clock / _YEAR)) > 0.1:
        yield from (Feature(column, kind, _YEAR) for kind in ("cos", "sin"))


def _label_features(rows: Rows, column: int, kinds: Sequence[str]) -> Iterator[Feature]:
    codes, counts = np.unique(rows.x[:, column], return_counts=True)
    if len(codes) <= 2 or counts.max() == 1:
        # For identifiers this is all but constant.
        yield Feature(column, "is", codes[counts.argmax()] if counts.max() > 1 else _NO_CODE)
        return
    yield from (Feature(column, "effect", k) for k in range(EFFECTS))
    room = len(rows) / _ROWS_PER_INDICATOR / kinds.count(LABEL)
    if len(codes) <= min(_MOST_KERNEL_INDICATORS, room):
        yield from (Feature(column, "is", code) for code in codes[counts >= _FEWEST_ROWS].tolist())
    else:
        yield Feature(column, IDENTITY)


def _names_periods(rows: Rows, column: int, kinds: Sequence[str]) -> bool:
    """Whether each of its few values has its own stretch of a date, which says as much, and also goes on."""
    values = rows.x[:, column]
    dates = [rows.x[:, k] for k, kind in enumerate(kinds) if is_date(kind) and np.ptp(rows.x[:, k]) > 0]
    if not (
        dates and 2 < (count := len(np.unique(values))) <= min(_MOST_PERIODS, len(rows) / _ROWS_PER_INDICATOR)
    ):
        return False
    return any(np.count_nonzero(np.diff(values[np.argsort(date)])) < count for date in dates)


def _indicators(rows: Rows, column: int) -> Iterator[Feature]:
    codes, places, counts = np.unique(rows.x[:, column], return_inverse=True, return_counts=True)
    pulls = np.bincount(places, rows.weights * (rows.y - np.average(rows.y, weights=rows.weights)))
    gains = np.abs(pulls) / np.sqrt(np.bincount(places, rows.weights))
    order = np.argsort(-gains, kind="stable")
    chosen = codes[order[counts[order] >= min(_FEWEST_ROWS, max(counts.max(), 2))][:_MOST_FORMULA_INDICATORS]]
    yield from (
        Feature(column, "is", code)
        for code in chosen[: 1 if len(codes) == 2 else None].tolist() or [NO_LABEL]
    )


def _known_labels(rows: Rows, columns: list[int]) -> Iterator[Labels]:
    """Where many rows have a label of their own, the intervals already allow for new ones."""
    for column in columns:
        codes, counts = np.unique(rows.x[:, column], return_counts=True)
        if np.sum(counts == 1) < _RARE_SHARE * len(rows):
            yield Labels(column, codes)


def _with_texts(table: Table, features: list[Feature]) -> list[Feature]:
    columns = {feature.column for feature in features if feature.kind == "is"}
    wanted = {column: np.array([f.number for f in features if f.column == column]) for column in columns}
    texts = replace(table, most_tasks=None).texts_of(wanted) if wanted else {}
    return [f._replace(text=texts.get(f.number, "")) if f.kind == "is" else f for f in features]
