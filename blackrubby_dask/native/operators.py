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
    is_usual: bool
    """Whether a search has it by default."""
    own_slot: int | None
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


class Own(str):
    """The name of a user's function, which stands as a token's `op`.

    Its body is a program of the variable 0.
    """

    body: tuple[Any, ...]

    @classmethod
    def of(cls, name: str, body: tuple[Any, ...]) -> "Own":
        own = cls(name)
        own.body = body
        return own


class _Table(dict[str, Operator]):
    def __missing__(self, name: str) -> Operator:
        if not isinstance(name, Own):
            raise KeyError(name)
        return OWN_SLOTS[0]._replace(name=name, text=name)


_ROWS = [_operator(code, row) for code, row in enumerate(catalog["operators"])]

OWN_SLOTS = [operator for operator in _ROWS if operator.own_slot is not None]
"""What the core calls a user's functions."""

TABLE = _Table({operator.name: operator for operator in _ROWS if operator.own_slot is None})
"""Every operator by name, in the order of their codes."""

FUNCTIONS = tuple(name for name, operator in TABLE.items() if operator.kind == "function")

OPERATORS: tuple[str, ...] = tuple(catalog["choices"][: -len(OWN_SLOTS)])
"""What a search can be allowed to use, in the order of their bits. Those of the own slots follow."""

USUAL_OPERATORS = tuple(name for name in OPERATORS if name not in TABLE or TABLE[name].is_usual)

ALIASES = {alias: operator.text for operator in TABLE.values() for alias in operator.aliases}
"""Other spellings of the names in `OPERATORS`."""
