"""Runs task graphs: on the active `distributed.Client` if there is one, or else on local threads."""

import sys
import uuid
import warnings
from collections import deque
from collections.abc import Callable, Hashable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import partial
from typing import Any, TypeVar

import dask.base
import dask.local
import dask.system
import dask.threaded
from dask.task_spec import DataNode, Task, TaskRef

from ..version import __version__
from . import progress
from .blas import one_blas_thread

Graph = dict[Hashable, Any]
T = TypeVar("T")

_job_limit: ContextVar[int | None] = ContextVar("job_limit", default=None)
# The name of the computation that this thread's task is part of.
_running: ContextVar[str | None] = ContextVar("running", default=None)
_abandoned: deque[str] = deque(maxlen=64)


@contextmanager
def limit_jobs(count: int | None) -> Iterator[None]:
    """Caps the local threads. With 1, only data that lives on a cluster is processed there."""
    token = _job_limit.set(count)
    try:
        yield
    finally:
        _job_limit.reset(token)


def _abandon(name: str) -> None:
    _abandoned.append(name)


def raise_if_cancelled() -> None:
    """Long tasks call this between steps: a thread cannot be interrupted from outside."""
    if _running.get() in _abandoned:
        raise CancelledError


def guarded(version: str, name: str, function: Callable[..., T], *arguments: Any) -> T:
    """The body of every task."""
    if version != __version__:
        raise RuntimeError(
            f"A worker has blackrubby-dask {__version__}, but the client has {version}. "
            "Install the same version everywhere."
        )
    token = _running.set(name)
    try:
        with one_blas_thread:
            return function(*arguments)
    finally:
        _running.reset(token)


class Plan:
    """A graph under construction. `label` names its tasks on the dashboard."""

    def __init__(self, label: str, sources: Graph | None = None) -> None:
        self.label = label
        self.graph: Graph = dict(sources or {})
        self._reads_collections = bool(sources)
        self._name = uuid.uuid4().hex
        self._tasks: list[Hashable] = []

    def share(self, value: object) -> TaskRef:
        """Puts `value` in the graph once, for any number of tasks to use."""
        key = (f"{self.label}-input-{self._name}", len(self.graph))
        self.graph[key] = DataNode(key, value)
        return TaskRef(key)

    def add(self, function: Callable[..., Any], *arguments: Any, suffix: str = "") -> TaskRef:
        key = (f"{self.label}{suffix}-{self._name}", len(self.graph))
        self.graph[key] = Task(key, guarded, __version__, self._name, function, *arguments)
        self._tasks.append(key)
        return TaskRef(key)

    def compute(self, results: Sequence[TaskRef], *, local: bool = False) -> list[Any]:
        """`local` keeps work off the cluster when moving its data would cost more than doing it."""
        get = self._scheduler(local)
        try:
            with one_blas_thread:
                return self._run(get, [result.key for result in results])
        except BaseException:
            _abandon(self._name)
            if client := getattr(get, "__self__", None):
                # Dask drops the waiting tasks; the running ones must be told.
                with suppress(Exception):
                    client.run(_abandon, self._name, on_error="ignore")
            raise

    def _run(self, get: Callable[..., Any], keys: list[Hashable]) -> list[Any]:
        bar = None if _running.get() else progress.begin(self.label, len(self._tasks))
        if client := getattr(get, "__self__", None):
            return self._run_on(client, keys, bar)
        if bar is None:
            return list(get(self.graph, keys))
        ours = set(self._tasks)
        return list(
            get(
                self.graph,
                keys,
                callbacks=[(None, None, None, lambda key, *_: bar.update(key in ours), None)],
            )
        )

    def _run_on(self, client: Any, keys: list[Hashable], bar: Any) -> list[Any]:
        from distributed import as_completed

        # In-memory input travels in the graph: scattered data would be lost with its worker.
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            if bar is None:
                return list(client.get(self.graph, keys))
            # Waiting on a marker, not on the task itself, lets the cluster free each result as usual.
            markers = {("progress-" + self._name, index): key for index, key in enumerate(self._tasks)}
            graph = self.graph | {
                marker: Task(marker, _nothing, TaskRef(key)) for marker, key in markers.items()
            }
            futures = client.get(graph, [*keys, *markers], sync=False)
        try:
            for marker in as_completed(futures[len(keys) :]):
                marker.result()
                bar.update()
            return client.gather(futures[: len(keys)])
        finally:
            for future in futures:
                future.release()

    def _scheduler(self, local: bool) -> Callable[..., Any]:
        if not self._reads_collections and (len(self._tasks) == 1 or _is_serial()):
            return dask.local.get_sync
        on_threads = partial(dask.threaded.get, num_workers=_job_limit.get())
        return on_threads if local and _client() else _configured() or on_threads


def _nothing(result: object) -> None:
    pass


def _configured() -> Any:
    """The scheduler that the user chose, if any. Asking Dask would import `distributed`, which is slow."""
    is_chosen = "distributed" in sys.modules or dask.config.get("scheduler", None) is not None
    return dask.base.get_scheduler() if is_chosen else None


def _client() -> Any:
    return getattr(_configured(), "__self__", None)


def _in_task() -> bool:
    if _running.get() is not None:
        return True
    try:
        return "distributed" in sys.modules and sys.modules["distributed"].get_worker() is not None
    except ValueError:
        return False


def _is_serial() -> bool:
    return _job_limit.get() == 1 or _in_task() or _configured() is dask.local.get_sync


def concurrency() -> int:
    """How many tasks can run at once. Inside a task it is 1: the caller is already parallel."""
    limit = _job_limit.get()
    if _is_serial():
        return 1
    if client := _client():
        threads = max(1, sum(client.nthreads().values()))
        return min(threads, limit or threads)
    return limit or dask.config.get("num_workers", None) or dask.system.CPU_COUNT


def run_each(label: str, calls: Sequence[Callable[..., T]], *shared: object, local: bool = False) -> list[T]:
    """Runs `call(*shared)` for each call, as independent tasks."""
    plan = Plan(label)
    inputs = [plan.share(value) for value in shared]
    return plan.compute([plan.add(call, *inputs) for call in calls], local=local)
