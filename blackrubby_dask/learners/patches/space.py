"""The coordinates in which rows are neighbours."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from ... import native
from ...native import Array

_SEGMENTS = 32
# In ranges: how far a coordinate goes on beyond the rows, so that the patches fade there.
_REACH = 100
# A label is a random point in so many dimensions, which share one length scale.
_LABEL_DIMENSIONS = 3
_PREDICTION = -1


@dataclass(frozen=True)
class Space:
    """A number lies halfway between its value and its rank. The global prediction counts as one more."""

    numbers: Array
    knots: Array
    levels: Array
    labels: Array
    """The columns that tell labels apart."""

    @classmethod
    def of(cls, x: Array, prediction: Array, labels: Sequence[int], ignored: Sequence[int]) -> Self:
        values = np.column_stack([x, prediction])
        numbers = np.setdiff1d(np.flatnonzero(np.ptp(values, axis=0) > 0), [*labels, *ignored])
        ordered = np.sort(values[:, numbers], axis=0).T
        knots = ordered[:, np.linspace(0, len(x) - 1, _SEGMENTS + 1).astype(np.intp)]
        ranks = [c.searchsorted(k) + c.searchsorted(k, "right") for c, k in zip(ordered, knots, strict=True)]
        spans = knots[:, -1:] - knots[:, :1]
        deviations = spans * ((ordered - knots[:, :1]) / spans).std(axis=1, keepdims=True)
        levels = (np.reshape(ranks, knots.shape) / len(x) * 3**0.5 + (knots - knots[:, :1]) / deviations) / 2
        levels -= levels[:, _SEGMENTS // 2, None].copy()
        numbers[numbers == x.shape[1]] = _PREDICTION
        return cls(numbers, _extended(knots), _extended(levels), np.array(labels, np.intp))

    @property
    def owners(self) -> Array:
        """For each coordinate, the number or label that it belongs to."""
        return np.repeat(np.arange(len(self.numbers) + len(self.labels)), self._widths)

    @property
    def _widths(self) -> list[int]:
        return [1] * len(self.numbers) + [_LABEL_DIMENSIONS] * len(self.labels)

    def keeping(self, is_kept: Array) -> "Space":
        """`is_kept` has an entry for each owner."""
        numbers, labels = np.split(is_kept, [len(self.numbers)])
        return Space(self.numbers[numbers], self.knots[numbers], self.levels[numbers], self.labels[labels])

    def __call__(self, x: Array, prediction: Array) -> Array:
        values = x[:, self.numbers]
        values[:, self.numbers == _PREDICTION] = prediction[:, None]
        points = np.empty((len(x), sum(self._widths)), np.float32, order="F")
        points[:, : len(self.numbers)] = native.warp(self.knots, self.levels, values)
        for k, column in enumerate(self.labels.tolist()):
            bits = (
                native.hashes(np.ascontiguousarray(x[:, column]).view(np.uint64), 0)
                .view(np.uint16)
                .reshape(-1, 4)
            )
            start = len(self.numbers) + k * _LABEL_DIMENSIONS
            points[:, start : start + _LABEL_DIMENSIONS] = bits[:, :_LABEL_DIMENSIONS] / 2.0**15
        return points


def _extended(steps: Array) -> Array:
    reach = _REACH * (steps[:, -1:] - steps[:, :1])
    return np.hstack([steps[:, :1] - reach, steps, steps[:, -1:] + reach])
