"""Where predictions go: one file, or a folder of Parquet files. A failure leaves nothing behind."""

import uuid
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from typing import Any

import fsspec
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

from ..storage import replacing

Write = Callable[[pa.Table], None]


def writer(path: str, suffix: str) -> AbstractContextManager[Write]:
    if suffix == "/":
        return _folder(path)
    return _file(path, pyarrow.csv.CSVWriter if suffix == ".csv" else pyarrow.parquet.ParquetWriter)


@contextmanager
def _file(path: str, kind: Any) -> Iterator[Write]:
    with replacing(path) as file, ExitStack() as stack:
        opened: list[tuple[Any, pa.Schema]] = []

        def write(table: pa.Table) -> None:
            if not opened:
                opened.append((stack.enter_context(kind(file, table.schema)), table.schema))
            opened[0][0].write_table(table.cast(opened[0][1]))

        yield write


@contextmanager
def _folder(path: str) -> Iterator[Write]:
    filesystem, folder = fsspec.url_to_fs(path.rstrip("/"))
    if filesystem.isfile(folder) or (filesystem.exists(folder) and filesystem.ls(folder)):
        raise ValueError(f"{path} is not empty. Name a new folder, so that nothing is lost or mixed in.")
    draft, schemas = f"{folder}.{uuid.uuid4().hex[:8]}.partial", []

    def write(table: pa.Table) -> None:
        schemas.append(table.schema)
        with filesystem.open(f"{draft}/part-{len(schemas):06}.parquet", "wb") as file:
            pyarrow.parquet.write_table(table.cast(schemas[0]), file)

    filesystem.makedirs(draft)
    try:
        yield write
        if filesystem.exists(folder):
            filesystem.rmdir(folder)
        filesystem.mv(draft, folder, recursive=True)
    finally:
        if filesystem.exists(draft):
            filesystem.rm(draft, recursive=True)
