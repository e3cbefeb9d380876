"""Two steps at once, where a step is so short that a graph would take as long to schedule it."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

from .blas import one_blas_thread
from .schedulers import concurrency

Step = Callable[[], Any]


@contextmanager
def in_pairs() -> Iterator[Callable[[Step, Step], tuple[Any, Any]]]:
    """A function that runs two independent steps, and returns their results."""
    if concurrency() == 1:
        yield lambda first, second: (first(), second())
        return
    with ThreadPoolExecutor(1, "blackrubby") as helper:

        def both(first: Step, second: Step) -> tuple[Any, Any]:
            pending = helper.submit(one_blas_thread()(second))
            return first(), pending.result()

        yield both
