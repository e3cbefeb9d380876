"""Variables that are read off a user's column: a label's indicator, elapsed time, or a gap."""

import re
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..native import Array
from .infix import Verbatim, quote


def label_texts(labels: Iterable[Any]) -> pd.Series:
    """One spelling for each label, as a column with gaps holds 3 as 3.0."""
    return pd.Series(labels).astype(str).str.replace(r"^(-?\d+)\.0$", r"\1", regex=True)


class Reading(NamedTuple):
    column: str
    kind: str
    """`value`, `seconds`, `days`, `is` or `gap`."""
    argument: str = ""
    """The label, or the origin of `days`."""
    fill: float | None = None
    """What a missing value counts as."""

    @property
    def name(self) -> str:
        column = quote(self.column)
        texts = {
            "seconds": f"seconds({column})",
            "days": f"days({column} - {self.argument!r})",
            "is": f"({column} == {self.argument!r})",
            "gap": f"isna({column})",
        }
        return Verbatim(texts[self.kind]) if self.kind in texts else self.column

    @property
    def function(self) -> str:
        """An identifier, which different labels may share."""
        stem = {"value": "filled", "days": "days_since", "gap": "isna"}.get(self.kind, self.kind)
        return re.sub(r"\W", "_", f"{stem} {self.argument}".strip(), flags=re.ASCII)

    @property
    def _spellings(self) -> list[str]:
        return [self.argument, *[f"{self.argument}.0"] * bool(re.fullmatch(r"-?\d+", self.argument))]

    def __call__(self, values: Any) -> Array:
        series = pd.Series(values)
        if self.kind == "is":
            series = series.astype(str).isin(self._spellings)
        elif self.kind == "gap":
            series = series.isna()
        elif self.kind == "days":
            series = (
                pd.to_datetime(series, utc=True) - pd.to_datetime(self.argument, utc=True)
            ) / pd.Timedelta(days=1)
        elif self.kind == "seconds":
            series = series / pd.Timedelta(seconds=1)
        return series.to_numpy(np.float64, na_value=np.nan if self.fill is None else self.fill)

    def to_python(self, argument: str) -> str:
        """The source of what a call computes."""
        series = f"pd.Series({argument})"
        source = {
            "value": series,
            "is": f"{series}.astype(str).isin({self._spellings!a})",
            "gap": f"{series}.isna()",
            "days": f"((pd.to_datetime({series}, utc=True) - pd.to_datetime({self.argument!a}, utc=True))"
            " / pd.Timedelta(days=1))",
            "seconds": f"({series} / pd.Timedelta(seconds=1))",
        }[self.kind]
        return f"{source}.to_numpy(np.float64, na_value={'np.nan' if self.fill is None else self.fill})"
