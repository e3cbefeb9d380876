"""The kernels behind sparse models over a library of programs."""

import numpy as np

from .binding import Array, call, enum_names, ffi, lib, readable, table
from .programs import Programs

_STRATEGIES = {name: code for code, name in enumerate(enum_names("br_strategy"))}


def library_grams(
    grams: Array,
    peaks: Array,
    programs: Programs,
    whitener: Array,
    rows: tuple[Array, Array, Array | None],
    buckets: Array | None,
) -> None:
    """Adds to `grams`, of shape (buckets, width, width), and raises `peaks`."""
    if not all(array.dtype == np.float64 and array.flags.carray for array in (grams, peaks)):
        raise ValueError("The outputs must be writable, C-contiguous float64 arrays.")
    labels = None if buckets is None else readable(buckets, np.uint32)
    with table(*rows) as described:
        call(
            lib.br_library_grams,
            programs.describe(),
            described,
            labels,
            readable(whitener),
            grams.reshape(-1, len(peaks)),
            peaks,
        )


def select(
    columns: Array,
    target: Array,
    penalties: Array,
    prices: Array,
    floor: float,
    fixed: int,
    strategy: str,
    plain: int = 0,
) -> tuple[Array, Array]:
    """The chosen columns and their coefficients. Forward selection also tries the `plain` ones first."""
    chosen, coefficients = np.empty(len(penalties) - 1, np.uint32), np.empty(len(penalties) - 1)
    count = ffi.new("size_t *")
    inputs = readable(columns), readable(target), readable(penalties), readable(prices)
    call(lib.br_select, *inputs, floor, fixed, plain, _STRATEGIES[strategy], chosen, coefficients, count)
    return chosen[: count[0]].astype(np.intp), coefficients[: count[0]]
