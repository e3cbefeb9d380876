"""One progress bar for a long job, named after its current phase. Silent without a terminal or a notebook."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from .quiet import ignoring
from .state import in_task

_DELAY_SECONDS = 1.0
_REDRAW_SECONDS = 0.1
_bar: ContextVar[Any] = ContextVar("progress_bar", default=None)


@contextmanager
def reporting() -> Iterator[None]:
    is_watched = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
    if not is_watched or _bar.get() is not None or in_task():
        yield
        return
    with ignoring("IProgress not found"):  # A notebook without widgets gets a text bar.
        from tqdm.auto import tqdm

    layout = "{desc}: {percentage:3.0f}%|{bar}| {n_fmt}/{total_fmt} tasks [{elapsed}]"
    with tqdm(
        total=1, delay=_DELAY_SECONDS, mininterval=_REDRAW_SECONDS, leave=False, miniters=0, bar_format=layout
    ) as bar:
        token = _bar.set(bar)
        try:
            yield
        finally:
            _bar.reset(token)


def begin(phase: str, tasks: int) -> Any:
    """The bar, set to the start of a phase, or `None` if no one is watching."""
    if (bar := None if in_task() else _bar.get()) is not None:
        bar.set_description_str(phase, refresh=False)
        bar.total, bar.n, bar.last_print_n = tasks, 0, 0
        bar.update(0)
    return bar
