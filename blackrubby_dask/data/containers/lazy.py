"""Dask arrays and frames as runs of rows."""

from collections.abc import Mapping
from typing import Any

import dask
import dask.array as da
import numpy as np
import pandas as pd
from dask.core import flatten
from dask.task_spec import Task, TaskRef

from ...execution import Graph, Plan
from ...version import __version__
from ..table import Pieces
from .row_function import RowFunction


def split(inputs: Mapping[str, Any]) -> tuple[Graph, dict[str, Pieces]]:
    """One graph for all the inputs, in which work that they share is done once."""
    arrays = {role: _whole_rows(value) for role, value in inputs.items() if isinstance(value, da.Array)}
    frames = {role: value for role, value in inputs.items() if role not in arrays}
    graph: Graph = {}
    keys: dict[str, list[Any]] = {}
    lengths: dict[str, list[int]] = {}
    # Not optimised: fusing would give X and y each a copy of the tasks that they share.
    for role, array in arrays.items():
        graph |= array.__dask_graph__()
        keys[role] = list(flatten(array.__dask_keys__()))
        if not np.isnan(array.shape[0]):
            lengths[role] = list(array.chunks[0])
    frame_keys, members = _add_frames(graph, frames)
    keys |= frame_keys

    if uncounted := [role for role in inputs if role not in lengths]:
        plan = Plan("count", graph)
        # An index is enough to count a frame, and a Parquet reader can then skip the columns.
        counted = {
            role: _add_frame(plan.graph, frames[role].index) if role in frames else keys[role]
            for role in uncounted
        }
        counts = {key: plan.add(len, TaskRef(key)) for key in dict.fromkeys(flatten(list(counted.values())))}
        results = dict(zip(counts, plan.compute(list(counts.values())), strict=True))
        lengths |= {role: [results[key] for key in counted[role]] for role in uncounted}
    return graph, {
        role: Pieces([TaskRef(key) for key in keys[role]], lengths[role], members.get(role))
        for role in inputs
    }


def _whole_rows(array: da.Array) -> da.Array:
    return array.rechunk({1: -1}) if array.ndim == 2 and array.numblocks[1] > 1 else array


def _add_frame(graph: Graph, frame: Any) -> list[Any]:
    # Simplifying reads only the columns in use. Full optimising would also merge small files,
    # and differently for different columns.
    simplified = frame.simplify()
    tasks, keys = dict(simplified.__dask_graph__()), list(simplified.__dask_keys__())
    graph |= tasks | {key: task for key in keys if (task := _as_one_task(tasks, key))}
    return keys


def _as_one_task(tasks: Graph, key: tuple[str, int]) -> Task | None:
    """The steps that make a partition, fused, if they need no other partition. It spares the scheduler."""
    steps: dict[Any, Task] = {}
    waiting = [key]
    while waiting:
        step = waiting.pop()
        if not (isinstance(tasks.get(step), Task) and step[1:] == key[1:]):
            return None
        steps[step] = tasks[step]
        waiting += tasks[step].dependencies - steps.keys()
    return Task.fuse(*steps.values(), key=key) if len(steps) > 1 else None


def _add_frames(graph: Graph, frames: Mapping[str, Any]) -> tuple[dict[str, list[Any]], dict[str, int]]:
    """Frames with equally many partitions are simplified as one, so that a shuffle under them is shared."""
    keys: dict[str, list[Any]] = {}
    members: dict[str, int] = {}
    for partitions in {frame.npartitions for frame in frames.values()}:
        alike = {role: frame for role, frame in frames.items() if frame.npartitions == partitions}
        first, *others = alike.values()
        bundles = first.map_partitions(
            _bundle,
            *others,
            meta=(None, object),
            enforce_metadata=False,
            transform_divisions=False,
            align_dataframes=False,
        )
        bundle_keys = _add_frame(graph, bundles)
        keys |= dict.fromkeys(alike, bundle_keys)
        members |= {role: position for position, role in enumerate(alike)}
    return keys, members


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
