"""What a column holds, and its values as one float64 each: seconds for times, and a hash for a label."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.api.types import infer_dtype, is_bool_dtype, is_complex_dtype, is_numeric_dtype

from .. import native
from ..formula.readings import OFFSET, RESPELLED, instants, label_texts, plain
from ..native import Array

NUMBER, LABEL, DURATION, DATE = "number", "label", "duration", "date"
"""The kind of a date with a zone is `DATE`, a space and that zone."""
NO_LABEL = 0.0
"""The code of a missing label, which is a label like any other."""

_SECOND = pd.Timedelta(seconds=1)
_ISO_DATE = r"\d{4}-\d\d-\d\d(?:[ T]\d.*)?"
_MOST_CODES = 30
_OBJECT_KINDS = {
    **dict.fromkeys(("integer", "floating", "mixed-integer-float", "decimal", "boolean"), NUMBER),
    **dict.fromkeys(("date", "datetime", "datetime64"), DATE),
    **dict.fromkeys(("timedelta", "timedelta64"), DURATION),
}


def is_number(dtype: Any) -> bool:
    return is_numeric_dtype(dtype) or (is_bool_dtype(dtype) and dtype != "category")


def is_date(kind: str) -> bool:
    return kind.startswith(DATE)


def zone_of(kind: str) -> str | None:
    return kind.partition(" ")[2] or None


def kind_of(column: Any) -> str:
    """Of a pandas, Dask or xarray column. Python objects tell theirs only if they are in memory."""
    dtype = column.dtype
    if is_complex_dtype(dtype):
        raise ValueError("Complex data not supported: X has complex values.")
    if is_number(dtype):
        return NUMBER
    if dtype.kind == "M" or isinstance(dtype, pd.PeriodDtype):
        zone = getattr(getattr(dtype, "pyarrow_dtype", dtype), "tz", None)
        return f"{DATE} {pa.timestamp('s', zone).tz}" if zone else DATE
    if dtype.kind == "m":
        return DURATION
    if pd.api.types.is_object_dtype(dtype) and isinstance(column, pd.Series):
        return _OBJECT_KINDS.get(infer_dtype(column), LABEL)
    return LABEL


def kind_in_text(cells: pd.Series) -> str:
    """What the first cells of a text column spell. Measurements and dates would be lost as labels."""
    texts = plain(cells).dropna().astype(str).str.strip()
    if texts.str.fullmatch(_ISO_DATE).mean() > 0.5:
        return f"{DATE} UTC" if texts.str.contains(OFFSET).any() else DATE
    if texts.str.fullmatch(r"-?\d+ days?,? \+?\d+:.*").mean() > 0.5:
        return DURATION
    # Whole numbers in text are codes as a rule, and so are a few distinct values.
    is_measured = texts.str.fullmatch(r"[-+]?\d*\.\d*[1-9]\d*(?:[eE][-+]?\d+)?")
    return NUMBER if is_measured.mean() > 0.5 and texts.nunique() > _MOST_CODES else LABEL


def to_floats(piece: Any) -> Array:
    """A piece's values as float64, with NaN for whatever is missing or masked."""
    if isinstance(piece, pd.DataFrame | pd.Series):
        return piece.to_numpy(np.float64, na_value=np.nan)
    if isinstance(piece, np.ma.MaskedArray):
        return np.ma.filled(piece.astype(np.float64), np.nan)
    return np.asarray(piece, np.float64)


def to_codes(piece: Any, names: Sequence[str], kinds: Sequence[str]) -> Array:
    """`kinds` is empty if all are numbers."""
    if not kinds:
        return to_floats(piece).reshape(len(piece), len(names))
    codes = np.empty((len(piece), len(names)), order="F")
    for k, (_, column) in enumerate(pd.DataFrame(piece).items()):
        try:
            codes[:, k] = _codes(column, kinds[k])
        except (ValueError, TypeError, NotImplementedError) as error:
            kind, cause = kinds[k].split()[0], str(error).partition("\n")[0]
            raise ValueError(f"Column {names[k]!r} of X must hold a {kind} in each row: {cause}") from None
    return codes


def labels_in(column: pd.Series) -> tuple[Array, Array, pd.Series]:
    """Each row's place among the distinct labels, or -1; and their codes and texts."""
    places, labels = pd.factorize(plain(column))
    texts = label_texts(labels)
    return places, _hashed(*_characters(texts)), texts


def _characters(texts: pd.Series) -> tuple[Array, Array]:
    """Where each text ends, after a first 0, and the bytes of all."""
    array = pa.table({"": pa.array(texts, pa.large_string())}).column(0).combine_chunks()
    _, offsets, data = array.buffers()
    ends = np.frombuffer(offsets, np.int64, len(array) + 1, 8 * array.offset)
    return ends - ends[0], np.frombuffer(data, np.uint8)[ends[0] : ends[-1]]


def _hashed(ends: Array, characters: Array) -> Array:
    return (native.text_hashes(ends, characters) >> np.uint64(12)).astype(np.float64)


def _label_codes(column: pd.Series) -> Array:
    if isinstance(column.dtype, pd.StringDtype) and len(column):
        # Finding the distinct labels takes longer than hashing all.
        ends, characters = _characters(column)
        joined = characters.tobytes()
        # One byte is far quicker to look for than several.
        if not any(part[:1] in joined and part in joined for part in map(str.encode, RESPELLED)):
            return np.where(column.isna(), NO_LABEL, _hashed(ends, characters))
    places, codes, _ = labels_in(column)
    return np.append(codes, NO_LABEL)[places]


def _codes(column: pd.Series, kind: str) -> Array:
    if kind == LABEL:
        return _label_codes(column)
    column = plain(column)
    own = kind_of(column)
    if column.isna().all():
        return np.full(len(column), np.nan)
    if own == kind == NUMBER:
        return to_floats(column)
    if own != LABEL and own.split()[0] != kind.split()[0]:
        raise TypeError(f"it holds a {own.split()[0]}.")
    if kind == NUMBER:
        return to_floats(column)
    if kind == DURATION:
        return to_floats(pd.to_timedelta(column) / _SECOND)
    return to_floats((instants(column, zone_of(kind)) - pd.Timestamp(0).as_unit("s")) / _SECOND)
