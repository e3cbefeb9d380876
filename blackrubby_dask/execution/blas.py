"""Holds BLAS to one thread. It gives other bits on two, and Dask's own threads already fill the cores."""

import threading
from collections.abc import Sequence
from functools import cache
from typing import Any

from threadpoolctl import ThreadpoolController


@cache
def _libraries() -> list[Any]:
    import scipy.linalg  # noqa: F401  (the controller sees only the libraries that are loaded)

    return ThreadpoolController().select(user_api="blas").lib_controllers


def _counts() -> list[int]:
    return [library.num_threads for library in _libraries()]


def _set_counts(counts: Sequence[int]) -> None:
    def apply() -> None:
        for library, count in zip(_libraries(), counts, strict=True):
            library.set_num_threads(count)

    # threadpoolctl lets only the thread that first set a limit change it, for as long as that thread lives.
    # So a passing thread sets it, and this one tries only if it may itself be the owner.
    if _counts() != counts:
        helper = threading.Thread(target=apply)
        helper.start()
        helper.join()
    if _counts() != counts:
        apply()


class _OneBlasThread:
    """The limit is process-wide, so concurrent users share it, and the last one lifts it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._users = 0
        self._before: list[int] = []

    def __enter__(self) -> None:
        with self._lock:
            if self._users == 0:
                self._before = _counts()
                _set_counts([1] * len(self._before))
            self._users += 1

    def __exit__(self, *exception: object) -> None:
        with self._lock:
            self._users -= 1
            if self._users == 0:
                _set_counts(self._before)


one_blas_thread = _OneBlasThread()
