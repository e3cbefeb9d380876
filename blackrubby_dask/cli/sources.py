"""A command's files, as one frame."""

from collections.abc import Mapping, Sequence
from typing import Any

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow as pa

from ..data.kinds import DURATION, LABEL, NUMBER, is_date, zone_of
from .cells import to_numbers
from .contents import is_day_first, kind_of_text, to_dates
from .delimited import DATA, EMPTY, KIND, Delimited
from .names import find, fold
from .parquet import Parquet, is_parquet
from .paths import expand, identity

KEPT = "__kept__"
"""Stands before the name of a column that is read as it is, not as numbers."""
# The order of day and month is judged on so many files.
_JUDGED_FILES = 16


class Source:
    def __init__(
        self,
        patterns: Sequence[str],
        known: Sequence[str],
        encoding: str,
        decimal: str | None,
        dates: str | None = None,
    ) -> None:
        self._dates = dates
        files = [file for pattern in patterns for file in expand(pattern)]
        self.identities = {identity(file.filesystem, file.archive or file.path) for file in files} | {
            file.archive for file in files
        }
        self._tables = [
            Parquet.open(file) if is_parquet(file) else Delimited.open(file, known, encoding, decimal)
            for file in files
        ]

    @property
    def names(self) -> list[str]:
        """Those of the first file. A column without a name is a row number, or empty."""
        return [name for name in _names(self._tables[0]) if name]

    @property
    def constant_folders(self) -> set[str]:
        """The names of folders such as `year=2013` that all the files share."""
        first, *others = (table.file.partition for table in self._tables)
        shared = {name for name in first if all(other.get(name) == first[name] for other in others)}
        return shared - set(self._tables[0].names)

    def kind(self, name: str) -> str:
        """By the first file that has a value there."""
        if name not in self._tables[0].names:
            return kind_of_text([table.file.partition.get(name) for table in self._tables], ".")
        kinds = (table.kind(find([name], table.names, str(table.file))[name]) for table in self._tables)
        return next(filter(None, kinds), NUMBER)

    @property
    def size(self) -> int:
        return sum(table.size for table in self._tables)

    def find(self, name: str) -> str:
        return find([name], self.names, str(self._tables[0].file))[name]

    def columns(self, given: Sequence[str]) -> list[str]:
        """Names stand apart, or in one list with commas."""
        known = set(map(fold, self.names))
        wanted = [name for item in given for name in ([item] if fold(item) in known else item.split(","))]
        return list(dict.fromkeys(find(wanted, self.names, str(self._tables[0].file)).values()))

    def frame(
        self, kinds: Mapping[str, str], kept: Sequence[str] = (), *, keeps_empty_rows: bool = False
    ) -> Any:
        """A Dask frame of these columns and `KIND`."""
        orders = {name: self._day_first(name) for name, kind in kinds.items() if is_date(kind)}
        parts = []
        for table in self._tables:
            own = find([*kinds, *kept], _names(table), str(table.file))
            columns = {name: own[name] for name in kinds} | {KEPT + name: own[name] for name in kept}
            parts += [(table, part, columns) for part in table.parts]
        dtypes = {name: _dtype(kind) for name, kind in kinds.items()} | {KEPT + name: object for name in kept}
        return dd.from_map(
            _read,
            parts,
            args=[kinds, orders, keeps_empty_rows],
            meta=dtypes | {KIND: np.int64},
            enforce_metadata=False,
            label="read",
        )

    def _day_first(self, name: str) -> bool | None:
        cells: list[str | None] = []
        for table in self._tables[:: len(self._tables) // _JUDGED_FILES + 1]:
            own = find([name], _names(table), str(table.file))[name]
            if own not in table.names:
                cells.append(table.file.partition[own])
            else:
                cells += table.cells(own)
        return self._dates == "day-first" if self._dates else is_day_first(cells, f"Column {name!r}")


def _names(table: Parquet | Delimited) -> list[str]:
    return [*table.names, *(name for name in table.file.partition if name not in table.names)]


def _dtype(kind: str) -> Any:
    if is_date(kind):
        return pd.DatetimeTZDtype("us", zone) if (zone := zone_of(kind)) else "datetime64[us]"
    return {NUMBER: np.float64, LABEL: "string", DURATION: "timedelta64[us]"}[kind]


def _read(
    source: tuple[Any, Any, dict[str, str]],
    kinds: Mapping[str, str],
    day_first: Mapping[str, bool | None],
    keeps_empty_rows: bool,
) -> pd.DataFrame:
    table, part, columns = source
    stored = {name: own for name, own in columns.items() if own in table.names}
    numbers = {name: own for name, own in stored.items() if kinds.get(name) == NUMBER}
    frame = table.read(part, numbers, {name: own for name, own in stored.items() if name not in numbers})
    if KIND not in frame:
        frame = frame.assign(**{KIND: DATA})
    for name in columns.keys() - stored.keys():
        text = table.file.partition[columns[name]]
        if kinds.get(name) == NUMBER:
            (number,), strays = to_numbers(pa.array([text], pa.string()), ".")
            if len(strays):
                raise ValueError(
                    f"The folders of {name!r} hold numbers, but that of {table.file} is {text!r}."
                )
            frame[name] = pd.Series(number, frame.index, np.float64)
        else:
            frame[name] = pd.Series(text, frame.index, "string")
    for name, kind in kinds.items():
        if kind != NUMBER and pd.api.types.is_string_dtype(frame[name]):
            texts, place = frame[name].where(frame[KIND] == DATA), f"Column {name!r} of {table.file}"
            frame[name] = (
                to_dates(texts, kind, day_first[name], place) if is_date(kind) else texts.str.strip()
            )
    if not keeps_empty_rows:
        frame = frame[frame[KIND] != EMPTY]
    return frame.reset_index(drop=True)[[*columns, KIND]]
