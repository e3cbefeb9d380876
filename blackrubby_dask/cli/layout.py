"""How a CSV file is laid out, from its first lines: any common separator, and a title above the header."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import chain, islice
from typing import NamedTuple

from .names import fold
from .paths import File

_HEAD_LINES, _HEADER_LINES, _HEAD_CELLS = 1000, 100, 50_000
_SEPARATORS = ",;\t|"


class Layout(NamedTuple):
    encoding: str
    separator: str
    decimal: str
    names: tuple[str, ...]
    """One for each cell of a row. Those that the header lacks are empty."""
    named: int
    """How many cells the header has."""
    header_lines: int


def layout_of(file: File, known: Sequence[str], encoding: str, decimal: str | None) -> Layout:
    try:
        with file.decompressed() as stream:
            lines = list(islice(io.TextIOWrapper(stream, encoding, newline=""), _HEAD_LINES))
    except UnicodeError:
        raise encoding_error(file, encoding) from None
    separator, names, header_lines = _header(lines, {fold(name) for name in known})
    if not names:
        raise ValueError(f"{file} is empty.")
    body = [
        cells
        for cells in csv.reader(lines[header_lines:], delimiter=separator, skipinitialspace=True)
        if "".join(cells).strip()
    ]
    # Some programs end each row with a separator, or only the header.
    widths = Counter(len(cells) for cells in body if not any(names[len(cells) :]))
    width = widths.most_common(1)[0][0] if widths else len(names)
    decimal = decimal or _decimal_mark(file, islice(chain.from_iterable(body), _HEAD_CELLS), separator)
    return Layout(encoding, separator, decimal, (*names, *[""] * width)[:width], len(names), header_lines)


def _header(lines: Sequence[str], wanted: set[str]) -> tuple[str, list[str], int]:
    """The line that holds the most of the wanted names; failing that, the most words."""
    best: tuple[tuple[int, ...], str, list[str], int] = ((0, 0, 0), ",", [], 0)
    for separator in _SEPARATORS:
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
        # Under the wrong separator, a long line is one cell that is too long.
        with suppress(csv.Error):
            for cells in islice(reader, _HEADER_LINES):
                words = [cell for cell in cells if cell.strip("0123456789.,eE+- \t")]
                merit = (len(wanted & set(map(fold, cells))), len(words), len(cells))
                if merit > best[0]:
                    best = merit, separator, [cell.strip() for cell in cells], reader.line_num
    return best[1:]


def encoding_error(file: File, encoding: str) -> ValueError:
    return ValueError(
        f"{file} is not {encoding.removesuffix('-sig')} text. Save it as CSV in UTF-8, or give --encoding, "
        "such as cp1252 or utf-16."
    )


def _decimal_mark(file: File, cells: Iterable[str], separator: str) -> str:
    """A mark before exactly three digits could separate thousands, so only other cells can settle it."""
    texts = [cell.strip() for cell in cells]
    marked = {
        mark: list(filter(re.compile(rf"[-+]?\d*\{mark}\d+([eE][-+]?\d+)?").fullmatch, texts))
        for mark in ".,"
    }
    for mark, found in marked.items():
        if any(not re.fullmatch(r"[-+]?[1-9]\d{0,2}[.,]\d{3}", cell) for cell in found):
            return mark
    if unclear := marked[","] or (marked["."] if separator == ";" else []):
        raise ValueError(
            f"{file} has {unclear[0]!r}, whose mark could be a decimal one or a thousands separator. "
            "Give --decimal, or save the file without thousands separators."
        )
    return "."
