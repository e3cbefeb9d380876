"""The expression type that every estimator uses."""

import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, DTypeLike

from ..native import Array, Program, Programs
from . import infix
from .names import column_name
from .python import to_python
from .readings import Reading
from .tree import size_of

MAX_TOKENS = 100_000


@dataclass(frozen=True, repr=False)
class Formula:
    """An immutable expression over named columns. Every operator has its ordinary meaning.

    `str(formula)` is infix text with every digit, in which unusual names stand in backticks.
    """

    program: Program
    names: tuple[str, ...]
    is_positional: bool = field(default=False, compare=False)
    """Whether the names only number the columns of an array, and so match no frame's."""
    readings: tuple[Reading, ...] = field(default=(), compare=False)
    """How each variable is read off a column, unless all are bare columns."""

    def __post_init__(self) -> None:
        if len(self.program) > MAX_TOKENS:
            raise ValueError(f"The formula has {len(self.program):,} tokens; the limit is {MAX_TOKENS:,}.")
        if not all(math.isfinite(token.value) for token in self.program):
            raise ValueError("A formula's numbers must be finite.")

    @cached_property
    def _packed(self) -> Programs:
        return Programs.pack([self.program])

    def __getstate__(self) -> dict[str, Any]:
        return {
            "program": self.program,
            "names": self.names,
            "is_positional": self.is_positional,
            "readings": self.readings,
        }

    @property
    def size(self) -> int:
        """The number of operators, variables and constants. A square, cube or root is one operator."""
        return size_of(self.program)

    @property
    def variables(self) -> tuple[str, ...]:
        """The names of the columns in use."""
        return tuple(dict.fromkeys(self._readings[k].column for k in self._used))

    @property
    def columns(self) -> tuple[str, ...]:
        """The names of all the columns, in the order that `to_python` takes them."""
        return tuple(dict.fromkeys(reading.column for reading in self._readings))

    @property
    def _used(self) -> list[int]:
        return sorted({token.column for token in self.program if token.op == "variable"})

    @cached_property
    def _readings(self) -> tuple[Reading, ...]:
        return self.readings or tuple(Reading(name, "value") for name in self.names)

    def evaluate(self, X: ArrayLike, dtype: DTypeLike = np.float64) -> Array:
        """The formula's value for each row.

        Parameters
        ----------
        X : array or frame of shape (n_samples, n_features)
            In memory. A frame's columns are matched by name.
        dtype : {float64, float32}, default=float64

        Returns
        -------
        ndarray of shape (n_samples,)
        """
        x = np.asarray(self._read(X) if self.readings else self._columns_of(X), dtype)
        if x.ndim == 1 and len(self.names) == 1:
            x = x[:, None]
        if x.ndim != 2 or x.shape[1] != len(self.names):
            raise ValueError(f"Expected rows of {len(self.names)} columns, not an array of shape {x.shape}.")
        return self._packed.evaluate(x, dtype)[:, 0]

    __call__ = evaluate

    def _columns_of(self, X: Any) -> Any:
        given = getattr(X, "column_names", None) or getattr(X, "columns", ())
        labels = {column_name(label): label for label in given}
        if self.is_positional or labels.keys().isdisjoint(self.names):
            return X
        return np.column_stack([X[labels.get(name, name)] for name in self.names])

    def _read(self, X: Any) -> Array:
        names = self.columns
        frame = X.to_pandas() if hasattr(X, "column_names") else X
        frame = frame if hasattr(frame, "columns") else pd.DataFrame(frame).infer_objects()
        labels = {column_name(label): label for label in frame.columns}
        if self.is_positional or labels.keys().isdisjoint(names):
            if len(labels) != len(names):
                raise ValueError(f"Expected rows of {len(names)} columns, not of {len(labels)}.")
            labels = dict(zip(names, labels.values(), strict=True))
        x = np.zeros((len(frame), len(self.names)), order="F")
        for k in self._used:
            x[:, k] = self.readings[k](frame[labels.get(self.readings[k].column, self.readings[k].column)])
        return x

    def to_text(self, digits: int | None = None) -> str:
        """Infix text, with numbers cut to `digits` significant digits if given."""
        return infix.to_text(self.program, self.names, digits)

    def to_python(self) -> str:
        """The source of a NumPy function `formula`, with one argument for each column."""
        return to_python(self.program, self._readings)

    def to_sympy(self) -> Any:
        """A SymPy expression, with a symbol for each column, and functions that read labels and dates."""
        from .symbolic import to_sympy

        return to_sympy(self.program, self._readings)

    def to_latex(self, digits: int | None = None) -> str:
        """LaTeX for maths mode, with numbers cut to `digits` significant digits if given."""
        from .symbolic import to_latex

        return to_latex(self.program, self._readings, digits)

    def __str__(self) -> str:
        return self.to_text()

    def __repr__(self) -> str:
        return f"Formula({self.to_text()!r})"

    def _repr_latex_(self) -> str:
        return f"$\\displaystyle {self.to_latex(digits=5)}$"
