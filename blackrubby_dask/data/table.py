"""X, y and weights, aligned by position, and the one way to make a pass over them."""

import operator
from bisect import bisect_right
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise
from typing import Any, TypeVar

import numpy as np
from dask.task_spec import TaskRef

from ..execution import Plan, Sources
from ..native import Array
from .buckets import Buckets
from .reader import Cut, Reader, Span, column_titles
from .rows import Rows
from .schema import Schema

T = TypeVar("T")

# 32 MB of input: long enough to dwarf a task's overhead, and small beside a worker's memory.
_TASK_CELLS = 2**22
# Past this, the scheduler is the bottleneck, so tasks grow instead.
_MANY_TASKS = 8192
# 2 MB, so that a block stays in the cache between steps.
_BLOCK_CELLS = 2**18
# As a share of the largest weight: what single precision can leave of a zero, as in cos(90°).
_WEIGHT_ROUNDING = 1e-6
TITLES = {"x": "X", "y": "y", "weights": "sample_weight", "groups": "groups", "positions": "the grid"}


@dataclass(frozen=True)
class Pieces:
    """One input as consecutive runs of rows: each an in-memory object, or a reference into a graph."""

    items: Sequence[Any]
    lengths: Sequence[int]
    member: int | None = None
    """If each item is a tuple that several inputs share, this input's place in it."""


@dataclass(frozen=True)
class Table:
    schema: Schema
    inputs: Mapping[str, Pieces]
    sources: Sources
    reader: Reader
    most_tasks: int | None = None
    """If set, a pass reads only so many tasks' rows, spread evenly over the table."""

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
        return cls(schema, inputs, Sources(), Reader(column_titles(schema.names), "raise"))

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
        return int(positions.items[0].max()) + 1 if positions and self.in_memory else len(self)

    def resampled(self, buckets: Buckets, counts: Array) -> "Table":
        """The same rows, each read as often as its bucket is drawn."""
        return replace(self, reader=replace(self.reader, resample=(buckets, counts)))

    def collect(self) -> Rows:
        """All the usable rows, in memory."""
        return Rows.join(self.reduce("collect", list, operator.add))

    def gathered(self) -> "Table":
        """The same table, held in memory."""
        return self if self.in_memory else Table.of_rows(self.schema, self.collect())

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
        width = len(self.schema.names) + 2
        plan = Plan(label, self.sources)
        common = [plan.share(value) for value in (self.reader, shared)]
        rows_per_block = block_rows or max(1024, _BLOCK_CELLS // width)
        rows_per_task = min(task_rows or _TASK_CELLS, max(4096, _TASK_CELLS // width))
        rows_per_task = max(rows_per_task, min(len(self) // _MANY_TASKS, 4 * _TASK_CELLS // width))
        spans = list(self._spans(rows_per_task))
        if self.most_tasks is not None and self.most_tasks < len(spans):
            spans = [spans[k * (len(spans) - 1) // (self.most_tasks - 1)] for k in range(self.most_tasks)]
        level = [
            plan.add(_summarize, summarize, span, rows_per_block, *common, *pieces) for span, pieces in spans
        ]
        while len(level) > 1:
            merged = [
                plan.add(_merge, merge, a, b, suffix="-merge")
                for a, b in zip(level[::2], level[1::2], strict=False)
            ]
            level = merged + level[2 * len(merged) :]
        result, (least, largest) = plan.compute(level, local=self.in_memory and task_rows is None)[0]
        if least < -_WEIGHT_ROUNDING * largest:
            raise ValueError(f"sample_weight has negative values, such as {least:g}.")
        return result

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


_Partial = tuple[T, tuple[float, float]]
"""A task's result, and the range of its weights."""


def _summarize(
    summarize: Callable[..., T], span: Span, block_rows: int, reader: Reader, shared: tuple, *pieces: Any
) -> _Partial[T]:
    columns = span.gather(pieces)
    weights = columns.get("weights", np.ones(1))
    extremes = np.fmin.reduce(weights, initial=0), np.fmax.reduce(weights, initial=0)
    return summarize(reader.blocks(columns, span.start, block_rows), *shared), extremes


def _merge(merge: Callable[[T, T], T], a: _Partial[T], b: _Partial[T]) -> _Partial[T]:
    return merge(a[0], b[0]), (min(a[1][0], b[1][0]), max(a[1][1], b[1][1]))
