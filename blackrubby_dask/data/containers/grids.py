"""xarray grids as rows. Each block is flattened by itself, so no data moves between blocks."""

import math
import uuid
from collections.abc import Hashable, Mapping, Sequence
from itertools import accumulate, product
from typing import Any

import dask.array as da
import numpy as np
import pandas as pd
import xarray as xr
from dask.task_spec import Task, TaskRef

from ...execution import Sources
from ...formula.readings import plain
from ...native import Array
from ...version import __version__
from ..kinds import kind_of
from ..schema import Schema, require_numbers
from ..table import Pieces
from .lazy import shared_model
from .row_function import RowFunction

# For all the variables of a block together, and the least for each.
_BLOCK_BYTES, _LEAST_BLOCK_BYTES = 2**25, 2**15
_FEATURE = "__feature__"
_FEATURE_NAMES = ("feature", "features", "variable")


def _names_features(x: xr.DataArray, dimension: Hashable) -> bool:
    return dimension in _FEATURE_NAMES or (dimension in x.coords and x[dimension].dtype.kind in "OUS")


def _feature_dimension(
    x: xr.DataArray, candidates: Sequence[Hashable], fitted: Schema | None
) -> Hashable | None:
    if fitted is not None and fitted.dimension in x.dims:
        return fitted.dimension
    named = [d for d in candidates if _names_features(x, d)]
    if fitted is not None:
        if len(fitted.names) == 1 and not (len(named) == 1 and x.sizes[named[0]] == 1):
            return None
        candidates = [d for d in candidates if x.sizes[d] == len(fitted.names)] or named
        named = [d for d in named if d in candidates]
        if not fitted.labelled and x.ndim == len(candidates) == 2 and x.dims[0] not in _FEATURE_NAMES:
            return x.dims[1]
    if len(named) == 1 or len(candidates) == 1:
        return (named if len(named) == 1 else candidates)[0]
    if candidates or fitted is not None:
        raise ValueError(
            f"Cannot tell which of the dimensions {list(x.dims)} of X holds the features. Name it 'feature'."
        )
    return None


def _features(x: Any, y_dims: Sequence[Hashable], fitted: tuple[Schema, str] | None) -> tuple[Schema, Any]:
    """The schema, and the features: a Dataset's variables, or an array that holds them along `_FEATURE`."""
    if isinstance(x, xr.DataArray):
        dimension = _feature_dimension(
            x, [d for d in x.dims if d not in y_dims], fitted[0] if fitted else None
        )
        labels = list(x[dimension].to_index()) if dimension is not None else [0 if x.name is None else x.name]
        schema = Schema.of_labels(labels, None if dimension is None else str(dimension))
        schema = schema.with_kinds([kind_of(x)] * len(labels))
        if fitted and not fitted[0].kinds:
            require_numbers("X", {str(x.name or "X"): x.dtype})
        x = (
            x.expand_dims(_FEATURE)
            if dimension is None
            else x.drop_vars([c for c in x.coords if dimension in x[c].dims]).rename({dimension: _FEATURE})
        )
        positions = fitted and fitted[0].positions_in(schema, fitted[1])
        return fitted[0] if fitted else schema, x.isel({_FEATURE: positions}) if positions else x
    labels = list(x.data_vars)
    schema = Schema.of_labels(labels)
    if fitted:
        labels = [labels[k] for k in fitted[0].positions_in(schema, fitted[1]) or range(len(labels))]
    if not labels:
        raise ValueError("X is a Dataset without variables.")
    if fitted and not fitted[0].kinds:
        require_numbers("X", {str(label): x.variables[label].dtype for label in labels})
    schema = fitted[0] if fitted else schema.with_kinds(kind_of(x.variables[label]) for label in labels)
    return schema, x[labels]


def _variables(given: xr.Dataset | xr.DataArray) -> list[xr.Variable]:
    """Without coordinates, which make every step slow, and each with `_FEATURE`."""
    if isinstance(given, xr.DataArray):
        return [_with_feature(given.variable)]
    return [_with_feature(given.variables[name]) for name in given.data_vars]


def _with_feature(variable: xr.Variable) -> xr.Variable:
    if _FEATURE in variable.dims:
        return variable
    data = variable.data
    if pd.api.types.is_extension_array_dtype(data):
        data = plain(pd.Series(variable.to_index().array)).to_numpy()
    return xr.Variable((*variable.dims, _FEATURE), data[..., None])


def as_matrix(
    x: xr.DataArray, y_shape: tuple[Any, ...], fitted: tuple[Schema, str] | None
) -> tuple[Schema, Any]:
    """An array of two dimensions, for a y that has none. Rows come first, unless names or shapes differ."""
    first, rows = x.dims[0], y_shape[0] if isinstance(y_shape[0], int) else None
    is_turned = first in (*_FEATURE_NAMES, fitted and fitted[0].dimension) or (
        _names_features(x, first) and x.shape[1] == rows != x.shape[0]
    )
    dimension = x.dims[0 if is_turned else 1]
    schema, array = _features(x, [d for d in x.dims if d != dimension], fitted)
    numbered = Schema.of_width(len(schema.names))
    return numbered.with_kinds(
        schema.kinds
    ) if not fitted and schema.names == numbered.names else schema, array.transpose(..., _FEATURE).data


def _dimensions(arrays: Sequence[xr.Variable]) -> list[Hashable]:
    """In the order of the first array that has the most of them."""
    ordered = sorted(arrays, key=lambda array: -array.ndim)
    return [d for d in dict.fromkeys(d for array in ordered for d in array.dims) if d != _FEATURE]


def _broadcast(arrays: Sequence[xr.Variable], dims: Sequence[Hashable]) -> list[da.Array]:
    """Dask arrays with the blocks of the largest lazy one over `dims`, and a whole last axis."""
    sizes = {d: size for array in arrays for d, size in array.sizes.items()}
    chosen = {
        d: chunks
        for array in sorted(arrays, key=lambda a: a.size)
        if array.chunks
        for d, chunks in zip(array.dims, array.chunks, strict=True)
    }
    shape = [sizes[d] for d in dims]
    limit = max(_BLOCK_BYTES // sum(a.sizes[_FEATURE] for a in arrays), _LEAST_BLOCK_BYTES)
    blocks = da.core.normalize_chunks(tuple(chosen.get(d, "auto") for d in dims), shape, limit, np.float64)
    result = []
    for array in arrays:
        present = [d in array.dims for d in dims]
        data = array.transpose(*(d for d in dims if d in array.dims), _FEATURE).data[
            tuple(slice(None) if p else None for p in present)
        ]
        own = (*(chunks if p else (1,) for chunks, p in zip(blocks, present, strict=True)), (data.shape[-1],))
        data = data.rechunk(own) if isinstance(data, da.Array) else da.from_array(data, own, name=False)
        result.append(
            da.broadcast_to(data, (*shape, data.shape[-1]), chunks=(*blocks, own[-1]))
            if not all(present)
            else data
        )
    return result


def _cells(*blocks: Array) -> Array:
    if len(blocks) == 1:
        return blocks[0].reshape(-1, blocks[0].shape[-1])
    return _side_by_side([block.reshape(-1) for block in blocks])


def _side_by_side(columns: Sequence[Array]) -> Any:
    if all(column.dtype.kind in "biuf" for column in columns):
        return np.stack(columns).T
    return pd.DataFrame(dict(enumerate(columns)), copy=False)


def _positions(shape: Sequence[int], ranges: Sequence[range]) -> Array:
    return np.ravel_multi_index(np.ix_(*ranges), tuple(shape)).ravel()


def flatten(
    x: Any, others: Mapping[str, Any], nan_policy: str, fitted: tuple[Schema, str] | None
) -> tuple[Schema, Sources, dict[str, Pieces]]:
    others = dict(others)
    if isinstance(others["y"], xr.Dataset):
        require_numbers("y", {str(name): variable.dtype for name, variable in others["y"].items()})
        others["y"] = others["y"].to_dataarray(_FEATURE)
    for role, value in others.items():
        if not isinstance(value, xr.DataArray):
            raise TypeError(
                f"With xarray X, {role} must be a DataArray, so that they can be matched by dimension."
            )
        if role not in ("groups", "order"):
            require_numbers(role, {str(value.name or role): value.dtype})
    schema, features = _features(x, others["y"].dims, fitted)
    given = [*others.values(), features]
    aligned = xr.align(*given, join="inner", copy=False, exclude=[_FEATURE])
    lost = {
        d
        for before, after in zip(given, aligned, strict=True)
        for d in before.sizes
        if after.sizes[d] < before.sizes[d]
    }
    if lost and nan_policy != "omit":
        raise ValueError(
            f"X and y differ in their coordinates along {sorted(map(str, lost))}: "
            'set nan_policy="omit" to fit where both exist.'
        )
    variables = [variable for each in aligned for variable in _variables(each)]
    dims = _dimensions(variables)
    if not set(others["y"].dims) & set(_dimensions(variables[len(others) :])):
        raise ValueError(f"y has the dimensions {list(others['y'].dims)}, and shares none of them with X.")
    arrays = _broadcast(variables, dims)
    roles = {role: [array] for role, array in zip(others, arrays, strict=False)} | {
        "x": arrays[len(others) :]
    }

    sources = Sources()
    for array in arrays:
        sources.include(array)
    shape, name = arrays[0].shape[:-1], uuid.uuid4().hex
    extents = [
        [range(end - size, end) for size, end in zip(chunks, accumulate(chunks), strict=True)]
        for chunks in arrays[0].chunks[:-1]
    ]
    items: dict[str, list[TaskRef]] = {role: [] for role in [*roles, "positions"]}
    lengths = []
    for index, ranges in zip(np.ndindex(arrays[0].numblocks), product(*extents), strict=True):
        lengths.append(math.prod(map(len, ranges)))
        for role, references in items.items():
            key = (f"flatten-{role}-{name}", len(references))
            # A cell's position is its place in the whole grid, so the sample does not depend on the chunks.
            work = (
                (_positions, shape, ranges)
                if role == "positions"
                else (_cells, *(TaskRef((a.name, *index)) for a in roles[role]))
            )
            sources.graph[key] = Task(key, *work)
            references.append(TaskRef(key))
    return schema, sources, {role: Pieces(references, lengths) for role, references in items.items()}


def _map_block(rows: RowFunction, version: str, *blocks: Array) -> Array:
    return rows.in_task(version, _cells(*blocks)).reshape(*blocks[0].shape[:-1], rows.outputs)


class _Cells:
    """In-memory features as rows, which are made only a slice at a time."""

    def __init__(self, features: Sequence[xr.Variable], sizes: Mapping[Hashable, int]) -> None:
        arrays = [
            feature.set_dims({_FEATURE: feature.sizes[_FEATURE], **sizes}).values for feature in features
        ]
        self._columns = [
            column.reshape(-1) if column.flags.c_contiguous else column
            for array in arrays
            for column in array
        ]
        self._length = math.prod(sizes.values())

    def __len__(self) -> int:
        return self._length

    def __getitem__(self, rows: slice) -> Array:
        return _side_by_side(
            [column[rows] if column.ndim == 1 else column.flat[rows] for column in self._columns]
        )


def map_cells(
    rows: RowFunction, x: Any, fitted: tuple[Schema, str], outputs: tuple[str, ...]
) -> list[xr.DataArray]:
    chosen = _features(x, (), fitted)[1]
    features = _variables(chosen)
    dims = _dimensions(features)
    if any(feature.chunks for feature in features):
        arrays = _broadcast(features, dims)
        chunks = (*arrays[0].chunks[:-1], (len(outputs),))
        meta = np.empty((0,) * len(chunks))
        values = da.map_blocks(
            _map_block, shared_model(rows), __version__, *arrays, chunks=chunks, meta=meta, token="predict"
        )
    else:
        sizes = {d: x.sizes[d] for d in dims}
        values = rows.in_memory(_Cells(features, sizes)).reshape(*sizes.values(), len(outputs))
    return [xr.DataArray(values[..., k], chosen.coords, dims, name) for k, name in enumerate(outputs)]
