"""The text of a CSV file's cells, as numbers."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ..native import Array

_MISSING = [
    "",
    "na",
    "n/a",
    "#n/a",
    "#na",
    "<na>",
    "nan",
    "-nan",
    "1.#ind",
    "-1.#ind",
    "1.#qnan",
    "-1.#qnan",
    "#n/a n/a",
    "null",
    "none",
]


def is_missing(cells: pd.Series) -> pd.Series:
    return cells.str.lower().isin(_MISSING)


def to_numbers(column: pa.Array, decimal: str) -> tuple[Array, Array]:
    """The values, with NaN for the missing ones; and the rows whose cell is neither."""
    if decimal == ",":
        column = pc.replace_substring(pc.replace_substring(column, ".", "?"), ",", ".")
    try:
        return column.cast(pa.float64()).to_numpy(zero_copy_only=False), np.zeros(0, np.intp)
    except pa.ArrowInvalid:
        cells = pd.Series(pc.utf8_lower(pc.utf8_trim(column, ' \t"\u00a0')), dtype=pd.ArrowDtype(pa.string()))
    cells = cells.mask(cells.isin(_MISSING)).replace({"true": "1", "false": "0"})
    is_number = cells.str.fullmatch(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?|[-+]?inf(inity)?").fillna(False)
    values = pa.array(cells.where(is_number)).cast(pa.float64())
    return values.to_numpy(zero_copy_only=False), np.flatnonzero(cells.notna() & ~is_number)
