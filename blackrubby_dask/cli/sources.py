"""A command's files, as one frame."""

from collections.abc import Sequence
from typing import Any

import dask.dataframe as dd
import numpy as np
import pandas as pd

from .. import native
from .delimited import DATA, EMPTY, KIND, Delimited
from .names import find, fold
from .parquet import Parquet, is_parquet
from .paths import expand, identity

DRAW = "__draw__"
"""A column of uniform numbers that follow from each row's place, for holding rows out."""
KEPT = "__kept__"
"""Stands before the name of a column that is read as it is, not as numbers."""


class Source:
    def __init__(
        self, patterns: Sequence[str], known: Sequence[str], encoding: str, decimal: str | None
    ) -> None:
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
        return [name for name in self._tables[0].names if name]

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
        self, numbers: Sequence[str], kept: Sequence[str] = (), *, keeps_empty_rows: bool = False
    ) -> Any:
        """A Dask frame of these columns, `KIND` and `DRAW`."""
        parts = []
        for table in self._tables:
            own, texts = (find(names, table.names, str(table.file)) for names in (numbers, kept))
            parts += [(table, part, own, {KEPT + name: texts[name] for name in kept}) for part in table.parts]
        meta = (
            dict.fromkeys(numbers, np.float64)
            | {KEPT + name: object for name in kept}
            | {KIND: np.int64, DRAW: np.float64}
        )
        return dd.from_map(
            _read,
            parts,
            range(len(parts)),
            args=[keeps_empty_rows, list(meta)],
            meta=meta,
            enforce_metadata=False,
            label="read",
        )


def _read(part: tuple[Any, ...], number: int, keeps_empty_rows: bool, order: list[str]) -> pd.DataFrame:
    table, *arguments = part
    frame = table.read(*arguments)
    if KIND not in frame:
        frame = frame.assign(**{KIND: DATA})
    elif not keeps_empty_rows:
        frame = frame[frame[KIND] != EMPTY]
    draws = pd.Series(native.hashes(np.arange(len(frame)), number) / 2.0**64, name=DRAW)
    return pd.concat([frame.reset_index(drop=True), draws], axis=1)[order]
