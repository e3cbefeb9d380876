"""A command's files as the arguments of `fit` or `score`."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import dask
import numpy as np
import pandas as pd

from ..data.kinds import LABEL, NUMBER
from .delimited import DATA, KIND
from .paths import note
from .sources import KEPT, Source

# Smaller data is parsed once and kept, instead of once in every pass.
_IN_MEMORY_BYTES = 2**27


class Data(NamedTuple):
    x: Any
    y: Any
    weights: Any
    groups: Any
    order: Any


def read(
    source: Source,
    inputs: Mapping[str, str],
    targets: Sequence[str],
    weight: str | None,
    nan_policy: str,
    group: str | None = None,
    order: str | None = None,
) -> Data:
    """`inputs` has each one's kind. Rows of totals are left out."""
    kinds = {**inputs, **dict.fromkeys(filter(None, [*targets, weight]), NUMBER)}
    if order and kinds.setdefault(order, source.kind(order)) == LABEL:
        raise ValueError(
            f"--holdout-by needs numbers or dates, but {order!r} holds labels. For those, use --groups."
        )
    frame = source.frame(kinds, [group] if group else [])
    frame = frame.compute() if source.size <= _IN_MEMORY_BYTES else frame
    totals, frame = (frame[KIND] != DATA).sum(), frame[frame[KIND] == DATA]
    checked = frame[[name for name, kind in kinds.items() if kind != LABEL]]
    learned = [name for name in checked if name != weight] if nan_policy == "learn" else []
    faults = (checked.map_partitions if dask.is_dask_collection(frame) else checked.pipe)(_faults, learned)
    broken, totals = dask.compute(faults.sum(), totals)
    if totals:
        note(f"left out {totals:,} rows of totals under a table")
    if broken.any() and nan_policy != "omit":
        raise ValueError(
            f"Column {broken.idxmax()!r} has {broken.max():,} non-finite values (empty, NaN or "
            "infinite). Fill them in, or add --nan-policy omit to leave such rows out."
        )
    others = (frame[name] if name else None for name in (weight, group and KEPT + group, order))
    return Data(frame[list(inputs)], frame[list(targets) if targets[1:] else targets[0]], *others)


def _faults(frame: pd.DataFrame, learned: list[str]) -> pd.DataFrame:
    """The cells that are infinite, or missing in a column whose gaps are not learned."""
    faults = frame.isna() & ~frame.columns.isin(learned)
    return faults | np.isinf(frame.select_dtypes(np.float64)).reindex(columns=frame.columns, fill_value=False)
