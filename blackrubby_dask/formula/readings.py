"""Variables that are read off a user's column: a label's indicator or constant, elapsed time, or a gap."""

import re
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from ..native import Array
from .infix import Verbatim, quote

OFFSET = r":\d\d(?:\.\d+)? ?(?:Z|[-+]\d\d:?\d\d)$"
"""The end of a date in text that has a zone."""
_JUDGED_CELLS = 100
# A whole number, an interval between two, or midnight. A label such as "1.1.0" keeps its zero.
_PADDED = r"^(-?\d+)\.0$|^([\[(]-?\d+)\.0(, -?\d+)\.0([\])])$| 00:00:00$"
_UNPADDED = r"\1\2\3\4"
_FLAGS = {"True": "1", "False": "0"}
RESPELLED = (".0", " 00:00:00", *_FLAGS)
"""`label_texts` changes no text that lacks these."""


def label_texts(labels: Iterable[Any]) -> pd.Series:
    """One spelling for each label, as a column with gaps holds 3 as 3.0, and a date may have a time of 0."""
    return pd.Series(labels).astype(str).str.replace(_PADDED, _UNPADDED, regex=True).replace(_FLAGS)


def plain(column: pd.Series) -> pd.Series:
    """Without the types that pandas can compute little on: periods, and Arrow's dates and nested ones."""
    own = getattr(column.dtype, "pyarrow_dtype", None)
    if own is not None and not (
        pa.types.is_string(own) or pa.types.is_large_string(own) or column.dtype.kind in "biuf"
    ):
        values = column.array.__arrow_array__().combine_chunks()
        if pa.types.is_dictionary(own):
            places = values.indices.cast(pa.int64()).fill_null(-1).to_numpy()
            return pd.Series(pd.Categorical.from_codes(places, values.dictionary.to_pandas()), column.index)
        column = values.to_pandas(date_as_object=False).set_axis(column.index)
    return column.dt.to_timestamp() if isinstance(column.dtype, pd.PeriodDtype) else column


class Reading(NamedTuple):
    column: str
    kind: str
    """`value`, `seconds`, `days`, `is`, `gap` or `lookup`."""
    argument: str = ""
    """The label, the origin of `days`, or the name of what is looked up."""
    fill: float | None = None
    """What a missing value counts as."""
    zone: str | None = None
    """That of dates which come without one."""
    table: tuple[tuple[str, float], ...] = ()
    """A value for each label. Any other gets `fill`."""

    @property
    def name(self) -> str:
        column = quote(self.column)
        texts = {
            "seconds": f"seconds({column})",
            "days": f"days({column} - {self.argument!r})",
            "is": f"({column} == {self.argument!r})",
            "gap": f"isna({column})",
            "lookup": f"{quote(self.argument)}[{column}]",
        }
        return Verbatim(texts[self.kind]) if self.kind in texts else self.column

    @property
    def function(self) -> str:
        """An identifier, which different labels may share."""
        stem = {"value": "filled", "days": "days_since", "gap": "isna", "lookup": "fitted"}.get(
            self.kind, self.kind
        )
        return re.sub(
            r"\W",
            "_",
            f"{stem} {self.argument}" if self.kind in ("is", "days", "lookup") else stem,
            flags=re.ASCII,
        )

    def __call__(self, values: Any) -> Array:
        series = plain(pd.Series(values))
        if self.kind == "is":
            series = label_texts(series) == self.argument
        elif self.kind == "lookup":
            series = label_texts(series).where(series.notna(), "").map(dict(self.table))
        elif self.kind == "gap":
            series = series.isna()
        elif self.kind == "days":
            series = (
                instants(series, self.zone) - pd.Timestamp(self.argument).tz_localize(None)
            ) / pd.Timedelta(days=1)
        elif self.kind == "seconds":
            series = pd.to_timedelta(series) / pd.Timedelta(seconds=1)
        return series.to_numpy(np.float64, na_value=np.nan if self.fill is None else self.fill)

    def to_python(self, argument: str) -> str:
        """The source of what a call computes, for the column as it was in training."""
        series = f"pd.Series({argument})"
        dates = f"pd.to_datetime({series}.astype(str), format='ISO8601', utc={bool(self.zone)})"
        texts = f"{series}.astype(str).str.replace({_PADDED!a}, {_UNPADDED!a}, regex=True).replace({_FLAGS})"
        source = {
            "value": series,
            "is": f"{texts}.eq({self.argument!a})",
            "gap": f"{series}.isna()",
            "lookup": f"{texts}.where({series}.notna(), '').map({dict(self.table)!a})",
            "days": f"(({dates} - pd.Timestamp({self.argument!a})) / pd.Timedelta(days=1))",
            "seconds": f"(pd.to_timedelta({series}) / pd.Timedelta(seconds=1))",
        }[self.kind]
        return f"{source}.to_numpy(np.float64, na_value={'np.nan' if self.fill is None else self.fill})"


def instants(column: pd.Series, zone: str | None) -> pd.Series:
    """In UTC, if the model's dates had a zone; else as their clocks show them."""
    if column.dtype.kind != "M":
        has_offsets = column[:_JUDGED_CELLS].astype(str).str.contains(OFFSET).any()
        column = pd.to_datetime(column, format="ISO8601", utc=bool(zone and has_offsets))
    if zone is None:
        return column.dt.tz_localize(None)
    if column.dt.tz is None:
        column = column.dt.tz_localize(
            zone, ambiguous=np.ones(len(column), bool), nonexistent="shift_forward"
        )
    return column.dt.tz_convert(None)
