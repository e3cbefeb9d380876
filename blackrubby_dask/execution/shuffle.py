"""Moves parts of tasks' results to their destinations by Dask's own shuffle, so that no process holds all."""

import copy
import errno
import pickle
import tempfile
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

import dask
import pandas as pd
from dask.task_spec import Alias, TaskRef

from .plan import Graph, Plan
from .schedulers import is_on_cluster

T = TypeVar("T")


def shuffled(
    plan: Plan, dealt: Sequence[TaskRef], count: int, finish: Callable[[int, list[Any]], T]
) -> dict[int, T]:
    """Each of `dealt` holds parts by their destinations, below `count`. `finish` gets each one's parts."""
    packed, finisher = [plan.add(_pack, parts, suffix="-pack") for parts in dealt], plan.share(finish)
    with _scratch_folder() as folder:
        with dask.config.set({"temporary-directory": folder}):
            graph, keys = _shuffle_graph(packed, count)
        plan.include(graph)
        results = plan.compute([plan.add(_unpack, finisher, TaskRef(key), suffix="-fit") for key in keys])
    return dict(pair for each in results for pair in each.items())


@contextmanager
def _scratch_folder() -> Iterator[str]:
    """A cluster's workers use their own folders, and clear them."""
    with tempfile.TemporaryDirectory(
        prefix="blackrubby-", dir=dask.config.get("temporary-directory", None), ignore_cleanup_errors=True
    ) as folder:
        try:
            yield folder
        except OSError as error:
            if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG) or is_on_cluster():
                raise
            raise OSError(
                error.errno,
                f"There is no room in {Path(folder).parent} for the rows that the patches are fitted on. "
                "Point Dask's temporary-directory setting at a larger disk, or lower patch_megabytes.",
            ) from error


def _shuffle_graph(packed: Sequence[TaskRef], count: int) -> tuple[Graph, list[Any]]:
    import dask.dataframe as dd

    name = f"parts-{uuid.uuid4().hex}"
    inputs = {(name, k): Alias((name, k), each.key) for k, each in enumerate(packed)}
    frame = dd.from_graph(inputs, _pack({}), (None,) * (len(inputs) + 1), list(inputs), name)
    method = "p2p" if is_on_cluster() else "disk"
    frame = frame.set_index("destination", divisions=list(range(count + 1)), shuffle_method=method)
    frame = frame.optimize(fuse=False)
    # The disk shuffle buffers a gigabyte in memory, unless it has been serialised.
    return copy.deepcopy(dict(frame.__dask_graph__())), frame.__dask_keys__()


def _pack(parts: Mapping[int, Any]) -> pd.DataFrame:
    blobs = pd.Series([pickle.dumps(part, pickle.HIGHEST_PROTOCOL) for part in parts.values()], dtype=object)
    return pd.DataFrame({"destination": pd.Series(list(parts), dtype="int64"), "part": blobs})


def _unpack(finish: Callable[[int, list[Any]], T], frame: pd.DataFrame) -> dict[int, T]:
    return {
        int(destination): finish(int(destination), list(map(pickle.loads, blobs)))
        for destination, blobs in frame["part"].groupby(level=0)
    }
