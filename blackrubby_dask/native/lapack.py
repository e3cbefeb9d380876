"""Triangular factors by SciPy's LAPACK. Its Python wrappers hold the GIL, so we call its C entry points.

Matrices are column-major, `float32` or `float64`, and only their upper triangles count.
"""

import ctypes
from functools import cache, lru_cache
from typing import Any

import numpy as np
from scipy import LowLevelCallable
from scipy.linalg import cython_blas, cython_lapack

from .binding import Array, ffi

_capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


@cache
def _routine(name: str, arguments: int) -> Any:
    exported = LowLevelCallable.from_cython(cython_lapack if name[1:] != "trsm" else cython_blas, name)
    address = _capsule_pointer(exported.function, exported.signature.encode())
    return ffi.cast(f"void(*)({', '.join(['void *'] * arguments)})", address)


def _call(name: str, square: Array, *arguments: bytes | int | Array) -> None:
    def pointer(value: bytes | int | Array) -> Any:
        if not isinstance(value, np.ndarray):
            return ffi.new("char[]" if isinstance(value, bytes) else "int64_t *", value)
        if not (value.flags.f_contiguous and value.flags.writeable):
            raise ValueError("LAPACK needs writable, column-major arrays.")
        return ffi.from_buffer(value.T)

    if square.shape != (len(square), len(square)):
        raise ValueError(f"Expected a square matrix, not one of shape {square.shape}.")
    prefix = {"float32": "s", "float64": "d"}[square.dtype.name]
    _routine(prefix + name, len(arguments))(*map(pointer, arguments))


def cholesky(matrix: Array) -> bool:
    """Overwrites `matrix` with U, where UᵀU is the matrix. False if it is not positive definite."""
    status = np.zeros(1, np.int64)
    _call("potrf", matrix, b"U", len(matrix), matrix, len(matrix), status)
    return not status[0] and bool(np.isfinite(matrix.diagonal()).all())


def invert_factor(factor: Array) -> Array:
    """Overwrites a Cholesky factor with its inverse."""
    _call("trtri", factor, b"U", b"N", len(factor), factor, len(factor), np.zeros(1, np.int64))
    return factor


def invert(factor: Array) -> Array:
    """The inverse of UᵀU, with both triangles filled. The factor is overwritten."""
    _call("potri", factor, b"U", len(factor), factor, len(factor), np.zeros(1, np.int64))
    return np.where(_lower_triangle(len(factor)), factor.T, factor)


@lru_cache(maxsize=2)
def _lower_triangle(order: int) -> Array:
    return np.tri(order, dtype=bool)


def solve_factor(factor: Array, right: Array, *, transposed: bool = False) -> Array:
    """`U⁻¹ right`, or `U⁻ᵀ right`."""
    out = np.array(right, factor.dtype, order="F").reshape(len(factor), -1, order="F")
    options = b"L", b"U", b"T" if transposed else b"N", b"N"
    _call(
        "trsm", factor, *options, *out.shape, np.ones(1, factor.dtype), factor, len(factor), out, len(factor)
    )
    return out.reshape(right.shape, order="F")
