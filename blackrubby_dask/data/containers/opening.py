"""X, y, weights and groups, from any containers, as one table."""

import warnings
from typing import Any

import dask
import numpy as np
from sklearn.exceptions import DataConversionWarning

from ...execution import Sources
from ..reader import Reader
from ..schema import Schema, Targets
from ..table import TITLES, Pieces, Table
from . import pairing
from .tabular import (
    MAX_COLUMNS,
    is_pandas_like,
    is_xarray,
    kinds_of,
    matched,
    normalize,
    require_numeric,
    schema_of,
    with_text_read,
)


def open_table(
    x: Any,
    y: Any,
    weights: Any = None,
    groups: Any = None,
    *,
    nan_policy: str,
    fitted: tuple[Schema, str] | None = None,
    order: Any = None,
) -> Table:
    """Aligns the inputs by position. With `fitted`, a schema and its model's name, X is matched to it."""
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    others = {"y": y, "weights": weights, "groups": groups, "order": order}
    others = {role: value for role, value in others.items() if value is not None}
    if is_xarray(x) and (is_xarray(y) or hasattr(x, "data_vars")):
        from .grids import flatten

        (schema, sources, pieces), targets = flatten(x, others, nan_policy, fitted), _targets(y)
    else:
        given = {"x": x} | others
        schema, x = _inputs(x, y, fitted)
        vectors = {role: _vector(value, TITLES[role]) for role, value in others.items()}
        (sources, pieces), targets = _pieces({"x": x} | vectors, given), _targets(vectors["y"])
    return Table(schema, pieces, sources, Reader(schema, nan_policy), targets=targets)


def _targets(y: Any) -> Targets:
    if hasattr(y, "data_vars"):
        return Targets(
            tuple(map(str, y.data_vars)), tuple(_attributes(y[name]) for name in y.data_vars), True
        )
    if is_xarray(y):
        return Targets(("" if y.name is None else str(y.name),), (_attributes(y),))
    width = len(y.columns) if is_pandas_like(y) and y.ndim == 2 else y.shape[1] if y.ndim == 2 else 1
    names = tuple(map(str, y.columns)) if width > 1 and is_pandas_like(y) else ("",) * width
    if width == 0:
        raise ValueError("y has no columns.")
    return Targets(names, ({},) * width, width > 1)


def _attributes(variable: Any) -> dict[str, Any]:
    """As plain data, which can be saved."""
    plain = {str(name): np.asarray(value) for name, value in variable.attrs.items()}
    return {
        name: value.tolist() if value.dtype.kind in "biufU" else str(value) for name, value in plain.items()
    }


def _inputs(x: Any, y: Any, fitted: tuple[Schema, str] | None) -> tuple[Schema, Any]:
    if is_xarray(x) and x.ndim == 2:
        from .grids import as_matrix

        return as_matrix(x, getattr(y, "shape", None) or np.shape(y), fitted)
    x = normalize(x, "X")
    schema, x = (fitted[0], matched(x, *fitted)) if fitted else (schema_of(x), x)
    if not 0 < len(schema.names) <= MAX_COLUMNS:
        raise ValueError(
            f"X has {len(schema.names)} feature(s) (shape=({len(x)}, {len(schema.names)})) while a minimum "
            f"of 1 is required, and the limit is {MAX_COLUMNS:,}."
        )
    return schema if fitted else with_text_read(x, schema.with_kinds(kinds_of(x))), x


def _vector(value: Any, role: str) -> Any:
    if hasattr(value, "data_vars"):
        raise TypeError(f"{role} is a Dataset, so X must be xarray data too.")
    value = normalize(value, role)
    if value.ndim == 2:
        width = len(value.columns) if is_pandas_like(value) else value.shape[1]
        if is_pandas_like(value) and value.columns.has_duplicates:
            raise ValueError(f"{role} has two columns of one name.")
        if width != 1 and role != "y":
            raise ValueError(f"{role} must have one value for each row, but it has {width} columns.")
        if role == "y" and width == 1 and isinstance(value, np.ndarray):
            message = "A column-vector y was passed when a 1d array was expected; it is read as one."
            warnings.warn(message, DataConversionWarning, stacklevel=5)
    if role not in ("groups", "order"):
        require_numeric(value, role)
    return value


def _pieces(inputs: dict[str, Any], given: dict[str, Any]) -> tuple[Sources, dict[str, Pieces]]:
    lazy = {role: value for role, value in inputs.items() if dask.is_dask_collection(value)}
    held = {role: value for role, value in inputs.items() if role not in lazy}
    pieces = {role: Pieces([value], [len(value)]) for role, value in held.items()}
    indexed = {role: value for role, value in held.items() if is_pandas_like(value)}
    for role, value in given.items():
        if is_xarray(value):
            # The coordinate along its rows, if it has one, is its index.
            along = [d for d in value.dims if value.sizes[d] == len(inputs[role])][0]
            indexed |= {role: value.indexes[along]} if along in value.indexes else {}
    described = pairing.describe(list(indexed.values()), has_others=bool(lazy))
    runs = {role: [run] for role, run in zip(indexed, described, strict=True)}
    if not lazy:
        pairing.require_one_order(runs)
        return Sources(), pieces
    from .lazy import split

    counted = split(lazy, has_others=bool(indexed))
    pairing.require_one_order(runs | counted.runs)
    pairing.require_shared_shuffles(
        dict.fromkeys(held, frozenset[str]()) | counted.shuffles, runs | counted.runs
    )
    return counted.sources, pieces | counted.pieces
