"""CSV files as people save them: any common separator, a title above the header, and empty rows."""

import csv
import io
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Self

import fsspec
import pandas as pd
from fsspec.utils import infer_compression, read_block

from .names import fold

_BLOCK_BYTES = 2**25
_HEAD_LINES = 1000
_SEPARATORS = ",;\t|"


@dataclass(frozen=True)
class Delimited:
    url: str
    encoding: str
    separator: str
    decimal: str
    names: tuple[str, ...]
    header_lines: int
    size: int

    @classmethod
    def open(cls, url: str, size: int, known: Sequence[str], encoding: str, decimal: str | None) -> Self:
        """The header is the line that holds the most of the `known` names; failing that, the most words."""
        try:
            with fsspec.open(
                url, "rt", compression="infer", encoding=encoding, newline="", expand=False
            ) as file:
                lines = list(islice(file, _HEAD_LINES))
        except UnicodeError:
            raise _encoding_error(url, encoding) from None
        wanted = {fold(name) for name in known}
        best: tuple[tuple[int, ...], str, list[str], int] = ((0, 0, 0), ",", [], 0)
        for separator in _SEPARATORS:
            reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
            for cells in islice(reader, 100):
                merit = (
                    len(wanted & set(map(fold, cells))),
                    sum(bool(re.search(r"[^\d\s.,eE+-]", cell)) for cell in cells),
                    len(cells),
                )
                if merit > best[0]:
                    best = merit, separator, [cell.strip() for cell in cells], reader.line_num
        _, separator, names, header_lines = best
        if not names:
            raise ValueError(f"{url} is empty.")
        body = [
            cell.strip() for cells in csv.reader(lines[header_lines:], delimiter=separator) for cell in cells
        ]
        return cls(
            url,
            encoding,
            separator,
            decimal or _decimal_mark(url, body, separator),
            tuple(names),
            header_lines,
            size,
        )

    def offsets(self) -> Sequence[int | None]:
        """Where its blocks start. `None` stands for a file that cannot be read in parts."""
        is_whole = (
            infer_compression(self.url)
            or not "\n".encode(self.encoding).endswith(b"\n")
            or len("aa".encode(self.encoding)) - len("a".encode(self.encoding)) > 1
        )
        return [None] if is_whole or self.size <= _BLOCK_BYTES else range(0, self.size, _BLOCK_BYTES)

    def read(self, offset: int | None, numbers: Mapping[str, str], texts: Mapping[str, str]) -> pd.DataFrame:
        """The mappings go from the result's names to the file's."""
        with fsspec.open(self.url, "rb", compression="infer", expand=False) as file:
            data = file.read() if offset is None else read_block(file, offset, _BLOCK_BYTES, b"\n")
        try:
            text = io.StringIO(data.decode(self.encoding), newline="")
        except UnicodeError:
            raise _encoding_error(self.url, self.encoding) from None
        # A row of separators alone is empty; one of NA's is a row.
        blank = f"{self.separator} \t\r\n"
        text = io.StringIO(
            "".join(
                line for line in islice(text, 0 if offset else self.header_lines, None) if line.strip(blank)
            ),
            newline="",
        )
        places = {name: self.names.index(own) for name, own in {**numbers, **texts}.items()}
        options = {
            "sep": self.separator,
            "decimal": self.decimal,
            "skipinitialspace": True,
            "index_col": False,
            "low_memory": False,
        }
        # A spare column catches the cells of a row that is too long, which pandas could drop in silence.
        spare, misfit = (
            len(self.names),
            f"{self.url} has a row that does not fit its header of {len(self.names)} columns",
        )
        try:
            table = pd.read_csv(
                text, names=range(spare + 1), converters={places[name]: str for name in texts}, **options
            )
        except pd.errors.ParserError as error:
            raise ValueError(f"{misfit}: {error}") from None
        if len(extra := table[spare].dropna()):
            raise ValueError(f"{misfit}: it goes on with {str(extra.iloc[0])[:40]!r}.")
        columns = {name: self._numbers(table[places[name]], own) for name, own in numbers.items()}
        return pd.DataFrame(columns | {name: table[places[name]].astype("string") for name in texts})

    def _numbers(self, column: pd.Series, name: str) -> pd.Series:
        if pd.api.types.is_numeric_dtype(column):
            return column.astype("float64")
        cells = column.astype("string").str.strip()
        cells = cells.mask(cells.str.lower().isin(["", "na", "n/a", "#n/a", "nan", "null", "none"]))
        plain = cells.str.lower().replace({"true": "1", "false": "0"})
        if self.decimal == ",":
            plain = plain.str.replace(".", "?", regex=False).str.replace(",", ".", regex=False)
        values = pd.to_numeric(plain, errors="coerce")
        if len(others := cells[values.isna() & cells.notna()]):
            raise ValueError(
                f"Column {name!r} of {self.url} is not numeric: it has {others.iloc[0][:40]!r}. Write it as "
                f"plain numbers or, if the fit does not need it, leave it out with --drop {name!r}."
            )
        return values.astype("float64")


def _encoding_error(url: str, encoding: str) -> ValueError:
    return ValueError(
        f"{url} is not {encoding.removesuffix('-sig')} text. Save it as CSV in UTF-8, or give --encoding, "
        "such as cp1252 or utf-16."
    )


def _decimal_mark(url: str, cells: Sequence[str], separator: str) -> str:
    """A mark before exactly three digits could separate thousands, so only other cells can settle it."""
    marked = {
        mark: [cell for cell in cells if re.fullmatch(rf"[-+]?\d*\{mark}\d+([eE][-+]?\d+)?", cell)]
        for mark in ".,"
    }
    for mark, found in marked.items():
        if any(not re.fullmatch(r"[-+]?[1-9]\d{0,2}[.,]\d{3}", cell) for cell in found):
            return mark
    if unclear := marked[","] or (marked["."] if separator == ";" else []):
        raise ValueError(
            f"{url} has {unclear[0]!r}, whose mark could be a decimal one or a thousands separator. "
            "Give --decimal, or save the file without thousands separators."
        )
    return "."
