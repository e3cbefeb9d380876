"""A function of rows, applied to any container."""

from collections.abc import Callable
from typing import Any

import dask
import numpy as np
import pandas as pd

from ...native import Array
from ..schema import Schema
from .row_function import RowFunction
from .tabular import is_xarray, matched, normalize


def map_rows(
    function: Callable[[Array], Array],
    x: Any,
    fitted: tuple[Schema, str],
    nan_policy: str,
    outputs: tuple[str, ...],
) -> list[Any]:
    """One result for each of the function's `outputs`, with the index or grid of `x`; lazy if `x` is."""
    rows = RowFunction(function, len(outputs), fitted[0], nan_policy)
    if is_xarray(x):
        from .grids import map_cells

        return map_cells(rows, x, fitted, outputs)
    columns = matched(normalize(x, "X"), *fitted)
    if not isinstance(columns, np.ndarray) and dask.is_dask_collection(columns):
        from .lazy import map_blocks

        return map_blocks(rows, columns, outputs)
    values = rows.in_memory(columns)
    if isinstance(x, pd.DataFrame | pd.Series):
        return [_series(values[:, k], x.index, name) for k, name in enumerate(outputs)]
    return [values[:, k] for k in range(len(outputs))]


def _series(values: Array, index: pd.Index, name: str) -> pd.Series:
    series = pd.Series(values, index, name=name, copy=False)
    # scikit-learn's meta-estimators take a prediction for an array, and reshape it.
    object.__setattr__(series, "reshape", lambda *shape: series.to_numpy().reshape(*shape))
    return series
