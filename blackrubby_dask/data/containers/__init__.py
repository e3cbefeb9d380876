"""Opens any container as a table, and maps a function of rows back to the same kind of container."""

import sys
import warnings
from collections.abc import Callable
from typing import Any

import dask
import numpy as np
import pandas as pd
import scipy.sparse
from sklearn.exceptions import DataConversionWarning

from ...native import Array
from ..reader import Reader, column_titles
from ..schema import Schema, require_numbers
from ..table import Pieces, Table
from .row_function import RowFunction

MAX_COLUMNS = 20_000


def _is_xarray(value: Any) -> bool:
    xarray = sys.modules.get("xarray")
    return xarray is not None and isinstance(value, xarray.Dataset | xarray.DataArray)


def _is_pandas_like(value: Any) -> bool:
    return isinstance(value, pd.DataFrame | pd.Series) or hasattr(value, "map_partitions")


def _normalize(value: Any, role: str) -> Any:
    """A NumPy, pandas or Dask container, of one or two dimensions."""
    if scipy.sparse.issparse(value):
        raise TypeError(f"{role} is sparse, and sparse input is not supported. Convert it with .toarray().")
    if _is_xarray(value):
        value = value.data
    if hasattr(value, "map_partitions") and hasattr(value, "to_series"):
        value = value.to_series()
    if not (_is_pandas_like(value) or dask.is_dask_collection(value)):
        value = value if isinstance(value, np.ma.MaskedArray) else np.asarray(value)
        if value.dtype == object and role != "groups":
            value = _objects_to_floats(value, role)
    if getattr(value, "ndim", 0) not in (1, 2):
        raise ValueError(f"{role} must have one or two dimensions, not {getattr(value, 'ndim', 'none')}.")
    return value


def _objects_to_floats(value: Array, role: str) -> Array:
    try:
        return value.astype(np.float64)
    except ValueError as error:
        raise ValueError(f"{role} has values that are not numeric: {error}.") from None


def _schema_of(x: Any) -> Schema:
    if _is_pandas_like(x) and (x.ndim == 2 or x.name is not None):
        return Schema.of_labels(x.columns if x.ndim == 2 else [x.name])
    if x.ndim == 2 and np.isnan(x.shape[1]):
        raise ValueError("The number of columns of X is unknown. Call X.compute_chunk_sizes() first.")
    width = x.shape[1] if x.ndim == 2 else 1
    if width > MAX_COLUMNS:
        raise ValueError(f"X has {width:,} columns; the limit is {MAX_COLUMNS:,}.")
    return Schema.of_width(width)


def schema_of(x: Any) -> Schema:
    return _schema_of(_normalize(x, "X"))


def _require_numbers(value: Any, role: str) -> None:
    is_frame = _is_pandas_like(value) and value.ndim == 2
    require_numbers(
        role, dict(value.dtypes) if is_frame else {getattr(value, "name", None) or role: value.dtype}
    )


def _vector(value: Any, role: str) -> Any:
    value = _normalize(value, role)
    if value.ndim == 2:
        width = len(value.columns) if _is_pandas_like(value) else value.shape[1]
        if width != 1:
            raise ValueError(f"{role} must have one value for each row, but it has {width} columns.")
        if role == "y" and isinstance(value, np.ndarray):
            message = "A column-vector y was passed when a 1d array was expected; it is read as one."
            warnings.warn(message, DataConversionWarning, stacklevel=5)
    if role != "groups":
        _require_numbers(value, role)
    return value


def open_table(
    x: Any,
    y: Any,
    weights: Any = None,
    groups: Any = None,
    *,
    nan_policy: str,
    fitted: tuple[Schema, str] | None = None,
) -> Table:
    """Aligns the inputs by position. With `fitted`, a schema and its model's name, X is matched to it."""
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    inputs = {"y": y, "weights": weights, "groups": groups}
    inputs = {role: value for role, value in inputs.items() if value is not None}
    if _is_xarray(x) and (_is_xarray(y) or hasattr(x, "data_vars")):
        from .grids import flatten

        schema, graph, cells = flatten(x, inputs, nan_policy, fitted)
        return Table(schema, cells, graph, Reader(column_titles(schema.names), nan_policy))
    x = _normalize(x, "X")
    schema, x = (fitted[0], _match(x, *fitted)) if fitted else (_schema_of(x), x)
    _require_numbers(x, "X")
    titles = {"weights": "sample_weight"}
    inputs = {"x": x} | {role: _vector(value, titles.get(role, role)) for role, value in inputs.items()}
    if not 0 < len(schema.names) <= MAX_COLUMNS:
        raise ValueError(
            f"X has {len(schema.names)} feature(s) (shape=({len(x)}, {len(schema.names)})) while a minimum "
            f"of 1 is required, and the limit is {MAX_COLUMNS:,}."
        )
    lazy = {role: value for role, value in inputs.items() if dask.is_dask_collection(value)}
    pieces = {role: Pieces([value], [len(value)]) for role, value in inputs.items() if role not in lazy}
    sources: dict = {}
    if lazy:
        from .lazy import split

        sources, lazy_pieces = split(lazy)
        pieces |= lazy_pieces
    return Table(schema, pieces, sources, Reader(column_titles(schema.names), nan_policy))


def _match(x: Any, schema: Schema, model: str) -> Any:
    positions = schema.positions_in(_schema_of(x), model)
    return x if positions is None or x.ndim == 1 else x[list(x.columns[positions])]


def map_rows(
    function: Callable[[Array], Array],
    x: Any,
    fitted: tuple[Schema, str],
    nan_policy: str,
    outputs: tuple[str, ...],
) -> list[Any]:
    """One container like `x` for each of the function's `outputs`; lazy if `x` is."""
    rows = RowFunction(function, len(outputs), fitted[0].names, nan_policy)
    if _is_xarray(x):
        from .grids import map_cells

        return map_cells(rows, x, fitted, outputs)
    x = _match(_normalize(x, "X"), *fitted)
    _require_numbers(x, "X")
    if not isinstance(x, np.ndarray) and dask.is_dask_collection(x):
        from .lazy import map_blocks

        return map_blocks(rows, x, outputs)
    values = rows.in_memory(x)
    if isinstance(x, np.ndarray):
        return [values[:, k] for k in range(len(outputs))]
    return [pd.Series(values[:, k], x.index, name=name) for k, name in enumerate(outputs)]
