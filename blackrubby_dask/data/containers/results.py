"""Results, dressed as the target was."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from ..schema import Targets
from .tabular import is_pandas_like, is_xarray


def as_results(parts: Sequence[Any], targets: Targets) -> Any:
    """`parts` has what `map_rows` gave for each target."""
    names, first = [name or f"y{k}" for k, name in enumerate(targets.names)], parts[0]
    if is_xarray(first):
        parts = [part.assign_attrs(each) for part, each in zip(parts, targets.attributes, strict=True)]
        if not targets.is_table:
            return parts[0].rename(targets.names[0] or first.name)
        return parts[0].to_dataset(name=names[0]).assign(dict(zip(names, parts, strict=True)))
    if not targets.is_table:
        return first
    if isinstance(first, pd.Series | np.ndarray):
        values = np.column_stack(parts)
        return pd.DataFrame(values, getattr(first, "index", None), names) if any(targets.names) else values
    if is_pandas_like(first):
        return first.to_frame(names[0]).assign(**dict(zip(names[1:], parts[1:], strict=True)))
    import dask.array as da

    return da.stack(parts, axis=1, allow_unknown_chunksizes=True)
