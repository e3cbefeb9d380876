"""Parquet files, a few row groups at a time."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from ..data.kinds import LABEL, NUMBER, kind_of
from .paths import File

_PART_ROWS = 2**18


def is_parquet(file: File) -> bool:
    """By its content: a name such as `t.parquet.gzip` tells of the compression inside."""
    with file.raw() as opened:
        starts_so = opened.read(4) == b"PAR1"
        return starts_so and opened.seek(file.size - 4) > 0 and opened.read(4) == b"PAR1"


@dataclass(frozen=True)
class Parquet:
    file: File
    names: tuple[str, ...]
    parts: Sequence[Sequence[int]]
    size: int
    """About how many bytes it takes in memory."""
    schema: pa.Schema

    @classmethod
    def open(cls, file: File) -> Self:
        with file.raw() as opened:
            reader = pq.ParquetFile(opened)
        groups, rows = reader.metadata.num_row_groups, reader.metadata.num_rows
        step = max(1, _PART_ROWS * groups // max(rows, 1))
        parts = [tuple(range(first, min(first + step, groups))) for first in range(0, groups, step)]
        index = (reader.schema_arrow.pandas_metadata or {}).get("index_columns", [])
        # An unnamed pandas index is no column of the user's.
        names = tuple(
            name for name in reader.schema_arrow.names if not (name in index and name.startswith("__"))
        )
        return cls(file, names, parts or [()], 8 * rows * len(names), reader.schema_arrow)

    def kind(self, name: str) -> str | None:
        own = self.schema.field(name).type
        return None if pa.types.is_null(own) else kind_of(pd.Series([], dtype=pd.ArrowDtype(own)))

    def cells(self, name: str) -> list[str | None]:
        """The distinct texts of the first part. A column of another type has none."""
        if self.kind(name) != LABEL:
            return []
        return self.read(self.parts[0], {}, {name: name})[name].dropna().astype(str).unique().tolist()

    def read(self, part: Sequence[int], numbers: Mapping[str, str], texts: Mapping[str, str]) -> pd.DataFrame:
        """The mappings go from the result's names to the file's."""
        with self.file.raw() as opened:
            table = pq.ParquetFile(opened).read_row_groups(part, list({*numbers.values(), *texts.values()}))
        frame = table.to_pandas(ignore_metadata=True, types_mapper=pd.ArrowDtype)
        for own in numbers.values():
            if self.kind(own) not in (NUMBER, None):
                raise ValueError(
                    f"Column {own!r} of {self.file} is not numeric: its type is {table[own].type}. Leave it "
                    f"out with --drop {own!r}."
                )
        columns = {name: frame[own].to_numpy(np.float64, na_value=np.nan) for name, own in numbers.items()}
        return pd.DataFrame(
            columns | {name: frame[own] for name, own in texts.items()}, pd.RangeIndex(len(table))
        )
