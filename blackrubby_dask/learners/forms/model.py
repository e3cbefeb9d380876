"""A fitted form, and its resamples."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from ...formula import Formula
from ...native import Array
from ...statistics.noise import Noise
from .errors import Errors
from .layout import Layout


@dataclass(frozen=True)
class FormModel:
    layout: Layout
    values: Array
    bounds: Array
    """A low and a high one for each constant."""
    errors: Errors
    noise: Noise

    @cached_property
    def formula(self) -> Formula:
        """A constant with a value for each label is one more variable, after the columns."""
        form, values = self.layout.form, self.values[self.layout.firsts]
        values[[k for each in self.layout.per for k in each.constants]] = np.nan
        return Formula(form.bound(values), (*form.columns, *form.constants * bool(self.layout.per)))

    def predict(self, x: Array) -> Array:
        return self.layout.predict(self.values, x) if self.layout.per else self.formula.evaluate(x)

    def table(self, alpha: float) -> pd.DataFrame:
        reaches, (low, high) = self.errors.reaches(alpha), self.bounds[:, self.layout.owners]
        columns = {
            "value": self.values,
            "std_error": self.errors.deviations,
            "lower": np.maximum(self.values - reaches, low),
            "upper": np.minimum(self.values + reaches, high),
        }
        return pd.DataFrame(columns, self.layout.names).iloc[self.layout.order]

    def covariance(self) -> pd.DataFrame:
        names, order = self.layout.names, self.layout.order
        return pd.DataFrame(self.errors.matrix(), names, names).iloc[order, order]


@dataclass(frozen=True)
class FormEnsemble:
    layout: Layout
    values: Array
    """A row for each member."""

    def __len__(self) -> int:
        return len(self.values)

    def predict(self, x: Array) -> Array:
        return np.column_stack([self.layout.predict(values, x) for values in self.values])
