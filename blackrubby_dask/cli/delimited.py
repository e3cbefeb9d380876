"""CSV files, a block at a time."""

import codecs
import io
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import pairwise
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from ..native import Array
from .cells import to_numbers
from .layout import Layout, encoding_error, layout_of
from .paths import File

_BLOCK_BYTES = 2**25
# What the parser holds at a time, and so the longest row.
_BATCH_BYTES = 2**23
# Compressed text takes about so many times its size in memory.
_EXPANSION = 8
_TOTAL_LABEL = re.compile(r"\W*((grand|sub) ?)?(totals?|sum|summe|gesamt|mean|average)\W*", re.I)
# Under fewer rows, the last can be the sum of the others by chance.
_FEWEST_SUMMED = 5

KIND = "__kind__"
"""A column that says what each row is."""
DATA, EMPTY, TOTAL = range(3)

Part = tuple[int, int] | None
"""A range of bytes, or the whole file."""


@dataclass(frozen=True)
class Delimited:
    file: File
    layout: Layout

    @classmethod
    def open(cls, file: File, known: Sequence[str], encoding: str, decimal: str | None) -> Self:
        return cls(file, layout_of(file, known, encoding, decimal))

    @property
    def names(self) -> tuple[str, ...]:
        return self.layout.names

    @property
    def size(self) -> int:
        return self.file.size * (_EXPANSION if self.file.is_compressed else 1)

    @property
    def parts(self) -> Sequence[Part]:
        is_like_ascii = 'a"\n'.encode(self.layout.encoding).endswith(b'a"\n')
        if self.file.is_compressed or not is_like_ascii or self.file.size <= _BLOCK_BYTES:
            return [None]
        return list(pairwise([0, *self._row_ends()]))

    def _row_ends(self) -> Iterator[int]:
        """The ends of blocks. A line break inside a quoted cell is none, which only a scan can tell."""
        edge = re.escape(self.layout.separator).encode() + rb"\r\n"
        closed = re.compile(rb'(?:[^"]++|(?<=[^%b])"|"(?:[^"]++|"")*+")*+' % edge)
        with self.file.raw() as opened:
            while text := opened.read(_BLOCK_BYTES) + opened.readline():
                while (end := closed.match(text).end()) < len(text) and (line := opened.readline()):  # type: ignore[union-attr]
                    text = text[end:] + line
                    if len(text) > _BATCH_BYTES:
                        raise ValueError(f"{self.file} has a quote that never closes: {text[:40]!r}.")
                yield opened.tell()

    def read(self, part: Part, numbers: Mapping[str, str], texts: Mapping[str, str]) -> pd.DataFrame:
        """The mappings go from the result's names to the file's. The result also has `KIND`."""
        places = {own: place for place, own in enumerate(self.names)}
        frames: list[pd.DataFrame] = []
        strays, last = [], None
        for batch in self._batches(part):
            is_empty, first = self._empty_rows(batch), sum(map(len, frames))
            columns = {KIND: np.where(is_empty, EMPTY, DATA)}
            for name, own in numbers.items():
                columns[name], others = to_numbers(batch[places[own]], self.layout.decimal)
                strays += [(first + row, own, batch[places[own]][row].as_py()) for row in others[:2].tolist()]
            frames.append(
                pd.DataFrame(
                    columns | {name: pd.array(batch[places[own]], "string") for name, own in texts.items()}
                )
            )
            if not is_empty.all():
                row = int(np.flatnonzero(~is_empty)[-1])
                last = first + row, batch, row
        frame = pd.concat(frames, ignore_index=True)
        if (
            last
            and (part is None or part[1] == self.file.size)
            and _holds_totals(frame[list(numbers)], *last)
        ):
            frame.loc[last[0], [KIND, *numbers]] = [TOTAL, *[np.nan] * len(numbers)]
        for row, own, text in sorted(strays):
            if frame[KIND][row] == DATA:
                where = "" if part and part[0] else f" in row {row + 1:,} below the header"
                raise ValueError(
                    f"Column {own!r} of {self.file} is not numeric: it has {text[:40]!r}{where}. Write it as "
                    f"plain numbers or, if the fit does not need it, leave it out with --drop {own!r}."
                )
        return frame

    def _batches(self, part: Part) -> Iterator[pa.RecordBatch]:
        """Every cell as text. The first batch is empty, so that there always is one."""
        layout, names = self.layout, [str(place) for place in range(len(self.names))]
        yield pa.RecordBatch.from_arrays([pa.array([], pa.string())] * len(names), names)
        misfits: list[str] = []

        def skip_if_blank(row: Any) -> str:
            if row.text.strip(f"{layout.separator} \t\r\n"):
                misfits.append(row.text)
            return "error" if misfits else "skip"

        reading = pyarrow.csv.ReadOptions(
            use_threads=False,
            block_size=_BATCH_BYTES,
            skip_rows=0 if part and part[0] else layout.header_lines,
            column_names=names,
            encoding=codecs.lookup(layout.encoding).name.removesuffix("-sig"),
        )
        parsing = pyarrow.csv.ParseOptions(
            delimiter=layout.separator, newlines_in_values=True, invalid_row_handler=skip_if_blank
        )
        converting = pyarrow.csv.ConvertOptions(
            column_types=dict.fromkeys(names, pa.string()), null_values=[""], strings_can_be_null=True
        )
        try:
            with self.file.decompressed() as stream:
                if part:
                    stream.seek(part[0])
                yield from pyarrow.csv.open_csv(
                    io.BytesIO(stream.read(part[1] - part[0])) if part else stream,
                    reading,
                    parsing,
                    converting,
                )
        except (pa.ArrowInvalid, UnicodeError) as error:
            if misfits:
                raise self._misfit(f"it is {misfits[0][:80]!r}") from None
            if isinstance(error, UnicodeError) or "UTF8" in str(error):
                raise encoding_error(self.file, layout.encoding) from None
            raise ValueError(f"Cannot read {self.file}: {error}") from None

    def _empty_rows(self, batch: pa.RecordBatch) -> Array:
        is_blank = [pc.or_kleene(column.is_null(), pc.utf8_is_space(column)) for column in batch.columns]
        for column, blank in list(zip(batch.columns, is_blank, strict=True))[self.layout.named :]:
            if len(extra := column.filter(pc.invert(blank))):
                raise self._misfit(f"it goes on with {extra[0].as_py()[:40]!r}")
        return reduce(pc.and_, is_blank).to_numpy(zero_copy_only=False)

    def _misfit(self, how: str) -> ValueError:
        return ValueError(
            f"{self.file} has a row that does not fit its header of {self.layout.named} columns: {how}."
        )


def _holds_totals(values: pd.DataFrame, last: int, batch: pa.RecordBatch, row: int) -> bool:
    """Whether the last row is labelled as totals, as no row above it is, or sums the others."""
    label, column = next((c[row].as_py(), c) for c in batch.columns if (c[row].as_py() or "").strip())
    if _TOTAL_LABEL.fullmatch(label) and pc.sum(pc.equal(column, label)).as_py() == 1:
        return True
    above, own = values[:last], values.iloc[last]
    is_sum = (
        np.isclose(own, above.sum(), rtol=1e-4, atol=0)
        & (own != 0)
        & (above.fillna(0).ne(0).sum() >= _FEWEST_SUMMED)
    )
    return bool(is_sum.any() and (is_sum | own.isna()).all())
