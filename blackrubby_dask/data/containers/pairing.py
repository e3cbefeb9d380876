"""Rows are paired by position. This refuses inputs that show that their positions do not correspond."""

import re
from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from dask.core import get_dependencies, istask

from ..table import TITLES

# The steps of a frame that give their rows in another order on each computation.
_SHUFFLE = re.compile(r"(disk|task|simple|p2p)shuffle|hashjoinp2p")


class Run(NamedTuple):
    """The index of one piece of input."""

    rows: int
    is_default: bool
    """Whether it only numbers the piece's rows."""
    is_rising: bool
    label_sum: int
    placed_sum: int
    """Sums of its labels' hashes: plain, and times each one's place."""


def describe(pieces: Sequence[Any], has_others: bool) -> list[Run]:
    """Equal indexes need no hashes, unless other inputs will be compared with them."""
    indexes = [getattr(piece, "index", piece) for piece in pieces]
    is_hashed = has_others or not all(index.equals(indexes[0]) for index in indexes[1:])
    return [_run(index, is_hashed) for index in indexes]


def _run(index: pd.Index, is_hashed: bool) -> Run:
    if not is_hashed:
        return Run(len(index), False, False, 0, 0)
    # Equal labels must hash alike, whatever their type or unit.
    if isinstance(index, pd.DatetimeIndex | pd.TimedeltaIndex):
        index = index.as_unit("us")
    is_number = pd.api.types.is_numeric_dtype(index)
    hashes = pd.util.hash_pandas_object(index.astype(np.float64) if is_number else index).to_numpy()
    is_rising = index.is_monotonic_increasing and index.is_unique
    is_default = index.equals(pd.RangeIndex(len(index)))
    placed = hashes @ np.arange(len(index), dtype=np.uint64)
    return Run(len(index), is_default, is_rising and not is_default, int(hashes.sum()), int(placed))


def _fingerprint(runs: Sequence[Run]) -> tuple[int, int, int]:
    """The number of labels, which they are, and their order, whatever the pieces."""
    rows = labels = order = 0
    for run in runs:
        rows, labels, order = (
            rows + run.rows,
            labels + run.label_sum,
            order + run.placed_sum + rows * run.label_sum,
        )
    return rows, labels % 2**64, order % 2**64


def require_one_order(runs: Mapping[str, Sequence[Run]]) -> None:
    for first, second in combinations(sorted(runs, key=list(TITLES).index), 2):
        a, b = _fingerprint(runs[first]), _fingerprint(runs[second])
        if a[:2] == b[:2] and a != b and not all(run.is_default for run in [*runs[first], *runs[second]]):
            one, other = TITLES[first], TITLES[second]
            raise ValueError(
                f"The indexes of {one} and {other} hold the same labels in another order, and rows are "
                f"paired by position. To pair them by label, pass {other}.loc[{one}.index], or take both "
                f"from one frame. If the positions are right, pass {other}.to_numpy()."
            )


def shuffles_in(graph: Mapping[Any, Any], keys: Sequence[Any]) -> frozenset[str]:
    """Those that the order of the rows depends on. One behind a reduction, as in `nunique`, is not."""
    if not any(map(_SHUFFLE.search, set(map(_step_name, graph)))):
        return frozenset()
    graph, reached, waiting = dict(graph), set(keys), list(keys)
    while waiting:
        fresh = get_dependencies(graph, waiting.pop()) - reached
        fresh = {key for key in fresh if key in graph and "tree" not in _step_name(key)}
        reached |= fresh
        waiting += fresh
    return frozenset(filter(_SHUFFLE.search, {_step_name(key) for key in reached if istask(graph[key])}))


def _step_name(key: Any) -> str:
    return str(key[0] if isinstance(key, tuple) else key)


def require_shared_shuffles(
    shuffles: Mapping[str, frozenset[str]], runs: Mapping[str, Sequence[Run]]
) -> None:
    """Two inputs keep in step only through the same shuffle, or if both are sorted by distinct labels."""

    def sorted_labels(role: str) -> object:
        is_sorted = role in runs and all(run.is_rising or not run.rows for run in runs[role])
        return _fingerprint(runs[role]) if is_sorted else role

    for role in shuffles:
        if shuffles[role] != shuffles["x"] and sorted_labels(role) != sorted_labels("x"):
            raise ValueError(
                f"X and {TITLES[role]} cannot be paired: they do not come through the same shuffle (as in "
                "merge, set_index or sort_values), whose order of rows changes with each computation. Pass "
                "columns of one Dask frame, without .values or .compute(), or persist that frame first."
            )
