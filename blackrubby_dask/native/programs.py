"""Stack programs, in Python and in the core's layout."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import DTypeLike

from .binding import Array, call, ffi, lib, readable, table
from .limits import MAX_PLAIN_EXPONENT, PROGRAM_CAPACITY
from .operators import OWN_SLOTS, TABLE, Own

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


def expanded(program: Program) -> Program:
    """With the body of each of a user's functions in its place."""
    if not any(isinstance(token.op, Own) for token in program):
        return program
    stack: list[Program] = []
    for token in program:
        operands = sum([stack.pop() for _ in range(token.arity)][::-1], ())
        if isinstance(token.op, Own):
            stack.append(sum((operands if step.op == "variable" else (step,) for step in token.op.body), ()))
        else:
            stack.append((*operands, token))
    return stack[0]


def own_in(operators: Iterable[str]) -> tuple[Own, ...]:
    return tuple(dict.fromkeys(op for op in operators if isinstance(op, Own)))


class Programs:
    """Several programs, packed end to end."""

    def __init__(self, tokens: Array, ends: Array, own: Sequence[Own] = ()) -> None:
        self._tokens = np.ascontiguousarray(tokens, _TOKEN)
        self._ends = np.ascontiguousarray(ends, np.uintp)
        self._own = own

    @classmethod
    def pack(cls, programs: Iterable[Program], own: Sequence[Own] | None = None) -> Self:
        """`own` gives the user's functions their slots. Their bodies follow the programs."""
        programs = list(programs)
        own = own_in(token.op for program in programs for token in program) if own is None else own
        codes = (
            _CODES | {name: slot.code for name, slot in zip(own, OWN_SLOTS, strict=False)} if own else _CODES
        )
        tokens: list[tuple[int, int, float]] = []
        ends = []
        for program in (*programs, *(name.body for name in own)):
            tokens += [(codes[op], column, value) for op, column, value in program]
            ends.append(len(tokens))
        return cls(np.array(tokens, _TOKEN), np.array(ends, np.uintp), own)

    @classmethod
    def room(cls, count: int) -> Self:
        """Space for the core to write `count` programs into."""
        return cls(np.empty(count * PROGRAM_CAPACITY, _TOKEN), np.zeros(count, np.uintp))

    def __len__(self) -> int:
        return len(self._ends) - len(self._own)

    def head(self, count: int, own: Sequence[Own]) -> "Programs":
        """The first programs that the core wrote."""
        tokens, ends = self._tokens[: self._ends[count - 1] if count else 0].copy(), self._ends[:count]
        if not own:
            return Programs(tokens, ends)
        bodies = Programs.pack([], own)
        return Programs(np.append(tokens, bodies._tokens), np.append(ends, bodies._ends + len(tokens)), own)

    def unpack(self) -> list[Program]:
        names = [*_NAMES, *self._own]
        tokens = [Token(names[code], column, value) for code, column, value in self._tokens.tolist()]
        return [tuple(tokens[start:end]) for start, end in pairwise([0, *self._ends[: len(self)].tolist()])]

    def describe(self) -> Any:
        buffers = ffi.from_buffer("br_token[]", self._tokens), ffi.from_buffer("size_t[]", self._ends)
        return ffi.new("br_programs *", (*buffers, len(self), len(self._tokens), len(self._own)))

    def evaluate(self, x: Array, dtype: DTypeLike = np.float64, out: Array | None = None) -> Array:
        """One column for each program, computed in `float64` or `float32`."""
        if self._own:
            return Programs.pack(map(expanded, self.unpack())).evaluate(x, dtype, out)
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

    def breaches(self, units: Array) -> Array:
        """How many constants with units each needs; `br_breaches` in the header has the details."""
        counts = np.empty(len(self), np.uint32)
        call(lib.br_breaches, self.describe(), readable(units), counts)
        return counts

    def form_slopes(self, x: Array, constants: Array) -> Array:
        """The only program's values, then its derivatives by the constants: its further variables."""
        out = np.empty((len(x), 1 + constants.shape[-1]), order="F")
        for_each_row = np.broadcast_to(constants, (len(x), constants.shape[-1]))
        call(lib.br_form_slopes, self.describe(), readable(x), readable(for_each_row), out)
        return out

    def fit_form(
        self, rows: tuple[Array, Array, Array], rules: Array, starts: Array, steps: int
    ) -> tuple[Array, Array]:
        """Where each row of `starts` leads, and the losses there."""
        values, losses = starts.astype(np.float64), np.empty(len(starts))
        with table(*rows) as described:
            call(lib.br_form_fit, self.describe(), described, readable(rules), steps, values, losses)
        return values, losses
