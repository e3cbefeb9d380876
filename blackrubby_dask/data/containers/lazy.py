"""Dask arrays and frames as runs of rows."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any, NamedTuple

import dask
import dask.array as da
import numpy as np
import pandas as pd
from dask.core import flatten
from dask.task_spec import Alias, GraphNode, Task, TaskRef

from ...execution import Graph, Plan, Sources
from ...version import __version__
from ..table import Pieces
from . import pairing
from .row_function import RowFunction


class Counted(NamedTuple):
    sources: Sources
    pieces: dict[str, Pieces]
    runs: dict[str, list[pairing.Run]]
    shuffles: dict[str, frozenset[str]]


class _Bundles(NamedTuple):
    """For each partition, a task whose result is a tuple with a piece of each frame."""

    graph: Graph
    keys: list[Any]
    is_partitionwise: bool


def split(inputs: Mapping[str, Any], has_others: bool) -> Counted:
    """One graph for all the inputs, in which work that they share is done once.

    It is not optimised: fusing would give X and y each a copy of the tasks that they share.
    """
    arrays = {role: _whole_rows(value) for role, value in inputs.items() if isinstance(value, da.Array)}
    frames = {role: value for role, value in inputs.items() if role not in arrays}
    counted = Counted(Sources(), {}, {}, {})
    for array in arrays.values():
        counted.sources.include(array)
    _add_arrays(counted, arrays)
    # Frames with equally many partitions are read as one, so that a shuffle under them is shared.
    for partitions in {frame.npartitions for frame in frames.values()}:
        alike = {role: frame for role, frame in frames.items() if frame.npartitions == partitions}
        _add_frames(counted, alike, has_others or len(alike) < len(frames))
    return counted


def _whole_rows(array: da.Array) -> da.Array:
    return array.rechunk({1: -1}) if array.ndim == 2 and array.numblocks[1] > 1 else array


def _add_arrays(counted: Counted, arrays: Mapping[str, da.Array]) -> None:
    keys = {role: list(flatten(array.__dask_keys__())) for role, array in arrays.items()}
    unknown = [key for role, array in arrays.items() if np.isnan(array.shape[0]) for key in keys[role]]
    plan = Plan("count", counted.sources)
    lengths = dict(
        zip(
            unknown,
            plan.compute([plan.add(len, TaskRef(key)) for key in unknown]) if unknown else [],
            strict=True,
        )
    )
    for role, array in arrays.items():
        sizes = [lengths.get(key, size) for key, size in zip(keys[role], array.chunks[0], strict=True)]
        counted.pieces[role] = Pieces([TaskRef(key) for key in keys[role]], sizes)
        counted.shuffles[role] = pairing.shuffles_in(array.__dask_graph__(), keys[role])


def _add_frames(counted: Counted, frames: Mapping[str, Any], has_others: bool) -> None:
    bundles = to_count = _bundles(list(frames.values()))
    counted.sources.graph |= bundles.graph
    if bundles.is_partitionwise:
        # A reader can skip all but one column. Asked for two indexes, Dask would read every one.
        narrow = _bundles(
            [each[list(each.columns[:1])] if each.ndim == 2 else each for each in frames.values()]
        )
        to_count = narrow if narrow.is_partitionwise and len(narrow.keys) == len(bundles.keys) else bundles
    shuffles = {
        role: frozenset()
        if bundles.is_partitionwise
        else pairing.shuffles_in(frame.__dask_graph__(), frame.__dask_keys__())
        for role, frame in frames.items()
    }
    plan, has_others = Plan("count", Sources(to_count.graph)), has_others or len(set(shuffles.values())) > 1
    described = plan.compute([plan.add(pairing.describe, TaskRef(key), has_others) for key in to_count.keys])
    # Simplifying makes shuffles of its own, which other bundles do not share.
    simplified = pairing.shuffles_in(bundles.graph, bundles.keys)
    counted.shuffles.update({role: own | simplified if own else own for role, own in shuffles.items()})
    for member, role in enumerate(frames):
        counted.runs[role] = runs = [each[member] for each in described]
        counted.pieces[role] = Pieces(
            [TaskRef(key) for key in bundles.keys], [run.rows for run in runs], member
        )


def _bundles(frames: list[Any]) -> _Bundles:
    options = {"enforce_metadata": False, "transform_divisions": False, "align_dataframes": False}
    bundled = frames[0].map_partitions(_bundle, *frames[1:], meta=(None, object), **options)
    # Simplifying reads only the columns in use. Full optimising would also merge small files, and differently
    # for different columns. Dask fails where it prunes a column that `nlargest` or its kin sort by.
    with suppress(KeyError):
        bundled = bundled.simplify()
    tasks, keys = dict(bundled.__dask_graph__()), list(bundled.__dask_keys__())
    fused: Graph = {}
    for key in keys:
        if (own := _fused(tasks, key)) is None:
            return _Bundles(tasks, keys, False)
        fused |= own
    return _Bundles(fused, keys, True)


def _fused(tasks: Graph, key: tuple[str, int]) -> Graph | None:
    """A partition's data and one task for all its steps, unless it needs another partition."""
    needed: Graph = {}
    waiting = [key]
    while waiting:
        step = waiting.pop()
        if step not in tasks or step[1:] != key[1:]:
            return None
        # An alias does not always know its own key.
        needed[step] = Alias(step, tasks[step].target) if isinstance(tasks[step], Alias) else tasks[step]
        if isinstance(tasks[step], GraphNode):
            waiting += tasks[step].dependencies - needed.keys() - {step}
        elif isinstance(tasks[step], tuple):
            return None
    steps = {step: needed.pop(step) for step in list(needed) if isinstance(needed[step], Task | Alias)}
    return needed | {key: Task.fuse(*steps.values(), key=key) if len(steps) > 1 else steps[key]}


def _bundle(*partitions: Any) -> tuple[Any, ...]:
    return partitions


def _map_block(block: Any, rows: RowFunction, version: str) -> Any:
    return rows.in_task(version, block)


def _map_partition(partition: Any, rows: RowFunction, version: str, outputs: tuple[str, ...]) -> pd.DataFrame:
    return pd.DataFrame(rows.in_task(version, partition), partition.index, list(outputs))


def shared_model(rows: RowFunction) -> Any:
    """Puts the model in a graph once, under a key that follows its contents."""
    return dask.delayed(rows, name=f"model-{dask.base.tokenize(rows)}", traverse=False)


def map_blocks(rows: RowFunction, x: Any, outputs: tuple[str, ...]) -> list[Any]:
    model = shared_model(rows)
    if isinstance(x, da.Array):
        x = _whole_rows(x if x.ndim == 2 else x[:, None])
        chunks = (x.chunks[0], (len(outputs),))
        values = x.map_blocks(
            _map_block, model, __version__, chunks=chunks, meta=np.empty((0, 0)), token="predict"
        )
        return [values[:, k] for k in range(len(outputs))]
    meta = dict.fromkeys(outputs, np.float64)
    frame = x.map_partitions(_map_partition, model, __version__, outputs, meta=meta, enforce_metadata=False)
    return [frame[name] for name in outputs]
