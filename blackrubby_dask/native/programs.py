"""Stack programs, in Python and in the core's layout."""

from collections.abc import Iterable
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import DTypeLike

from .binding import Array, call, ffi, lib, readable, table
from .limits import MAX_PLAIN_EXPONENT, PROGRAM_CAPACITY
from .operators import TABLE

_NAMES = list(TABLE)
_CODES = {name: operator.code for name, operator in TABLE.items()}
_TOKEN = np.dtype([("op", np.uint32), ("index", np.uint32), ("value", np.float64)])


class Token(NamedTuple):
    """One step of a program. `scale`, `shift` and `power` take their second operand from `value`."""

    op: str
    column: int = 0
    value: float = 0.0

    @property
    def arity(self) -> int:
        return TABLE[self.op].arity

    @property
    def is_tunable(self) -> bool:
        """Whole and half exponents are structure. Any other number can be fitted, unless `column` pins it."""
        if self.column:
            return False
        if self.op == "power":
            return abs(self.value) > MAX_PLAIN_EXPONENT or 2 * self.value % 1 != 0
        return TABLE[self.op].holds_number


Program = tuple[Token, ...]


class Programs:
    """Several programs, packed end to end."""

    def __init__(self, tokens: Array, ends: Array) -> None:
        self._tokens = np.ascontiguousarray(tokens, _TOKEN)
        self._ends = np.ascontiguousarray(ends, np.uintp)

    @classmethod
    def pack(cls, programs: Iterable[Program]) -> Self:
        tokens: list[tuple[int, int, float]] = []
        ends = []
        for program in programs:
            tokens += [(_CODES[op], column, value) for op, column, value in program]
            ends.append(len(tokens))
        return cls(np.array(tokens, _TOKEN), np.array(ends, np.uintp))

    @classmethod
    def room(cls, count: int) -> Self:
        """Space for the core to write `count` programs into."""
        return cls(np.empty(count * PROGRAM_CAPACITY, _TOKEN), np.zeros(count, np.uintp))

    def __len__(self) -> int:
        return len(self._ends)

    def head(self, count: int) -> "Programs":
        return Programs(self._tokens[: self._ends[count - 1] if count else 0].copy(), self._ends[:count])

    def unpack(self) -> list[Program]:
        tokens = [Token(_NAMES[code], column, value) for code, column, value in self._tokens.tolist()]
        return [tuple(tokens[start:end]) for start, end in pairwise([0, *self._ends.tolist()])]

    def describe(self) -> Any:
        buffers = ffi.from_buffer("br_token[]", self._tokens), ffi.from_buffer("size_t[]", self._ends)
        return ffi.new("br_programs *", (*buffers, len(self._ends), len(self._tokens)))

    def evaluate(self, x: Array, dtype: DTypeLike = np.float64, out: Array | None = None) -> Array:
        """One column for each program, computed in `float64` or `float32`."""
        function = {"float64": lib.br_evaluate, "float32": lib.br_evaluate_single}[np.dtype(dtype).name]
        if out is None:
            out = np.empty((len(x), len(self)), dtype, order="F")
        elif out.dtype != dtype or not out.flags.writeable:
            raise ValueError(f"The output must be a writable array of {np.dtype(dtype).name}.")
        call(function, self.describe(), readable(x, dtype), out)
        return out

    @cached_property
    def tunable_count(self) -> int:
        """How many numbers fitting may move, in all of the programs."""
        return sum(token.is_tunable for program in self.unpack() for token in program)

    def tune(self, rows: tuple[Array, Array, Array]) -> Array:
        """Fits the numbers in place by weighted least squares, and returns each loss over y's variance."""
        losses = np.empty(len(self))
        with table(*rows) as described:
            call(lib.br_tune, self.describe(), described, losses)
        return losses

    def hazards(self, rows: tuple[Array, Array, Array], outposts: tuple[Array, Array, Array]) -> Array:
        """Whether each does what the rows cannot vouch for; `br_hazards` in the header has the details."""
        found = np.empty(len(self), np.uint32)
        with table(*rows) as described, table(*outposts) as made_up:
            call(lib.br_hazards, self.describe(), described, made_up, found)
        return found.astype(bool)

    def differentiate(self, x: Array) -> Array:
        """The only program's values, then its derivatives by each of its tunable numbers."""
        out = np.empty((len(x), 1 + self.tunable_count), order="F")
        call(lib.br_differentiate, self.describe(), readable(x), out)
        return out
