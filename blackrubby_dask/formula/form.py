"""A formula whose constants have names."""

import difflib
import math
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

from ..native import MAX_TUNED_TOKENS, Array, Own, Program, Programs, Token
from ..native.limits import MAX_CONSTANTS
from ..native.programs import expanded
from .formula import Formula
from .parsing import parse_freely
from .tree import WITH_NUMBER, fold, start_of

# Shorter names resemble each other by chance.
_SHORTEST_MISSPELT = 3
# As difflib counts: one letter in four may be wrong, or two swapped.
_ALIKE = 0.75


@dataclass(frozen=True)
class Form:
    program: Program
    """Its variables are the columns, and then the constants."""
    columns: tuple[str, ...]
    constants: tuple[str, ...]

    @classmethod
    def parse(
        cls,
        source: Any,
        columns: Sequence[str],
        declared: Collection[str] = (),
        own: Sequence[Own] = (),
        is_e_free: bool = True,
    ) -> Self:
        """Names that are `declared` to be constants are not suspected of being misspelt columns."""
        program, constants = parse_freely(source, columns, own, is_e_free)
        form = cls(program, tuple(columns), constants)
        if len(program) > MAX_TUNED_TOKENS or len(constants) > MAX_CONSTANTS:
            raise ValueError(
                f"The formula has {len(program)} parts and {len(constants)} constants; "
                f"the limits are {MAX_TUNED_TOKENS} and {MAX_CONSTANTS}."
            )
        for name in constants:
            if name not in declared and (meant := form._meant_by(name)):
                raise ValueError(
                    f"The formula uses {name!r}, which is not a column. Did you mean {meant!r}? "
                    "If it is a constant, rename it, or give it a start."
                )
        if constants and not declared:
            form.require_column()
        return form

    def require_column(self) -> None:
        if not self.used:
            raise ValueError(
                f"The formula uses no column: it would fit {list(self.constants)} as constants. "
                f"The columns are {list(self.columns)[:50]}."
            )

    def _meant_by(self, name: str) -> str | None:
        for k, column in enumerate(self.columns):
            own, other = (re.sub(r"[\W_]", "", each.casefold()) for each in (name, column))
            is_used, is_short = k in self.used, min(len(own), len(other)) < _SHORTEST_MISSPELT
            stem = re.fullmatch(r"(\D+)\d+", name)
            if stem and re.fullmatch(rf"{re.escape(stem[1])}\d+", column):
                return column
            if not (is_used or is_short) and other.startswith(own):
                return column
            if own == other and not (is_used and is_short):
                return column
            # Beside `time`, `time0` and `time_half` are usual constants.
            if is_short or (is_used and re.fullmatch(rf"{re.escape(column)}(\d+|_.*)", name)):
                continue
            if own[0] == other[0] and difflib.SequenceMatcher(None, own, other).ratio() >= _ALIKE:
                return column
        return None

    @classmethod
    def of_numbers(cls, formula: Formula) -> tuple[Self, list[float]]:
        """With a name for each fitted number; and their values."""
        tokens: list[Token] = []
        values: list[float] = []
        stem = "c"
        while any(re.fullmatch(rf"{stem}\d+", name) for name in formula.names):
            stem += "_"
        for token in formula.program:
            if not token.is_tunable or len(values) == MAX_CONSTANTS:
                tokens.append(token)
                continue
            tokens.insert(
                start_of(tuple(tokens), len(tokens)) if token.op == "scale" else len(tokens),
                Token("variable", len(formula.names) + len(values)),
            )
            tokens += [Token(WITH_NUMBER[token.op])] if token.op in WITH_NUMBER else []
            values.append(token.value)
        # They are numbered as they are read.
        width = len(formula.names)
        order = [token.column - width for token in tokens if token.op == "variable" and token.column >= width]
        tokens = [
            t._replace(column=width + order.index(t.column - width))
            if t.op == "variable" and t.column >= width
            else t
            for t in tokens
        ]
        names = tuple(f"{stem}{k + 1}" for k in range(len(values)))
        return cls(tuple(tokens), formula.names, names), [values[k] for k in order]

    @cached_property
    def packed(self) -> Programs:
        return Programs.pack([self.program])

    @cached_property
    def used(self) -> list[int]:
        """The columns in use."""
        return sorted({t.column for t in self.program if t.op == "variable" and t.column < len(self.columns)})

    @cached_property
    def is_linear(self) -> list[bool]:
        """For each constant, whether it is one of a set that the form is linear in, all at once."""
        chosen: set[int] = set()

        def degree(op: str, first: float, second: float = 0) -> float:
            if op in ("add", "sub", "neg"):
                return max(first, second)
            return first + second if op == "mul" or not (second or (first and op != "div")) else math.inf

        for k in range(len(self.columns), len(self.columns) + len(self.constants)):
            chosen.add(k)
            if fold(self.program, lambda column: float(column in chosen), lambda _: 0.0, degree) > 1:
                chosen.remove(k)
        return [len(self.columns) + k in chosen for k in range(len(self.constants))]

    def bound(self, values: Sequence[float] | Array) -> Program:
        """With numbers for the constants. One that is NaN stays a variable."""
        width = len(self.columns)
        return tuple(
            Token("constant", value=float(values[t.column - width]))
            if t.op == "variable" and t.column >= width and not math.isnan(values[t.column - width])
            else t
            for t in self.program
        )

    def __str__(self) -> str:
        return str(Formula(expanded(self.program), (*self.columns, *self.constants)))
