"""Any container of rows as one of NumPy, pandas or Dask, with the names of its columns."""

import sys
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from typing import Any

import dask
import numpy as np
import pandas as pd
import pyarrow as pa
import scipy.sparse
from pandas.api.types import infer_dtype

from ...native import Array
from ..kinds import LABEL, NUMBER, kind_in_text, kind_of
from ..schema import Schema, require_numbers

MAX_COLUMNS = 20_000
_HEAD_ROWS = 1000


def is_xarray(value: Any) -> bool:
    xarray = sys.modules.get("xarray")
    return xarray is not None and isinstance(value, xarray.Dataset | xarray.DataArray)


def is_pandas_like(value: Any) -> bool:
    return isinstance(value, pd.DataFrame | pd.Series) or hasattr(value, "map_partitions")


def normalize(value: Any, role: str) -> Any:
    """A NumPy, pandas or Dask container, of one or two dimensions."""
    if scipy.sparse.issparse(value):
        raise TypeError(f"{role} is sparse, and sparse input is not supported. Convert it with .toarray().")
    if is_xarray(value):
        value = value.data
    if hasattr(value, "map_partitions") and hasattr(value, "to_series"):
        value = value.to_series()
    if not (is_pandas_like(value) or dask.is_dask_collection(value)):
        value = _in_memory(value, role)
    if getattr(value, "ndim", 0) not in (1, 2):
        raise ValueError(f"{role} must have one or two dimensions, not {getattr(value, 'ndim', 'none')}.")
    return value


def _in_memory(value: Any, role: str) -> Any:
    if hasattr(value, "__arrow_c_stream__") or hasattr(value, "__arrow_c_array__"):
        return _from_arrow(value)
    if hasattr(value, "collect_schema"):
        raise TypeError(
            f"{role} is a query that has not run. Call .collect() on it, or read the data with Dask."
        )
    value = value if isinstance(value, np.ma.MaskedArray) else np.asarray(value)
    if value.dtype.names:
        return pd.DataFrame(value)
    return _from_objects(value, role) if value.dtype == object and role not in ("groups", "order") else value


def _from_arrow(value: Any) -> pd.DataFrame | pd.Series:
    """Tables and columns of PyArrow, Polars and whatever else speaks Arrow. Their buffers are not copied."""
    column = pa.chunked_array(value if hasattr(value, "__arrow_c_stream__") else [pa.array(value)])
    if not pa.types.is_struct(column.type):
        return pd.Series(
            pd.arrays.ArrowExtensionArray(_without_views(column)), name=getattr(value, "name", None) or None
        )
    table = pa.Table.from_arrays(
        list(map(_without_views, column.flatten())), [field.name for field in column.type]
    )
    index = getattr(getattr(value, "schema", None), "pandas_metadata", None) or {}
    # An unnamed pandas index is no column of the user's.
    unnamed = [name for name in index.get("index_columns", []) if str(name).startswith("__index")]
    return table.drop_columns(unnamed).to_pandas(types_mapper=pd.ArrowDtype)


def _without_views(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """pandas cannot hold the kind of text that Polars uses."""
    if pa.types.is_dictionary(column.type) and pa.types.is_string_view(column.type.value_type):
        return column.cast(pa.dictionary(column.type.index_type, pa.large_string()))
    return column.cast(pa.large_string()) if pa.types.is_string_view(column.type) else column


def _from_objects(value: Array, role: str) -> Array:
    """Numbers if all are; else X keeps its objects, and each column tells what it holds."""
    if role == "X" and infer_dtype(value.ravel()) == "string":
        return value
    try:
        return value.astype(np.float64)
    except (ValueError, TypeError) as error:
        if role == "X" and (isinstance(error, ValueError) or _holds_scalars(value)):
            return value
        raise type(error)(f"{role} has values that are not numeric: {error}.") from None


def _holds_scalars(value: Array) -> bool:
    return all(map(pd.api.types.is_scalar, value.ravel()))


def kinds_of(x: Any) -> list[str]:
    if x.ndim == 2 and is_pandas_like(x):
        return [NUMBER if _is_real(dtype) else kind_of(x[label]) for label, dtype in x.dtypes.items()]
    if isinstance(x, np.ndarray) and x.dtype == object:
        return kinds_of(pd.DataFrame(x))
    return [kind_of(x)] * (x.shape[1] if x.ndim == 2 else 1)


def with_text_read(x: Any, schema: Schema) -> Schema:
    """Text that spells dates or measurements counts as those. Of a lazy frame, the first partition tells."""
    if x.ndim == 1 or not (schema.kinds and is_pandas_like(x)):
        return schema
    texts = [k for k, dtype in enumerate(x.dtypes) if schema.kinds[k] == LABEL and dtype != "category"]
    if not texts:
        return schema
    head = x[list(x.columns[texts])]
    if dask.is_dask_collection(x):
        head = head.partitions[0].map_partitions(pd.DataFrame.head, _HEAD_ROWS).compute()
    read = {k: kind_in_text(head.iloc[:_HEAD_ROWS, place]) for place, k in enumerate(texts)}
    return replace(schema, kinds=tuple(read.get(k, kind) for k, kind in enumerate(schema.kinds)))


def _is_real(dtype: Any) -> bool:
    return dtype.kind in "fiu"


def schema_of(x: Any) -> Schema:
    x = normalize(x, "X")
    if is_pandas_like(x) and (x.ndim == 2 or x.name is not None):
        return Schema.of_labels(x.columns if x.ndim == 2 else [x.name])
    if x.ndim == 2 and np.isnan(x.shape[1]):
        raise ValueError("The number of columns of X is unknown. Call X.compute_chunk_sizes() first.")
    width = x.shape[1] if x.ndim == 2 else 1
    if width > MAX_COLUMNS:
        raise ValueError(f"X has {width:,} columns; the limit is {MAX_COLUMNS:,}.")
    return Schema.of_width(width)


def narrowed(x: Any, y: Any, choose: Callable[[Sequence[str], Collection[str]], Sequence[str]]) -> Any:
    """A frame or a Dataset with the columns that `choose` takes.

    It also gets the names that are no columns.
    """
    others = [getattr(y, "name", None), *getattr(x, "coords", ())]
    if not hasattr(x, "data_vars"):
        x = x if is_xarray(x) else normalize(x, "X")
        if not (is_pandas_like(x) and x.ndim == 2):
            return x
        others += getattr(x.index, "names", [x.index.name])
    labels = list(x.data_vars if is_xarray(x) else x.columns)
    names = Schema.of_labels(labels).names
    chosen = choose(names, {str(name) for name in others if name is not None})
    return x[[label for label, name in zip(labels, names, strict=True) if name in chosen]]


def matched(x: Any, schema: Schema, model: str) -> Any:
    """The columns of `x` that a model was fitted on, in their order."""
    positions = schema.positions_in(schema_of(x), model)
    x = x if positions is None or x.ndim == 1 else x[list(x.columns[positions])]
    if not schema.kinds and set(kinds_of(x)) - {NUMBER}:
        require_numeric(x, f"{model} was fitted on numbers, but X")
    return x


def require_numeric(value: Any, role: str) -> None:
    is_frame = is_pandas_like(value) and value.ndim == 2
    require_numbers(
        role, dict(value.dtypes) if is_frame else {getattr(value, "name", None) or role: value.dtype}
    )
