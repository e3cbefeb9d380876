"""The memory that a wide ridge needs."""

from contextlib import AbstractContextManager, nullcontext

from ...execution import can_allocate, limit_jobs
from .solvers import is_dual

MAX_WIDTH = 20_000

# In bytes for each cell of the Gram matrix: the matrix, its packed triangle, and the sums that await a merge.
_BYTES_PER_CELL = 32
# In bytes for each cell of the design: it is weighted, scaled and rotated.
_BYTES_PER_DESIGN_CELL = 32
# Past this width, a task needs half a gigabyte, so local tasks take turns.
_WIDEST_IN_PARALLEL = 4096


def check_size(pairs: int, columns: int, rows: int = 1) -> None:
    width = 2 * pairs + columns
    needed = _BYTES_PER_DESIGN_CELL * rows * width if is_dual(rows, width) else _BYTES_PER_CELL * width**2
    if width > MAX_WIDTH:
        raise ValueError(
            f"expansion_dim={pairs:,} makes {width:,} features, whose Gram matrix alone is "
            f"{8 * width**2 / 1e9:,.1f} GB. The limit is {MAX_WIDTH:,} features."
        )
    if is_bulky(pairs, columns) and not can_allocate(needed):
        raise ValueError(
            f"expansion_dim={pairs:,} makes {width:,} features, which need {needed / 1e9:,.1f} GB of memory. "
            "That is past this process's limit: lower expansion_dim."
        )


def is_bulky(pairs: int, columns: int = 0) -> bool:
    return 2 * pairs + columns > _WIDEST_IN_PARALLEL


def memory_bounded(pairs: int, columns: int) -> AbstractContextManager[None]:
    return limit_jobs(1) if is_bulky(pairs, columns) else nullcontext()
