"""Builds task graphs, and runs them with progress and cancellation."""

import uuid
from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, TypeVar

from dask.highlevelgraph import HighLevelGraph, MaterializedLayer
from dask.task_spec import DataNode, Task, TaskRef

from ..version import __version__
from . import progress, schedulers, state
from .blas import one_blas_thread
from .quiet import ignoring

Graph = dict[Hashable, Any]
T = TypeVar("T")


@dataclass
class Sources:
    """The tasks that make a user's collections."""

    graph: Graph = field(default_factory=dict)
    annotated: dict[str, Any] = field(default_factory=dict)
    """The layers that `dask.annotate` marked, which a cluster must get as layers."""

    def include(self, collection: Any) -> None:
        graph = collection.__dask_graph__()
        self.graph |= graph
        self.annotated |= {
            name: layer for name, layer in getattr(graph, "layers", {}).items() if layer.annotations
        }


class Plan:
    """A graph under construction. `label` names its tasks on the dashboard."""

    def __init__(self, label: str, sources: Sources | None = None) -> None:
        self._label, self._sources = label, sources or Sources()
        self._graph = dict(self._sources.graph)
        self._name = uuid.uuid4().hex
        self._lineage = (*state.lineage.get(), self._name)
        self._tasks: list[Hashable] = []

    def share(self, value: object) -> TaskRef:
        """Puts `value` in the graph once, for any number of tasks to use."""
        key = (f"{self._label}-input-{self._name}", len(self._graph))
        self._graph[key] = DataNode(key, value)
        return TaskRef(key)

    def include(self, tasks: Graph) -> None:
        self._graph |= tasks

    def add(self, function: Callable[..., Any], *arguments: Any, suffix: str = "") -> TaskRef:
        key = (f"{self._label}{suffix}-{self._name}", len(self._graph))
        self._graph[key] = Task(key, state.guarded, __version__, self._lineage, function, *arguments)
        self._tasks.append(key)
        return TaskRef(key)

    def compute(self, results: Sequence[TaskRef], *, local: bool = False) -> list[Any]:
        """`local` keeps work off the cluster when moving its data would cost more than doing it."""
        get = schedulers.choose(
            reads_collections=bool(self._sources.graph), is_one_task=len(self._tasks) == 1, local=local
        )
        client, keys = schedulers.client_of(get), [result.key for result in results]
        bar = progress.begin(self._label, len(self._tasks))
        try:
            with one_blas_thread():
                return self._run_on(client, keys, bar) if client else self._run_here(get, keys, bar)
        except BaseException:
            state.abandon(self._name)
            if client:
                # Dask drops the waiting tasks; the running ones must be told.
                with suppress(Exception):
                    client.run(state.abandon, self._name, on_error="ignore")
            raise

    def _run_here(self, get: Callable[..., Any], keys: list[Hashable], bar: Any) -> list[Any]:
        if bar is None:
            return list(get(self._graph, keys))
        ours = set(self._tasks)
        return list(
            get(
                self._graph,
                keys,
                callbacks=[(None, None, None, lambda key, *_: bar.update(key in ours), None)],
            )
        )

    def _run_on(self, client: Any, keys: list[Hashable], bar: Any) -> list[Any]:
        from distributed import as_completed

        # In-memory input travels in the graph: scattered data would be lost with its worker.
        with ignoring("Sending large graph"):
            if bar is None:
                return list(client.get(self._annotated(self._graph), keys))
            # Waiting on a marker, not on the task itself, lets the cluster free each result as usual.
            markers = {("progress-" + self._name, index): key for index, key in enumerate(self._tasks)}
            graph = self._graph | {
                marker: Task(marker, _nothing, TaskRef(key)) for marker, key in markers.items()
            }
            futures = client.get(self._annotated(graph), [*keys, *markers], sync=False)
        try:
            for marker in as_completed(futures[len(keys) :]):
                marker.result()
                bar.update()
            return client.gather(futures[: len(keys)])
        finally:
            for future in futures:
                future.release()

    def _annotated(self, graph: Graph) -> Any:
        marked = self._sources.annotated
        if not marked:
            return graph
        taken = {key for layer in marked.values() for key in layer}
        rest = MaterializedLayer({key: task for key, task in graph.items() if key not in taken})
        return HighLevelGraph(
            marked | {self._name: rest}, dict.fromkeys(marked, set()) | {self._name: set(marked)}
        )


def _nothing(result: object) -> None:
    pass


def run_each(label: str, calls: Sequence[Callable[..., T]], *shared: object, local: bool = False) -> list[T]:
    """Runs `call(*shared)` for each call, as independent tasks."""
    plan = Plan(label)
    inputs = [plan.share(value) for value in shared]
    return plan.compute([plan.add(call, *inputs) for call in calls], local=local)
