"""Loads the build for this processor, and describes arrays to it."""

import json
import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any

import cffi
import numpy as np
from numpy.typing import DTypeLike, NDArray

Array = NDArray[Any]

_FOLDER = Path(__file__).parent / "lib"
ffi = cffi.FFI()
ffi.cdef((_FOLDER / "blackrubby.h").read_text())


def enum_names(name: str) -> list[str]:
    return [member.removeprefix("BR_").lower() for _, member in sorted(ffi.typeof(name).elements.items())]


def open_build(level: str) -> Any:
    return ffi.dlopen(str(next(_FOLDER.glob(f"*blackrubby_{level}.*"))))


def _choose_level(usable: list[str]) -> str:
    level = os.environ.get("BLACKRUBBY_KERNELS") or usable[-1]
    if level not in usable:
        raise RuntimeError(f"BLACKRUBBY_KERNELS is {level!r}, but this processor runs only {usable}.")
    return level


_baseline = open_build("baseline")
usable_levels = enum_names("br_level")[: _baseline.br_best_level() + 1]
kernel_level = _choose_level(usable_levels)
lib = open_build(kernel_level)
catalog: dict[str, Any] = json.loads(ffi.string(lib.br_catalog()))


def check(status: int) -> None:
    if status == lib.BR_OK:
        return
    if status == lib.BR_OUT_OF_MEMORY:
        raise MemoryError("The native core could not allocate its scratch space.")
    raise ValueError(f"The native core refused a call: {enum_names('br_status')[status].replace('_', ' ')}.")


def describe(array: Array) -> Any:
    """A `br_matrix` over a vector or matrix, which the caller keeps alive."""
    shape = array.shape if array.ndim == 2 else (*array.shape, 1)
    strides = [stride // array.itemsize for stride in array.strides] + [1]
    return ffi.new("br_matrix *", (ffi.cast("void *", array.ctypes.data), *shape, *strides[:2]))


def optional(array: Array | None) -> Array | None:
    return None if array is None else readable(array)


@contextmanager
def structure(name: str, *fields: Array | float | None) -> Iterator[Any]:
    """A C struct with each array as a `br_matrix`, valid within the block."""
    values = list(map(_as_argument, fields))
    yield ffi.new(f"{name} *", values)


def table(x: Array, y: Array, weights: Array | None) -> AbstractContextManager[Any]:
    return structure("br_table", readable(x), readable(y), optional(weights))


def readable(array: Array, dtype: DTypeLike = np.float64) -> Array:
    """`array` itself if the core can read it in place, or else a copy."""
    array = np.asarray(array, dtype=dtype)
    if array.ndim not in (1, 2):
        raise ValueError(f"Expected a vector or a matrix, not an array of shape {array.shape}.")
    return array if array.flags.aligned and min(array.strides) >= 0 else array.copy()


def call(function: Any, *arguments: Any) -> None:
    """Calls the core with each array as a `br_matrix`, and `None` as a null pointer."""
    check(function(*map(_as_argument, arguments)))


def _as_argument(value: Any) -> Any:
    return describe(value) if isinstance(value, np.ndarray) else ffi.NULL if value is None else value
