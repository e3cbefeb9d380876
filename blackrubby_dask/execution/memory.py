"""Refuses work that cannot fit in memory, before it starts."""

import numpy as np


def can_allocate(size: float) -> bool:
    """Whether the system grants so many bytes. They are never touched, so asking costs nothing."""
    try:
        np.empty(int(size), np.uint8)
    except MemoryError:
        return False
    return True
