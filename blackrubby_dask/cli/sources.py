"""The files behind a command's DATA, as one frame."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Any

import dask.dataframe as dd
import dask.utils
import fsspec
import numpy as np
import pandas as pd
import pyarrow.parquet as pq
from fsspec.utils import infer_compression

from .. import native
from .delimited import Delimited
from .names import find

_PARQUET_SUFFIXES = {".parquet", ".parq", ".pq"}
_DATA_SUFFIXES = _PARQUET_SUFFIXES | {".csv", ".tsv"}
_PARQUET_PART_ROWS = 2**18
DRAW = "__draw__"
"""A column of uniform numbers that follow from each row's place, for holding rows out."""


@dataclass(frozen=True)
class Parquet:
    url: str
    names: tuple[str, ...]
    groups: tuple[tuple[int, ...], ...]
    size: int

    @classmethod
    def open(cls, url: str) -> "Parquet":
        with fsspec.open(url, expand=False) as file:
            reader = pq.ParquetFile(file)
        metadata = reader.metadata
        step = max(1, _PARQUET_PART_ROWS * metadata.num_row_groups // max(metadata.num_rows, 1))
        groups = tuple(
            tuple(range(i, min(i + step, metadata.num_row_groups)))
            for i in range(0, metadata.num_row_groups, step)
        )
        index = (reader.schema_arrow.pandas_metadata or {}).get("index_columns", [])
        # An unnamed pandas index is no column of the user's.
        names = tuple(
            name for name in reader.schema_arrow.names if not (name in index and name.startswith("__"))
        )
        return cls(url, names, groups, 8 * metadata.num_rows * len(names))

    def offsets(self) -> Sequence[Any]:
        return self.groups or [()]

    def read(
        self, offset: Sequence[int], numbers: Mapping[str, str], texts: Mapping[str, str]
    ) -> pd.DataFrame:
        with fsspec.open(self.url, expand=False) as file:
            table = pq.ParquetFile(file).read_row_groups(offset, list({*numbers.values(), *texts.values()}))
        frame = table.to_pandas(ignore_metadata=True, types_mapper=pd.ArrowDtype)
        for own in numbers.values():
            if not (pd.api.types.is_numeric_dtype(frame[own]) or pd.api.types.is_bool_dtype(frame[own])):
                raise ValueError(
                    f"Column {own!r} of {self.url} is not numeric: its type is {table[own].type}. Leave it "
                    f"out with --drop {own!r}."
                )
        columns = {name: frame[own].to_numpy(np.float64, na_value=np.nan) for name, own in numbers.items()}
        return pd.DataFrame(columns | {name: frame[own] for name, own in texts.items()})


class Source:
    def __init__(
        self, patterns: Sequence[str], known: Sequence[str], encoding: str, decimal: str | None
    ) -> None:
        self.urls = {url: size for pattern in patterns for url, size in _expand(pattern).items()}
        self._files = [
            Parquet.open(url)
            if _suffix(url) in _PARQUET_SUFFIXES
            else Delimited.open(url, size, known, encoding, decimal)
            for url, size in self.urls.items()
        ]

    @property
    def names(self) -> list[str]:
        """Those of the first file. A column without a name is a row number, or empty."""
        return [name for name in self._files[0].names if name]

    @property
    def size(self) -> int:
        return sum(file.size * (8 if infer_compression(file.url) else 1) for file in self._files)

    def find(self, name: str) -> str:
        return find(name, self.names, self._files[0].url)

    def frame(self, numbers: Sequence[str], texts: Sequence[str] = ()) -> Any:
        """A Dask frame of these columns, and `DRAW`. A text column is named `DRAW` plus its name."""
        parts = [
            (
                file,
                offset,
                {n: find(n, file.names, file.url) for n in numbers},
                {DRAW + n: find(n, file.names, file.url) for n in texts},
            )
            for file in self._files
            for offset in file.offsets()
        ]
        meta = dict.fromkeys(numbers, np.float64) | dict.fromkeys(parts[0][3], object) | {DRAW: np.float64}
        return dd.from_map(_read, parts, range(len(parts)), meta=meta, enforce_metadata=False, label="read")


def _read(part: tuple[Any, ...], number: int) -> pd.DataFrame:
    file, *arguments = part
    frame = file.read(*arguments).reset_index(drop=True)
    draws = pd.Series(native.hashes(np.arange(len(frame)), number) / 2.0**64, name=DRAW)
    return pd.concat([frame, draws], axis=1)


def _suffix(url: str) -> str:
    path = PurePosixPath(url.lower())
    return (path.with_suffix("") if infer_compression(url) else path).suffix


def location(path: str) -> str:
    """One spelling for each file, by which a worker finds it too."""
    filesystem, name = fsspec.url_to_fs(path)
    return name if "file" in filesystem.protocol else filesystem.unstrip_protocol(name)


def _expand(pattern: str) -> dict[str, int]:
    filesystem, name = fsspec.url_to_fs(pattern)
    if filesystem.isdir(name):
        found = {
            path: details
            for path, details in filesystem.find(name, detail=True).items()
            if _suffix(path) in _DATA_SUFFIXES
            and not any(part[:1] in "._" for part in path[len(name) :].split("/") if part)
        }
        if partitioned := [path for path in found if "=" in path[len(name) :].rpartition("/")[0]]:
            raise ValueError(
                f"{partitioned[0]} keeps a column in its folder's name, which would be lost. To fit without "
                f"it, give a glob such as '{pattern}/**/*.parquet'."
            )
    else:
        found = (
            {name: filesystem.info(name)} if filesystem.isfile(name) else filesystem.glob(name, detail=True)
        )
    files = {
        location(filesystem.unstrip_protocol(path)): details["size"]
        for path, details in found.items()
        if details["type"] != "directory"
    }
    if not files:
        raise FileNotFoundError(f"No CSV or Parquet file was found at {pattern}.")
    return {url: files[url] for url in sorted(files, key=dask.utils.natural_sort_key)}
