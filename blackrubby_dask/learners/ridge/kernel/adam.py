"""The optimiser of the kernel's parameters."""

from collections.abc import Mapping

import numpy as np

from ....native import Array

# Short memories, as a run has only dozens or hundreds of steps.
_MOMENTUM, _SMOOTHING = 0.8, 0.95


class Adam:
    """Updates `values` in place. The rate holds for half of `steps`, then falls to zero.

    The entries of a row of the `by_row` parameter share one step size, which keeps the step's direction.
    """

    def __init__(
        self,
        values: Mapping[str, Array],
        rates: Mapping[str, float],
        steps: int,
        warmup: int = 1,
        by_row: str = "",
    ) -> None:
        self._values = values
        self._rates = rates
        self._steps = steps
        self._warmup = warmup
        self._by_row = by_row
        self._means: dict[str, Array] = {name: np.zeros_like(value) for name, value in values.items()}
        self._squares: dict[str, Array] = {name: np.zeros_like(value) for name, value in values.items()}
        self._taken = 0

    def step(self, gradients: Mapping[str, Array]) -> None:
        schedule = min(1, 2 * (1 - self._taken / self._steps), (self._taken + 1) / self._warmup)
        self._taken += 1
        for name, gradient in gradients.items():
            square = (gradient**2).mean(axis=1, keepdims=True) if name == self._by_row else gradient**2
            self._means[name] += (1 - _MOMENTUM) * (gradient - self._means[name])
            self._squares[name] += (1 - _SMOOTHING) * (square - self._squares[name])
            size = np.sqrt(self._squares[name] / (1 - _SMOOTHING**self._taken)) + 1e-8
            value = self._values[name]
            value -= schedule * self._rates[name] / (1 - _MOMENTUM**self._taken) * self._means[name] / size
