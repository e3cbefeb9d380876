"""The kinds of value that a record's field can hold. Each writes JSON, and checks what it reads."""

import base64
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ..formula import Verbatim
from ..learners.sparse.losses import Loss, loadable_config, loss_from_config
from ..native import Own, Token


class Kind(NamedTuple):
    write: Callable[[Any], Any]
    read: Callable[[Any], Any]
    name: str = ""
    holder: type = object
    """Of a record: its `type` in the file, and the class that holds it in memory."""


def _expect(node: Any, *types: type) -> Any:
    if type(node) not in types:
        raise TypeError(f"a {type(node).__name__} stands in place of a {types[0].__name__}")
    return node


def _scalar(kind: type) -> Kind:
    return Kind(kind, lambda node: _expect(node, kind))


def _write_real(value: float) -> Any:
    return float(value) if math.isfinite(value) else {"type": "float", "value": repr(float(value))}


def _read_real(node: Any) -> float:
    return float(node["value"] if isinstance(node, dict) else _expect(node, float, int))


def _array(dtype: str) -> Kind:
    stored = np.dtype(dtype).newbyteorder("<")

    def write(value: Any) -> Any:
        data = base64.b64encode(value.astype(stored).tobytes()).decode()
        return {"type": "array", "dtype": dtype, "shape": list(value.shape), "data": data}

    def read(node: Any) -> Any:
        if node["dtype"] != dtype:
            raise TypeError(f"an array of {node['dtype']} stands in place of one of {dtype}")
        return (
            np.frombuffer(base64.b64decode(node["data"], validate=True), stored)
            .reshape(node["shape"])
            .astype(dtype)
        )

    return Kind(write, read)


def _write_token(token: Token) -> list[Any]:
    """A user's function carries its body."""
    body = [PROGRAM.write(token.op.body)] if isinstance(token.op, Own) else []
    return [token.op, token.column, float(token.value), *body]


def _read_token(op: Any, column: Any, value: Any, body: Any = None) -> Token:
    name = TEXT.read(op) if body is None else Own.of(TEXT.read(op), PROGRAM.read(body))
    return Token(name, INTEGER.read(column), REAL.read(value))


FLAG, INTEGER, TEXT, REAL = _scalar(bool), _scalar(int), _scalar(str), Kind(_write_real, _read_real)
REALS, INTEGERS, SMALL_INTEGERS = _array("float64"), _array("int64"), _array("int8")
SINGLES, COUNTS, BYTES = _array("float32"), _array("uint32"), _array("uint8")
NAME = Kind(
    lambda name: [name] if isinstance(name, Verbatim) else str(name),
    lambda node: Verbatim(TEXT.read(*node)) if isinstance(node, list) else TEXT.read(node),
)
"""A variable's. One that is an expression, such as `isna(age)`, stands in a list."""
PROGRAM = Kind(
    lambda program: {
        "type": "program",
        "tokens": list(map(_write_token, program)),
    },
    lambda node: tuple(_read_token(*fields) for fields in node["tokens"]),
)


def optional(kind: Kind) -> Kind:
    return Kind(
        lambda value: None if value is None else kind.write(value),
        lambda node: None if node is None else kind.read(node),
    )


def each(kind: Kind) -> Kind:
    return Kind(
        lambda values: [kind.write(value) for value in values],
        lambda node: tuple(map(kind.read, _expect(node, list))),
    )


def by_name(kind: Kind) -> Kind:
    """A dictionary, in order."""
    return Kind(
        lambda values: {
            "type": "dict",
            "items": [[name, kind.write(value)] for name, value in values.items()],
        },
        lambda node: {TEXT.read(name): kind.read(item) for name, item in node["items"]},
    )


def _write_plain(value: Any) -> Any:
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float):
        return _write_real(value)
    if value is None or isinstance(value, bool | int | str):
        return value
    if isinstance(value, list | tuple):
        items = each(PLAIN).write(value)
        return items if isinstance(value, list) else {"type": "tuple", "items": items}
    if isinstance(value, dict):
        return {"type": "dict", "items": [[key, _write_plain(item)] for key, item in value.items()]}
    if isinstance(value, np.ndarray):
        return (REALS if value.dtype.kind == "f" else INTEGERS).write(value)
    if isinstance(value, Loss):
        return {"type": "loss", "config": _write_plain(loadable_config(value))}
    raise TypeError(f"Cannot save {value!r}: a {type(value).__name__} is not plain data.")


def _read_plain(node: Any) -> Any:
    if not isinstance(node, dict):
        return list(map(_read_plain, node)) if isinstance(node, list) else node
    match node["type"]:
        case "float":
            return _read_real(node)
        case "tuple":
            return each(PLAIN).read(node["items"])
        case "dict":
            return {key: _read_plain(item) for key, item in node["items"]}
        case "array":
            return (REALS if node["dtype"] == "float64" else INTEGERS).read(node)
        case "loss":
            return loss_from_config(_read_plain(node["config"]))
    raise TypeError(f"{node['type']!r} is not plain data")


PLAIN = Kind(_write_plain, _read_plain)
"""Whatever a parameter may be: numbers, text, collections of them, or a loss."""


def record(name: str, holder: type, /, **fields: Kind) -> Kind:
    """An object whose `type` is `name`. Each field is an attribute and an argument of `holder`."""

    def write(value: Any) -> Any:
        return {"type": name, **{field: kind.write(getattr(value, field)) for field, kind in fields.items()}}

    def read(node: Any) -> Any:
        if node["type"] != name:
            raise TypeError(f"{node['type']!r} stands in place of {name!r}")
        return holder(**{field: kind.read(node[field]) for field, kind in fields.items()})

    return Kind(write, read, name, holder)


def one_of(*records: Kind) -> Kind:
    named = {kind.name: kind for kind in records}
    return Kind(
        lambda value: next(kind for kind in records if isinstance(value, kind.holder)).write(value),
        lambda node: named[node["type"]].read(node),
    )
