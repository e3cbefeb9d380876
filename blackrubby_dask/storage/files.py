"""Writing a file so that a failure leaves the old one whole."""

import glob
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import IO, Any

import fsspec
from fsspec.implementations.local import LocalFileSystem


def replacing(path: str | os.PathLike[str], **storage_options: Any) -> AbstractContextManager[IO[bytes]]:
    """A binary file that replaces `path`, local or an fsspec URL, once the block succeeds."""
    filesystem, name = fsspec.url_to_fs(os.fspath(path), **storage_options)
    if filesystem.isdir(name):
        raise IsADirectoryError(f"{path} is a folder; give the name of a file.")
    if not isinstance(filesystem, LocalFileSystem):
        return _replacing_remote(filesystem, name)
    target = Path(name)
    # A pipe or a device has no content to keep, and must not be replaced by a file.
    return (
        target.open("wb") if target.exists() and not target.is_file() else _replacing_local(target.resolve())
    )


def _draft_name(name: str) -> str:
    return f"{name}.{uuid.uuid4().hex[:8]}.part"


@contextmanager
def _replacing_local(target: Path) -> Iterator[IO[bytes]]:
    if not target.parent.is_dir():
        raise FileNotFoundError(f"The folder for {target} does not exist.")
    draft, old = Path(_draft_name(str(target))), target.stat() if target.exists() else None
    try:
        # Never more readable than the old file, even for a moment.
        draft.touch(0o600 if old else 0o666, exist_ok=False)
        with draft.open("wb") as file:
            yield file
            if not file.closed:
                file.flush()
                os.fsync(file.fileno())
        if old and old.st_nlink > 1:
            # Renaming would leave the file's other names with the old content.
            shutil.copyfile(draft, target)
            return
        if old:
            with suppress(PermissionError, AttributeError):
                os.chown(draft, old.st_uid, old.st_gid)
            draft.chmod(old.st_mode)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def _replacing_remote(filesystem: Any, name: str) -> Iterator[IO[bytes]]:
    draft = _draft_name(name)
    try:
        with filesystem.open(draft, "wb") as file:
            yield file
        # `mv` would take brackets or stars in the name for a pattern.
        (filesystem.cp_file if glob.has_magic(name) else filesystem.mv)(draft, name)
    finally:
        if filesystem.exists(draft):
            filesystem.rm_file(draft)
