"""The core's table of operators, `native/operators/table.zig`."""

from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

from .binding import catalog


class Operator(NamedTuple):
    name: str
    """What a `Token` calls it."""
    code: int
    kind: Literal["function", "infix", "notation"]
    """Notation is numbers, variables and signs, which cannot be forbidden."""
    arity: int
    holds_number: bool
    text: str
    """What users call it."""
    numpy: str
    """For a function, Python source for a callable, given `np` and `scipy.special`."""
    sympy: str
    """For a function, text that `sympify` makes a callable of."""
    aliases: tuple[str, ...]
    shorthands: Mapping[str, float]
    """Values of the token's number that have names of their own, such as `sqrt`."""


def _operator(code: int, row: dict[str, Any]) -> Operator:
    shorthands = {shorthand["name"]: float(shorthand["value"]) for shorthand in row["shorthands"]}
    converted: dict[str, Any] = {"aliases": tuple(row["aliases"]), "shorthands": shorthands}
    return Operator(code=code, **row | converted)


TABLE = {row["name"]: _operator(code, row) for code, row in enumerate(catalog["operators"])}
"""Every operator by name, in the order of their codes."""

FUNCTIONS = tuple(name for name, operator in TABLE.items() if operator.kind == "function")

OPERATORS: tuple[str, ...] = tuple(catalog["choices"])
"""What a search can be allowed to use, in the order of their bits."""

ALIASES = {alias: operator.text for operator in TABLE.values() for alias in operator.aliases}
"""Other spellings of the names in `OPERATORS`."""
