"""X, y and weights, aligned by position, and the one way to make a pass over them."""

import operator
from bisect import bisect_right
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate, pairwise
from typing import Any, NamedTuple, TypeVar

import numpy as np
import pandas as pd
from dask.task_spec import TaskRef

from ..execution import Plan, Sources, is_on_cluster, run_each, shuffled
from ..native import Array
from .buckets import Buckets
from .kinds import labels_in
from .reader import Cut, Reader, Span
from .rows import Rows
from .schema import Schema, Targets

T = TypeVar("T")

# 32 MB of input: long enough to dwarf a task's overhead, and small beside a worker's memory.
_TASK_CELLS = 2**22
# Past this, the scheduler is the bottleneck, so tasks grow instead.
_MANY_TASKS = 8192
# 2 MB, so that a block stays in the cache between steps.
_BLOCK_CELLS = 2**18
# Parts that are no larger in all are gathered in memory, by tasks of so many rows.
_GATHERED_BYTES, _DEALT_ROWS = 2**28, 2**17
# As a share of the largest weight: what single precision can leave of a zero, as in cos(90°).
_WEIGHT_ROUNDING = 1e-6
TITLES = {
    "x": "X",
    "y": "y",
    "weights": "sample_weight",
    "groups": "groups",
    "order": "order",
    "positions": "the grid",
}


@dataclass(frozen=True)
class Pieces:
    """One input as consecutive runs of rows: each an in-memory object, or a reference into a graph."""

    items: Sequence[Any]
    lengths: Sequence[int]
    member: int | None = None
    """If each item is a tuple that several inputs share, this input's place in it."""


class Pass(NamedTuple):
    label: str
    reader: Reader
    summarize: Callable[..., Any]
    merge: Callable[[Any, Any], Any]
    shared: tuple[object, ...]
    task_rows: int | None
    block_rows: int


@dataclass(frozen=True)
class Table:
    schema: Schema
    inputs: Mapping[str, Pieces]
    sources: Sources
    reader: Reader
    most_tasks: int | None = None
    """If set, a pass reads only so many tasks' rows, spread evenly over the table."""
    targets: Targets = Targets()
    runner: Callable[["Pass"], Any] | None = None
    """If set, it makes this table's passes, together with others over the same data."""
    _as_new: Callable[[Rows], Array] | None = None

    def __post_init__(self) -> None:
        for role, pieces in self.inputs.items():
            if sum(pieces.lengths) != len(self):
                raise ValueError(
                    f"X has {len(self)} rows, but {TITLES[role]} has {sum(pieces.lengths)}: "
                    "they have inconsistent numbers of samples."
                )
        if len(self) == 0:
            raise ValueError("X has no rows: 0 sample(s), while a minimum of 1 is required.")

    @classmethod
    def of_rows(cls, schema: Schema, rows: Rows) -> "Table":
        """A table of clean rows in memory. They keep their positions."""
        columns = {
            "x": rows.x,
            "y": rows.y,
            "weights": rows.weights if rows.is_weighted else None,
            "groups": rows.groups,
            "positions": rows.positions,
        }
        inputs = {
            role: Pieces([values], [len(rows)]) for role, values in columns.items() if values is not None
        }
        return cls(schema, inputs, Sources(), Reader(replace(schema, kinds=()), "raise"))

    def __len__(self) -> int:
        """The number of rows, before any are left out."""
        return sum(self.inputs["x"].lengths)

    @property
    def in_memory(self) -> bool:
        return not self.sources.graph

    @property
    def extent(self) -> int:
        """One more than the largest position."""
        positions = self.inputs.get("positions")
        return (
            max(int(each.max(initial=0)) for each in positions.items) + 1
            if positions and self.in_memory
            else len(self)
        )

    def resampled(self, buckets: Buckets, counts: Array) -> "Table":
        """The same rows, each read as often as its bucket is drawn."""
        return replace(self, reader=replace(self.reader, resample=(buckets, counts)))

    def encoded(
        self, schema: Schema, encode: Callable[[Rows], Array], as_new: Callable[[Rows], Array]
    ) -> "Table":
        """The same rows, with other columns. `as_new` encodes them as `predict` would."""
        return replace(self, schema=schema, reader=replace(self.reader, encode=encode), _as_new=as_new)

    def filtered(self, keep: Callable[[Rows], Array]) -> "Table":
        return replace(self, reader=replace(self.reader, keep=keep))

    def retargeted(self, targets: Callable[[Rows], Array]) -> "Table":
        return replace(self, reader=replace(self.reader, retarget=targets))

    def as_new(self) -> "Table":
        return replace(self, reader=replace(self.reader, encode=self._as_new))

    def collect(self) -> Rows:
        """All the usable rows, in memory."""
        return Rows.join(self.reduce("collect", list, operator.add))

    def gathered(self) -> "Table":
        """The same table, held in memory."""
        return self if self.in_memory else Table.of_rows(self.schema, self.collect())

    def held(self) -> "Table":
        """As `gathered`, with the user's own values: labels keep their text, and no row is left out."""
        if self.in_memory:
            return self
        plan = Plan("collect", self.sources)
        wanted = [
            plan.add(_member, item, each.member) if isinstance(item, TaskRef) else plan.share(item)
            for each in self.inputs.values()
            for item in each.items
        ]
        items = iter(plan.compute(wanted))
        inputs = {
            role: Pieces([next(items) for _ in each.items], each.lengths)
            for role, each in self.inputs.items()
        }
        return replace(self, inputs=inputs, sources=Sources())

    def reduce(
        self,
        label: str,
        summarize: Callable[..., T],
        merge: Callable[[T, T], T],
        *shared: object,
        task_rows: int | None = None,
        block_rows: int | None = None,
    ) -> T:
        """One pass: `summarize(blocks, *shared)` for each task's rows, merged pairwise in row order.

        The tree depends on the chunks alone, so no scheduler can change a bit of the result. Work that
        is heavy for each row sets `task_rows`; other work on in-memory data stays in this process.
        """
        wanted = Pass(label, self.reader, summarize, merge, shared, task_rows, block_rows or self._block_rows)
        return self.runner(wanted) if self.runner else self.run([wanted])[0]

    def regroup(
        self,
        label: str,
        deal: Callable[..., dict[int, Any]],
        finish: Callable[[int, Sequence[Any]], T],
        count: int,
        size: float,
        *shared: object,
    ) -> dict[int, T]:
        """One pass: `deal(blocks, *shared)` makes parts for `count` destinations, of `size` bytes in all.

        `finish` then gets each destination with its parts, in any order.
        """
        if self.in_memory or count == 1 or not (size > _GATHERED_BYTES or is_on_cluster()):
            dealt = self.reduce(label, partial(_listed, deal), operator.add, *shared, task_rows=_DEALT_ROWS)
            indices = sorted({index for parts in dealt for index in parts})
            calls = [partial(finish, k, [parts[k] for parts in dealt if k in parts]) for k in indices]
            # A lone destination keeps the threads for its own tasks.
            return dict(
                zip(indices, run_each(label, calls, local=True) if calls[1:] else [calls[0]()], strict=True)
            )
        plan = Plan(label, self.sources)
        common = plan.share([Pass(label, self.reader, deal, operator.or_, shared, None, self._block_rows)])
        tasks = [plan.add(_deal, span, common, *pieces) for span, pieces in self._tasks(None)]
        return shuffled(plan, tasks, count, finish)

    @property
    def _block_rows(self) -> int:
        return max(1024, _BLOCK_CELLS // (len(self.schema.names) + 2))

    def run(self, passes: Sequence[Pass]) -> list[Any]:
        """Several passes in one reading of the data."""
        task_rows = min((each.task_rows for each in passes if each.task_rows), default=None)
        plan = Plan(passes[0].label, self.sources)
        common = plan.share(list(passes))
        level = [plan.add(_summarize, span, common, *pieces) for span, pieces in self._tasks(task_rows)]
        while len(level) > 1:
            merged = [
                plan.add(_merge, [each.merge for each in passes], a, b, suffix="-merge")
                for a, b in zip(level[::2], level[1::2], strict=False)
            ]
            level = merged + level[2 * len(merged) :]
        results, (least, largest) = plan.compute(level, local=self.in_memory and task_rows is None)[0]
        if least < -_WEIGHT_ROUNDING * largest:
            raise ValueError(f"sample_weight has negative values, such as {least:g}.")
        return results

    def texts_of(self, codes: Mapping[int, Array]) -> dict[float, str]:
        """The labels behind these codes, which are given for each column. It takes a pass."""
        plan = Plan("labels", self.sources)
        found = [plan.add(_texts, span, plan.share(codes), *pieces) for span, pieces in self._tasks(None)]
        return {
            code: text for part in plan.compute(found, local=self.in_memory) for code, text in part.items()
        }

    def _tasks(self, task_rows: int | None) -> list[tuple[Span, list[Any]]]:
        width = len(self.reader.schema.names) + 2
        rows_per_task = min(task_rows or _TASK_CELLS, max(4096, _TASK_CELLS // width))
        rows_per_task = max(rows_per_task, min(len(self) // _MANY_TASKS, 4 * _TASK_CELLS // width))
        spans = list(self._spans(rows_per_task))
        if self.most_tasks is None or self.most_tasks >= len(spans):
            return spans
        return [spans[k * (len(spans) - 1) // (self.most_tasks - 1)] for k in range(self.most_tasks)]

    def _spans(self, task_rows: int) -> Iterator[tuple[Span, list[Any]]]:
        edges = {role: [0, *accumulate(pieces.lengths)] for role, pieces in self.inputs.items()}
        for start, stop in pairwise(_task_edges(edges["x"], task_rows)):
            items: list[Any] = []
            cuts: dict[str, list[Cut]] = {role: [] for role in self.inputs}
            for role, pieces in self.inputs.items():
                for index in range(bisect_right(edges[role], start) - 1, bisect_right(edges[role], stop - 1)):
                    item, length, first = pieces.items[index], pieces.lengths[index], edges[role][index]
                    low, high = max(start - first, 0), min(stop - first, length)
                    if not isinstance(item, TaskRef):
                        # A task carries only its own rows of in-memory data.
                        item, length, low, high = (
                            getattr(item, "iloc", item)[low:high],
                            high - low,
                            0,
                            high - low,
                        )
                    if high > low:
                        cuts[role].append(Cut(len(items), low, high, length, pieces.member))
                        items.append(item)
            yield Span(start, cuts), items


def _task_edges(piece_edges: Sequence[int], task_rows: int) -> list[int]:
    """Joins small pieces and splits large ones, so that each task has about `task_rows` rows."""
    edges = [0]
    for edge in piece_edges[1:]:
        start, rows = edges[-1], edge - edges[-1]
        if 2 * rows > task_rows or (edge == piece_edges[-1] and rows > 0):
            parts = -(-rows // task_rows)
            edges += [start + rows * part // parts for part in range(1, parts + 1)]
    return edges


_Partial = tuple[list[Any], tuple[float, float]]
"""A task's results, and the range of its weights."""


def _summarize(span: Span, passes: Sequence[Pass], *pieces: Any) -> _Partial:
    columns = span.gather(pieces, passes[0].reader.schema)
    weights = columns.get("weights", np.ones(1))
    extremes = np.fmin.reduce(weights, initial=0), np.fmax.reduce(weights, initial=0)
    return [
        p.summarize(p.reader.blocks(columns, span.start, p.block_rows), *p.shared) for p in passes
    ], extremes


def _deal(span: Span, passes: Sequence[Pass], *pieces: Any) -> Any:
    return _summarize(span, passes, *pieces)[0][0]


def _member(item: Any, member: int | None) -> Any:
    return item if member is None else item[member]


def _listed(function: Callable[..., T], *arguments: Any) -> list[T]:
    return [function(*arguments)]


def _merge(merges: Sequence[Callable[[Any, Any], Any]], a: _Partial, b: _Partial) -> _Partial:
    results = [merge(first, second) for merge, first, second in zip(merges, a[0], b[0], strict=True)]
    return results, (min(a[1][0], b[1][0]), max(a[1][1], b[1][1]))


def _texts(span: Span, wanted: Mapping[int, Array], *pieces: Any) -> dict[float, str]:
    found: dict[float, str] = {}
    for part in span.parts("x", pieces):
        for column, codes in wanted.items():
            _, present, texts = labels_in(pd.DataFrame(part).iloc[:, column])
            is_wanted = np.isin(present, codes)
            found |= zip(present[is_wanted].tolist(), texts[is_wanted], strict=True)
    return found
