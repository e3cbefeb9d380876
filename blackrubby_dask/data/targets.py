"""Work on each of several targets, in the same passes over the data."""

import contextvars
import queue
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError, Future
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

from ..execution import concurrency, is_on_cluster, run_each
from .table import Pass, Table

T = TypeVar("T")

# Each target has its own sample in memory, and its own sums in every task.
_MOST_AT_ONCE = 16


def for_each_target(table: Table, work: Callable[[Table], T], is_shared: bool = True) -> list[T]:
    """`work` gets a table of one target."""
    if len(table.targets.names) == 1:
        return [work(table)]
    tables = [
        replace(table, reader=replace(table.reader, target=k, target_title=f"Column {name or k!r} of y"))
        for k, name in enumerate(table.targets.names)
    ]
    if not is_shared:
        return list(map(work, tables))
    if table.in_memory:
        return _side_by_side(tables, work)
    batches = (tables[k : k + _MOST_AT_ONCE] for k in range(0, len(tables), _MOST_AT_ONCE))
    return [result for batch in batches for result in _in_step(table, batch, work)]


def _side_by_side(tables: Sequence[Table], work: Callable[[Table], T]) -> list[T]:
    """A target on each thread leaves none idle. Those that are left over use all the threads in turn."""
    count = 0 if is_on_cluster() else len(tables) - len(tables) % concurrency()
    calls = [partial(work, table) for table in tables[:count]]
    return [*run_each("targets", calls, local=True), *map(work, tables[count:])]


def _in_step(whole: Table, tables: Sequence[Table], work: Callable[[Table], T]) -> list[T]:
    """Each target's work runs in turn until it needs a pass. Threads only hold their places meanwhile."""
    turns = [_Turns(table, work) for table in tables]
    try:
        waiting = [(each, each.resume(None)) for each in turns]
        while waiting := [(each, wanted) for each, wanted in waiting if wanted is not None]:
            results = whole.run([wanted for _, wanted in waiting if wanted is not None])
            waiting = [
                (each, each.resume(result)) for (each, _), result in zip(waiting, results, strict=True)
            ]
        return [each.outcome.result() for each in turns]
    finally:
        for each in turns:
            each.cancel()


class _Turns:
    def __init__(self, table: Table, work: Callable[[Table], Any]) -> None:
        self.outcome: Future[Any] = Future()
        self._wanted: queue.SimpleQueue[Pass | None] = queue.SimpleQueue()
        self._answers: queue.SimpleQueue[Any] = queue.SimpleQueue()
        task = partial(self._run, work, replace(table, runner=self._ask))
        threading.Thread(target=contextvars.copy_context().run, args=[task], daemon=True).start()

    def resume(self, answer: Any) -> Pass | None:
        """The next pass that the work needs, or `None` once it is done."""
        self._answers.put(answer)
        wanted = self._wanted.get()
        if wanted is None:
            self.outcome.result()
        return wanted

    def cancel(self) -> None:
        self._answers.put(CancelledError)

    def _answer(self) -> Any:
        if (answer := self._answers.get()) is CancelledError:
            raise CancelledError
        return answer

    def _ask(self, wanted: Pass) -> Any:
        self._wanted.put(wanted)
        return self._answer()

    def _run(self, work: Callable[[Table], Any], table: Table) -> None:
        try:
            self._answer()
            self.outcome.set_result(work(table))
        except BaseException as error:
            self.outcome.set_exception(error)
        self._wanted.put(None)
