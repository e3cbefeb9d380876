"""Where each constant's values stand in one vector.

A constant has one value, or one for each label of a column.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from ...formula import Form
from ...native import Array, Programs


class PerLabel(NamedTuple):
    column: int
    constants: tuple[int, ...]
    codes: Array
    """Sorted."""
    texts: tuple[str, ...]

    def places(self, x: Array) -> Array:
        """Each row's label, or -1 for a new one."""
        places = np.minimum(self.codes.searchsorted(x[:, self.column]), len(self.codes) - 1)
        return np.where(self.codes[places] == x[:, self.column], places, -1)


@dataclass(frozen=True)
class Layout:
    form: Form
    per: tuple[PerLabel, ...] = ()
    """The one with the most values comes first."""

    @cached_property
    def owners(self) -> Array:
        """For each value, its constant."""
        sizes = {k: len(each.codes) for each in self.per for k in each.constants}
        count = len(self.form.constants)
        return np.repeat(np.arange(count), [sizes.get(k, 1) for k in range(count)])

    @cached_property
    def firsts(self) -> Array:
        return self.owners.searchsorted(np.arange(len(self.form.constants)))

    @cached_property
    def local(self) -> Array:
        """A row for each label of the first column: its own values.

        Given the others, they are independent.
        """
        if not self.per:
            return np.zeros((0, 0), np.intp)
        return np.arange(len(self.per[0].codes))[:, None] + self.firsts[list(self.per[0].constants)]

    @cached_property
    def common(self) -> Array:
        """The other values."""
        return np.setdiff1d(np.arange(len(self.owners)), self.local)

    def labels(self, x: Array) -> Array:
        """A column for each of `per`."""
        return np.array([each.places(x) for each in self.per], np.intp).reshape(-1, len(x)).T

    def indices(self, labels: Array) -> Array:
        """For each row of known labels, where each constant's value stands."""
        indices = np.tile(self.firsts, (len(labels), 1))
        for each, places in zip(self.per, labels.T, strict=False):
            indices[:, list(each.constants)] += places[:, None]
        return indices

    def usual(self, values: Array) -> Array:
        """For each constant, the median of its values, which a new label gets."""
        return (
            np.array([np.median(part) for part in np.split(values, self.firsts[1:])]) if self.per else values
        )

    def at(self, values: Array, x: Array) -> Array:
        """Each constant's value: for each row, or else for all."""
        if not self.per:
            return values
        labels = self.labels(x)
        chosen = values[self.indices(np.maximum(labels, 0))]
        for each, is_new in zip(self.per, labels.T < 0, strict=True):
            if is_new.any():
                chosen[np.ix_(is_new, each.constants)] = self.usual(values)[list(each.constants)]
        return chosen

    def slopes(self, values: Array, x: Array) -> Array:
        """The form's values, and then its derivative by each constant."""
        return self.form.packed.form_slopes(x, self.at(values, x))

    def predict(self, values: Array, x: Array) -> Array:
        constants = self.at(values, x)
        if self.per:
            return self.form.packed.evaluate(np.hstack([x, constants]))[:, 0]
        return Programs.pack([self.form.bound(constants)]).evaluate(x)[:, 0]

    @property
    def names(self) -> list[str]:
        texts = {k: each.texts for each in self.per for k in each.constants}
        return [
            name if text is None else f"{name}[{text}]"
            for k, name in enumerate(self.form.constants)
            for text in texts.get(k, [None])
        ]

    @property
    def order(self) -> Array:
        """That in which users read the values: by constant, and then by label, with numbers first."""
        order = np.arange(len(self.owners))
        for each in self.per:
            ranks = np.lexsort([each.texts, pd.to_numeric(list(each.texts), errors="coerce")])
            order[self.firsts[list(each.constants), None] + np.arange(len(ranks))] = (
                self.firsts[list(each.constants), None] + ranks
            )
        return order
