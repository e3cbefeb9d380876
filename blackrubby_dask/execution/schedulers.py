"""Which scheduler runs a graph: an active `Client` or the user's choice, or else local threads."""

import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import dask.base
import dask.local
import dask.system
import dask.threaded

from .state import in_task

_job_limit: ContextVar[int | None] = ContextVar("job_limit", default=None)


@contextmanager
def limit_jobs(count: int | None) -> Iterator[None]:
    """Caps the local threads. With 1, only data that lives on a cluster is processed there."""
    token = _job_limit.set(count)
    try:
        yield
    finally:
        _job_limit.reset(token)


def choose(*, reads_collections: bool, is_one_task: bool, local: bool) -> Callable[..., Any]:
    """A Dask `get` function."""
    if not reads_collections and (is_one_task or _is_serial()):
        return dask.local.get_sync
    configured = _configured()
    return (
        _on_threads
        if configured in (None, dask.threaded.get) or (local and client_of(configured))
        else configured
    )


def client_of(get: Any) -> Any:
    return getattr(get, "__self__", None)


def is_on_cluster() -> bool:
    return client_of(_configured()) is not None


def concurrency() -> int:
    """How many tasks can run at once. Inside a task it is 1: the caller is already parallel."""
    if _is_serial():
        return 1
    if client := client_of(_configured()):
        threads = max(1, sum(client.nthreads().values()))
        return min(threads, _job_limit.get() or threads)
    return _local_threads()


def _configured() -> Any:
    """The scheduler that the user chose, if any. Asking Dask would import `distributed`, which is slow."""
    chosen = dask.config.get("scheduler", None)
    if "distributed" not in sys.modules and chosen is None:
        return None
    try:
        return dask.base.get_scheduler()
    except RuntimeError as error:
        # An asynchronous client cannot serve a call that blocks.
        if "asynchronous" in str(error):
            return None
        raise


def _is_serial() -> bool:
    return _job_limit.get() == 1 or in_task() or _configured() is dask.local.get_sync


def _local_threads() -> int:
    return _job_limit.get() or dask.config.get("num_workers", None) or dask.system.CPU_COUNT


def _on_threads(graph: Any, keys: Any, **options: Any) -> Any:
    """With threads of its own: Dask's shared ones do not survive a fork, and a forked child would hang."""
    if _job_limit.get() is None and dask.config.get("pool", None) is not None:
        return dask.threaded.get(graph, keys, **options)
    pool = ThreadPoolExecutor(_local_threads(), "blackrubby")
    try:
        return dask.threaded.get(graph, keys, pool=pool, **options)
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
