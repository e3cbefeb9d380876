"""The document around a model: its version and checksum."""

import hashlib
import json
import os
from collections.abc import Callable
from typing import Any, TypeVar

import fsspec
import numpy as np

from ..data import Schema
from ..statistics.spread import Spread
from ..version import __version__
from .files import replacing
from .migrations import migrate
from .records import CONTENT, FORMAT_VERSION, SavedEstimator

MAX_FILE_BYTES = 2**31

Path = str | os.PathLike[str]
T = TypeVar("T")


def _digest(content: Any) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()


def write(saved: SavedEstimator | Spread, path: Path, **storage_options: Any) -> None:
    content = CONTENT.write(saved)
    document = {
        "format_version": FORMAT_VERSION,
        "written_by": f"blackrubby-dask {__version__}",
        "sha256": _digest(content),
    }
    data = json.dumps(document | {"content": content}, allow_nan=False).encode()
    if len(data) > MAX_FILE_BYTES:
        raise ValueError(f"The model would take {len(data):,} bytes; the limit is {MAX_FILE_BYTES:,}.")
    with replacing(path, **storage_options) as file:
        file.write(data)


def read(path: Path, build: Callable[[SavedEstimator | Spread], T], **storage_options: Any) -> T:
    """`build` of the file's content. Whatever fails in either is reported as a fault of the file."""
    filesystem, name = fsspec.url_to_fs(os.fspath(path), **storage_options)
    if (size := filesystem.size(name) or 0) > MAX_FILE_BYTES:
        raise ValueError(f"{path} has {size:,} bytes; the limit for a saved model is {MAX_FILE_BYTES:,}.")
    try:
        document = json.loads(filesystem.cat_file(name))
        version = document["format_version"]
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        raise ValueError(f"{path} is damaged, or is not a saved model: {error!r}.") from None
    if version not in range(1, FORMAT_VERSION + 1):
        raise ValueError(
            f"{path} has format version {version!r}, but blackrubby-dask {__version__} reads versions up to "
            f"{FORMAT_VERSION}. If it comes from a newer release, upgrade."
        )
    try:
        if document["sha256"] != _digest(document["content"]):
            raise ValueError("it is damaged, as its checksum does not match")
        return build(CONTENT.read(migrate(document["content"], version)))
    except (ValueError, LookupError, TypeError, AttributeError, ArithmeticError, RecursionError) as error:
        cause = error if isinstance(error, ValueError) else f"it is damaged ({error!r})"
        raise ValueError(f"Cannot load {path}: {cause}") from None


def check_parts(predict: Callable[[Any], Any], schema: Schema) -> None:
    """One prediction shows that the parts of a loaded model fit together."""
    with np.errstate(all="ignore"):
        predict(np.ones((1, len(schema.names))))
