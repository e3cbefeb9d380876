"""What a column of text holds: numbers, dates or labels."""

from collections.abc import Sequence

import pandas as pd
import pyarrow as pa

from ..data.kinds import DATE, LABEL, NUMBER
from .cells import is_missing, to_numbers

# With a currency, a unit or thousands separators. It is refused, rather than taken for a label.
_LIKE_A_NUMBER = r"[-+(<>~$€£¥ ]*\d[\d.,'’  ]*(?:[%‰€$£)]|\s\S{1,4})?"
_LIKE_A_DATE = r"\d\d?(?:\.\d\d?\.|/\d\d?/|-\d\d?-)(?:\d{4}|\d\d)(?:[ T]\d.*)?"
_ISO_DATE = r"\d{4}(?:-\d\d|[-/]\d\d?[-/]\d\d?(?:[ T]\d.*)?)"
_MONTH = (
    r"(?i:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\.?"
)
# As in "5 March 2024", "05-Mar-24" and "Mar 5, 2024".
_SPELLED_DATE = rf"(?:\d\d?[ -]{_MONTH}[ -]|{_MONTH} \d\d?,? )(?:\d{{4}}|\d\d)(?:,? \d.*)?"
_TIME, _ZONE = r":\d\d(?:\.\d+)?", r" ?(?:Z|UTC|[-+]\d\d(?::?\d\d)?)$"
_OFFSET = _TIME + _ZONE
# A column is what this share of its cells are; the others are then faults, and are named.
_MOST = 0.5


def _present(cells: pd.Series) -> pd.Series:
    cells = cells.astype("string").str.strip()
    return cells.mask(is_missing(cells))


def kind_of_text(cells: Sequence[str | None], decimal: str) -> str:
    texts = _present(pd.Series(cells, dtype="string")).dropna()
    if len(texts) == 0:
        return NUMBER
    if texts.str.fullmatch(f"{_LIKE_A_DATE}|{_ISO_DATE}|{_SPELLED_DATE}").mean() > _MOST:
        return f"{DATE} UTC" if texts.str.contains(_OFFSET).any() else DATE
    is_number = texts.str.fullmatch(_LIKE_A_NUMBER).to_numpy(bool, copy=True)
    others = texts[~is_number]
    strays = to_numbers(pa.array(others, pa.string()), decimal)[1]
    return NUMBER if len(strays) < _MOST * len(texts) else LABEL


def is_day_first(cells: Sequence[str | None], place: str) -> bool | None:
    """`None` for dates that start with their year.

    With points between its parts, a date starts with its day.
    """
    parts = (
        _present(pd.Series(cells, dtype="string")).str.extract(r"^(\d{1,2})([./-])(\d{1,2})[./-]").dropna()
    )
    if len(parts) == 0:
        return None
    first, second = (parts[k].astype(int).max() > 12 for k in (0, 2))
    if first == second and (first or (parts[1] != ".").any()):
        raise ValueError(
            f"{place} has dates such as {''.join(parts.iloc[0])}, which do not show whether "
            "the day or the month comes first. Give --dates day-first or --dates month-first."
        )
    return bool(first or not second)


def to_dates(cells: pd.Series, kind: str, day_first: bool | None, place: str) -> pd.Series:
    texts = _present(cells)
    if day_first is not None:
        order = r"\3-\2-\1" if day_first else r"\3-\1-\2"
        texts = texts.str.replace(r"^(\d\d?)[./-](\d\d?)[./-](\d{4}|\d\d)\b", order, regex=True)
        # As POSIX reads a year of two digits.
        texts = texts.str.replace(r"^((?:69|[7-9]\d)-\d)", r"19\1", regex=True).str.replace(
            r"^(\d\d-\d)", r"20\1", regex=True
        )
    has_offsets = texts.str.contains(_OFFSET).any()
    if has_offsets and kind == DATE:
        texts = texts.str.replace(f"({_TIME}){_ZONE}", r"\1", regex=True)
    dates = pd.to_datetime(texts, format="ISO8601", errors="coerce", utc=has_offsets and kind != DATE)
    # Such as times with AM and PM, which take a slower parser.
    if (is_failed := dates.isna() & texts.notna()).any():
        dates = dates.fillna(
            pd.to_datetime(texts[is_failed], format="mixed", errors="coerce", utc=dates.dt.tz is not None)
        )
    if len(strays := cells[dates.isna() & texts.notna()]):
        raise ValueError(f"{place} holds dates, but also {strays.iloc[0][:40]!r}.")
    return dates
