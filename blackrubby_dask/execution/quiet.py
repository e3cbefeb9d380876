"""Hides one warning of a library that we call, without touching anyone else's."""

import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any


@contextmanager
def ignoring(message: str) -> Iterator[None]:
    """`warnings.catch_warnings` restores a snapshot, so two threads in it leave each other's filters on."""
    filters: Any = warnings.filters
    entry = ("ignore", re.compile(message), Warning, None, 0)
    filters.insert(0, entry)
    try:
        yield
    finally:
        with suppress(ValueError):
            filters.remove(entry)
