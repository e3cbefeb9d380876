"""Writing a file so that a failure leaves the old one whole."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any

import fsspec


@contextmanager
def replacing(path: str | os.PathLike[str], **storage_options: Any) -> Iterator[IO[bytes]]:
    """A binary file that replaces `path`, local or an fsspec URL, once the block succeeds."""
    filesystem, name = fsspec.url_to_fs(os.fspath(path), **storage_options)
    if filesystem.isdir(name):
        raise IsADirectoryError(f"{path} is a folder; give the name of a file.")
    draft = f"{name}.{uuid.uuid4().hex[:8]}.part"
    try:
        with filesystem.open(draft, "wb") as file:
            yield file
        filesystem.mv(draft, name)
    except BaseException:
        if filesystem.exists(draft):
            filesystem.rm_file(draft)
        raise
