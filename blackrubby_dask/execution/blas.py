"""Holds BLAS to one thread. It gives other bits on two, and Dask's own threads already fill the cores."""

import os
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any

import scipy.linalg  # noqa: F401  (the controller sees only the libraries that are loaded)
from threadpoolctl import ThreadpoolController


@cache
def _libraries(per_thread: bool) -> list[Any]:
    """MKL, and OpenBLAS on OpenMP, have a limit for each thread. The others have one for the process."""
    return [
        library
        for library in ThreadpoolController().select(user_api="blas").lib_controllers
        if per_thread
        == (library.internal_api == "mkl" or getattr(library, "threading_layer", "") == "openmp")
    ]


def _counts(libraries: Sequence[Any]) -> list[int]:
    return [library.num_threads for library in libraries]


def _set_counts(libraries: Sequence[Any], counts: Sequence[int]) -> None:
    for library, count in zip(libraries, counts, strict=True):
        library.set_num_threads(count)


class _ProcessLimit:
    """Concurrent users share it, and the last one lifts it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._users: list[int] = []
        self._before: list[int] = []

    def __enter__(self) -> None:
        with self._lock:
            if not self._users:
                self._before = _counts(_libraries(per_thread=False))
                self._apply([1] * len(self._before))
            self._users.append(threading.get_ident())

    def __exit__(self, *exception: object) -> None:
        with self._lock:
            self._users.remove(threading.get_ident())
            if not self._users:
                self._apply(self._before)

    def after_fork(self) -> None:
        """Only the forking thread lives on, so no other will release the lock or the limit."""
        was_held, self._lock = bool(self._users), threading.Lock()
        self._users = [user for user in self._users if user == threading.get_ident()]
        if was_held and not self._users:
            self._apply(self._before)

    @staticmethod
    def _apply(counts: list[int]) -> None:
        # threadpoolctl lets only the thread that first set a limit change it, for as long as that thread
        # lives. So a passing thread sets it, and this one tries only if it may itself be the owner.
        libraries = _libraries(per_thread=False)
        if _counts(libraries) != counts:
            helper = threading.Thread(target=_set_counts, args=(libraries, counts))
            helper.start()
            helper.join()
        if _counts(libraries) != counts:
            _set_counts(libraries, counts)


_process_limit = _ProcessLimit()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_process_limit.after_fork)


@contextmanager
def one_blas_thread() -> Iterator[None]:
    libraries = _libraries(per_thread=True)
    before = _counts(libraries)
    _set_counts(libraries, [1] * len(libraries))
    try:
        with _process_limit:
            yield
    finally:
        _set_counts(libraries, before)
