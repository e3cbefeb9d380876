"""Saved models: one JSON document, from which loading builds only the records listed here."""

import base64
import dataclasses
import hashlib
import json
import math
import os
from typing import Any

import fsspec
import numpy as np

from . import __version__
from .additive import (
    BackfittingSymbolicRegressor,
    Loss,
    RecursiveSymbolicRegressor,
    StagewiseSymbolicRegressor,
    loss_from_config,
)
from .additive.library import Basis
from .additive.model import Additive, Term
from .additive.sparse import SymbolicRegressor
from .base import Fit, Regressor
from .black.design import Columns, Design, Kernel, Scaler
from .black.influence import RidgeEnsemble
from .black.model import FusedModel
from .data import Schema
from .ensembles import FormulaEnsemble
from .files import replacing
from .formula import Formula, parse
from .fused import BlackRubbyRegressor, Fused
from .intervals import Calibration
from .native import Token
from .resampling import BootstrapResult
from .symbolic import Front, RubbyRegressor

FORMAT_VERSION = 1
MAX_FILE_BYTES = 2**31

# These names, and the records' field names, are the format. Changing one needs a new version and a migration.
_ESTIMATORS: dict[str, type[Regressor]] = {
    "BlackRubbyRegressor": BlackRubbyRegressor,
    "RubbyRegressor": RubbyRegressor,
    "SymbolicRegressor": SymbolicRegressor,
    "StagewiseSymbolicRegressor": StagewiseSymbolicRegressor,
    "BackfittingSymbolicRegressor": BackfittingSymbolicRegressor,
    "RecursiveSymbolicRegressor": RecursiveSymbolicRegressor,
}
_RECORDS: dict[str, Any] = {
    "additive": Additive,
    "basis": Basis,
    "bootstrap": BootstrapResult,
    "calibration": Calibration,
    "columns": Columns,
    "design": Design,
    "fit": Fit,
    "formula": Formula,
    "formula_ensemble": FormulaEnsemble,
    "front": Front,
    "fused": Fused,
    "kernel": Kernel,
    "ridge": FusedModel,
    "ridge_ensemble": RidgeEnsemble,
    "scaler": Scaler,
    "schema": Schema,
    "term": Term,
}
_RECORD_NAMES = {cls: name for name, cls in _RECORDS.items()}
_DTYPES = {"float64": "<f8", "int64": "<i8"}

Path = str | os.PathLike[str]


def _encode(value: Any) -> Any:
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float) and not math.isfinite(value):
        return {"type": "float", "value": repr(value)}
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, np.ndarray):
        dtype = "float64" if value.dtype.kind == "f" else "int64"
        data = base64.b64encode(value.astype(_DTYPES[dtype]).tobytes()).decode()
        return {"type": "array", "dtype": dtype, "shape": list(value.shape), "data": data}
    if type(value) in _RECORD_NAMES:
        names = getattr(value, "_fields", None) or [field.name for field in dataclasses.fields(value)]
        return {"type": _RECORD_NAMES[type(value)], **{name: _encode(getattr(value, name)) for name in names}}
    if isinstance(value, tuple) and value and isinstance(value[0], Token):
        return {"type": "program", "tokens": [[op, column, float(number)] for op, column, number in value]}
    if isinstance(value, list | tuple):
        items = [_encode(item) for item in value]
        return items if isinstance(value, list) else {"type": "tuple", "items": items}
    if isinstance(value, dict):
        return {"type": "dict", "items": [[key, _encode(item)] for key, item in value.items()]}
    if isinstance(value, Loss):
        return {"type": "loss", "config": _encode(value.to_config())}
    if isinstance(value, Regressor):
        name = next(name for name, cls in _ESTIMATORS.items() if isinstance(value, cls))
        return {
            "type": "estimator",
            "class": name,
            "parameters": _encode(_plain_parameters(value)),
            "fit": _encode(value._fit),
        }
    raise TypeError(f"Cannot save {value!r}: a {type(value).__name__} is not plain data.")


def _plain_parameters(estimator: Regressor) -> dict[str, Any]:
    def plain(value: Any) -> Any:
        if isinstance(value, np.random.Generator | np.random.RandomState):
            return None
        if isinstance(value, Formula) or hasattr(value, "free_symbols"):
            return parse(value, estimator._fit.schema.names).to_text()
        if isinstance(value, str) or not hasattr(value, "__iter__"):
            return value
        return (tuple if isinstance(value, tuple) else list)(map(plain, value))

    return {name: plain(value) for name, value in estimator.get_params(deep=False).items()}


def _decode(node: Any) -> Any:
    if not isinstance(node, dict):
        return [_decode(item) for item in node] if isinstance(node, list) else node
    match node["type"]:
        case "float":
            return float(node["value"])
        case "array":
            values = np.frombuffer(base64.b64decode(node["data"], validate=True), _DTYPES[node["dtype"]])
            return values.reshape(node["shape"]).astype(node["dtype"])
        case "program":
            return tuple(Token(op, column, number) for op, column, number in node["tokens"])
        case "tuple":
            return tuple(map(_decode, node["items"]))
        case "dict":
            return {key: _decode(item) for key, item in node["items"]}
        case "loss":
            return loss_from_config(_decode(node["config"]))
        case "estimator":
            estimator = _ESTIMATORS[node["class"]](**_decode(node["parameters"]))
            estimator._state = _decode(node["fit"])
            return estimator
    return _RECORDS[node["type"]](**{name: _decode(field) for name, field in node.items() if name != "type"})


def _digest(content: Any) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()


def save(model: Any, path: Path, **storage_options: Any) -> None:
    content = _encode(model)
    document = {
        "format_version": FORMAT_VERSION,
        "written_by": f"blackrubby-dask {__version__}",
        "sha256": _digest(content),
    }
    data = json.dumps(document | {"content": content}, allow_nan=False).encode()
    if len(data) > MAX_FILE_BYTES:
        raise ValueError(f"The model would take {len(data):,} bytes; the limit is {MAX_FILE_BYTES:,}.")
    with replacing(path, **storage_options) as file:
        file.write(data)


def load(path: Path, **storage_options: Any) -> Any:
    """The estimator or bootstrap result that `save` wrote to a path or an fsspec URL."""
    filesystem, name = fsspec.url_to_fs(os.fspath(path), **storage_options)
    if (size := filesystem.size(name) or 0) > MAX_FILE_BYTES:
        raise ValueError(f"{path} has {size:,} bytes; the limit for a saved model is {MAX_FILE_BYTES:,}.")
    try:
        document = json.loads(filesystem.cat_file(name))
        version = document["format_version"]
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        raise ValueError(f"{path} is damaged, or is not a saved model: {error!r}.") from None
    if version != FORMAT_VERSION:
        raise ValueError(
            f"{path} has format version {version!r}, but blackrubby-dask {__version__} reads version "
            f"{FORMAT_VERSION}. If it comes from a newer release, upgrade."
        )
    try:
        if document["sha256"] != _digest(document["content"]):
            raise ValueError("it is damaged, as its checksum does not match")
        return _checked(_decode(document["content"]))
    except (ValueError, LookupError, TypeError, AttributeError, ArithmeticError, RecursionError) as error:
        cause = error if isinstance(error, ValueError) else f"it is damaged ({error!r})"
        raise ValueError(f"Cannot load {path}: {cause}") from None


def _checked(model: Any) -> Any:
    """One prediction shows that the parts fit together."""
    if not isinstance(model, Regressor | BootstrapResult):
        raise TypeError("it holds no model")
    schema = model._fit.schema if isinstance(model, Regressor) else model.schema
    with np.errstate(all="ignore"):
        model.predict(np.ones((1, len(schema.names))))
    return model
