"""A model's function of rows, made safe for any piece of input."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from ...execution import guarded, run_each
from ...native import Array
from ..kinds import to_codes
from ..reader import column_titles, finite_rows
from ..schema import Schema

_TASK_ROWS = 25_000


@dataclass(frozen=True)
class RowFunction:
    """`function` maps codes to `outputs` columns. They have gaps only if the policy is to learn those."""

    function: Callable[[Array], Array]
    outputs: int
    schema: Schema
    nan_policy: str

    def __call__(self, piece: Any) -> Array:
        x = to_codes(piece, self.schema.names, self.schema.kinds)
        out = np.empty((len(x), self.outputs))
        # Slices keep a function's temporary arrays in the cache, however large the piece.
        step = max(256, 2**17 // x.shape[1])
        for start in range(0, len(x), step):
            part, target = x[start : start + step], out[start : start + step]
            finite = None
            if not np.isfinite(part).all():
                finite = finite_rows(part, column_titles(self.schema.names), self.nan_policy)
                finite = None if self.nan_policy == "learn" else finite
                target[:] = np.nan
            rows: Any = slice(None) if finite is None else finite
            if finite is None or finite.any():
                target[rows] = self.function(part[rows]).reshape(-1, self.outputs)
        return out

    def in_task(self, version: str, piece: Any) -> Array:
        return guarded(version, ("predict",), self, piece)

    def in_memory(self, x: Any) -> Array:
        if len(x) <= _TASK_ROWS:
            return self._slice(x, slice(0, len(x)))
        # Equal tasks, and an even number of them, leave no core idle at the end.
        ends = np.linspace(0, len(x), 2 * -(-len(x) // (2 * _TASK_ROWS)) + 1).astype(int)
        calls = [partial(self._slice, x, slice(*pair)) for pair in pairwise(ends.tolist())]
        return np.concatenate(run_each("predict", calls, local=True))

    def _slice(self, x: Any, rows: slice) -> Array:
        return self(getattr(x, "iloc", x)[rows])
