"""The files behind a command's DATA."""

import io
import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import IO, Any
from urllib.parse import unquote

import dask.utils
import fsspec
import pyarrow as pa
from fsspec.implementations.local import LocalFileSystem
from fsspec.utils import infer_compression

_DATA_NAME = re.compile(
    r".*\.(csv|tsv|parquet|parq|pq)(\.(gz|gzip|bz2|xz|lzma|zst|lz4|snappy))?|.*\.zip", re.I
)
# fsspec would need another package for each of these.
_ARROW_CODECS = {".zst": "zstd", ".lz4": "lz4", ".gzip": "gzip"}
_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"


@dataclass(frozen=True)
class File:
    """It holds its file system, which a URL would not always name in full, and a worker can open it."""

    filesystem: Any
    path: str
    size: int
    archive: str = ""

    def __str__(self) -> str:
        return f"{self.path} in {self.archive}" if self.archive else self.path

    @property
    def is_compressed(self) -> bool:
        return bool(self.archive or self._codec or infer_compression(self.path))

    @property
    def _codec(self) -> str | None:
        return _ARROW_CODECS.get(PurePosixPath(self.path).suffix.lower())

    @property
    def partition(self) -> dict[str, str | None]:
        """The columns that its folders name, as in `month=3/`."""
        pairs = (folder.partition("=") for folder in self.path.split("/")[:-1])
        return {
            unquote(name): None if text == _HIVE_NULL else unquote(text)
            for name, equals, text in pairs
            if name and equals
        }

    def raw(self) -> IO[bytes]:
        return self.filesystem.open(self.path, "rb")

    @contextmanager
    def decompressed(self) -> Iterator[IO[bytes]]:
        with self.filesystem.open(self.path, "rb", compression=None if self._codec else "infer") as file:
            yield io.BufferedReader(pa.input_stream(file, self._codec)) if self._codec else file


def note(message: str) -> None:
    print(f"blackrubby-dask: note: {message}", file=sys.stderr)


def identity(filesystem: Any, path: str) -> str:
    """One spelling for each file."""
    return (
        os.path.realpath(path)
        if isinstance(filesystem, LocalFileSystem)
        else filesystem.unstrip_protocol(path)
    )


def expand(pattern: str) -> list[File]:
    """A file, the data files in a folder or a zip archive, or what a glob matches."""
    filesystem, name = fsspec.url_to_fs(pattern)
    if filesystem.isdir(name):
        files = _in_folder(filesystem, name)
    elif filesystem.isfile(name):
        files = [File(filesystem, name, filesystem.size(name))]
    else:
        matches = filesystem.glob(name, detail=True)
        files = [
            file
            for path in _in_order(matches)
            for file in (
                _in_folder(filesystem, path)
                if filesystem.isdir(path) and "**" not in name
                else _files(filesystem, {path: matches[path]})
            )
        ]
    files = [member for file in files for member in _unzipped(file)]
    if not files:
        raise FileNotFoundError(f"No CSV or Parquet file was found at {pattern}.")
    return files


def _in_order(paths: Any) -> list[str]:
    return sorted(paths, key=dask.utils.natural_sort_key)


def _files(filesystem: Any, found: dict[str, Any], archive: str = "") -> list[File]:
    return [
        File(
            filesystem,
            path,
            filesystem.size(path) if found[path].get("islink") else found[path]["size"],
            archive,
        )
        for path in _in_order(found)
        if found[path]["type"] != "directory"
    ]


def _visible(filesystem: Any, folder: str) -> dict[str, Any]:
    """Names that start with a dot or an underscore are other programs' bookkeeping."""
    found = filesystem.find(folder, withdirs=True, detail=True)
    # A link to a folder is not followed, as it could lead in a circle. It stays, to be named as skipped.
    return {
        path: details
        for path, details in found.items()
        if (details["type"] != "directory" or (details.get("islink") and path != folder))
        and not re.search(r"(^|/)[._]", path[len(folder) :])
    }


def _in_folder(filesystem: Any, folder: str, archive: str = "") -> list[File]:
    visible = _visible(filesystem, folder)
    data = {path: details for path, details in visible.items() if _DATA_NAME.fullmatch(path)}
    if skipped := _in_order(path[len(folder) :].lstrip("/") for path in visible.keys() - data.keys()):
        note(
            f"skipped what is not named as CSV or Parquet in {archive or folder}: {', '.join(skipped[:10])}"
            + ", ..." * (len(skipped) > 10)
        )
    return _files(filesystem, data, archive)


def _unzipped(file: File) -> list[File]:
    if not file.path.lower().endswith(".zip"):
        return [file]
    archive = fsspec.filesystem(
        "zip", fo=fsspec.core.OpenFile(file.filesystem, file.path), skip_instance_cache=True
    )
    members = _visible(archive, "")
    return _files(archive, members, str(file)) if len(members) == 1 else _in_folder(archive, "", str(file))
