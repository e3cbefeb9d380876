"""The expression type that every estimator uses."""

import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from ..native import Array, Program, Programs
from . import infix
from .names import column_name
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

    def __post_init__(self) -> None:
        if len(self.program) > MAX_TOKENS:
            raise ValueError(f"The formula has {len(self.program):,} tokens; the limit is {MAX_TOKENS:,}.")
        if not all(math.isfinite(token.value) for token in self.program):
            raise ValueError("A formula's numbers must be finite.")

    @cached_property
    def _packed(self) -> Programs:
        return Programs.pack([self.program])

    def __getstate__(self) -> dict[str, Any]:
        return {"program": self.program, "names": self.names, "is_positional": self.is_positional}

    @property
    def size(self) -> int:
        """The number of operators, variables and constants. A square, cube or root is one operator."""
        return size_of(self.program)

    @property
    def variables(self) -> tuple[str, ...]:
        """The names of the columns in use."""
        return tuple(self.names[i] for i in sorted({t.column for t in self.program if t.op == "variable"}))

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
        x = np.asarray(self._columns_of(X), dtype)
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

    def to_text(self, digits: int | None = None) -> str:
        """Infix text, with numbers cut to `digits` significant digits if given."""
        return infix.to_text(self.program, self.names, digits)

    def to_python(self) -> str:
        """The source of a NumPy function `formula`, with one argument for each column."""
        return infix.to_python(self.program, self.names)

    def to_sympy(self) -> Any:
        """A SymPy expression, with a symbol for each column in use."""
        from .symbolic import to_sympy

        return to_sympy(self.program, self.names)

    def to_latex(self, digits: int | None = None) -> str:
        """LaTeX for maths mode, with numbers cut to `digits` significant digits if given."""
        from .symbolic import to_latex

        return to_latex(self.program, self.names, digits)

    def __str__(self) -> str:
        return self.to_text()

    def __repr__(self) -> str:
        return f"Formula({self.to_text()!r})"

    def _repr_latex_(self) -> str:
        return f"$\\displaystyle {self.to_latex(digits=5)}$"
