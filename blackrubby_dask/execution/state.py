"""What a task knows of the computations that it is part of, and whether they are still wanted."""

import sys
from collections import deque
from collections.abc import Callable
from concurrent.futures import CancelledError
from contextvars import ContextVar
from typing import Any, TypeVar

from ..version import __version__
from .blas import one_blas_thread

T = TypeVar("T")

lineage: ContextVar[tuple[str, ...]] = ContextVar("lineage", default=())
"""The names of the computations that this thread's task is part of, the outermost first."""

# Only recent computations can still have running tasks.
_abandoned: deque[str] = deque(maxlen=256)


def abandon(name: str) -> None:
    _abandoned.append(name)


def raise_if_cancelled() -> None:
    """Long tasks call this between steps: a thread cannot be interrupted from outside."""
    if any(name in _abandoned for name in lineage.get()):
        raise CancelledError


def guarded(version: str, names: tuple[str, ...], function: Callable[..., T], *arguments: Any) -> T:
    """The body of every task."""
    if version != __version__:
        raise RuntimeError(
            f"A worker has blackrubby-dask {__version__}, but the client has {version}. "
            "Install the same version everywhere."
        )
    token = lineage.set(names)
    try:
        raise_if_cancelled()
        with one_blas_thread():
            return function(*arguments)
    finally:
        lineage.reset(token)


def in_task() -> bool:
    """Of ours, or of a cluster's worker."""
    if lineage.get():
        return True
    try:
        return "distributed" in sys.modules and sys.modules["distributed"].get_worker() is not None
    except ValueError:
        return False
