"""CSV files, a block at a time."""

import codecs
import csv
import io
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from itertools import islice, pairwise
from typing import Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from ..native import Array
from . import totals
from .cells import to_numbers
from .contents import kind_of_text
from .layout import Layout, encoding_error, layout_of
from .paths import File

_BLOCK_BYTES = 2**25
# What the parser holds at a time, and so the longest row.
_BATCH_BYTES = 2**23
# Compressed text takes about so many times its size in memory.
_EXPANSION = 8
_JUDGED_CELLS = 4999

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
        ends = list(self._row_ends()) if is_like_ascii else []
        return [None] if self.file.is_compressed or len(ends) < 2 else list(pairwise([0, *ends]))

    @cached_property
    def _head(self) -> pa.Table:
        """The first megabytes."""
        try:
            return pa.Table.from_batches(islice(self._batches(None, is_ragged=False), 2))
        except pa.ArrowInvalid:
            return pa.Table.from_batches(islice(self._batches(None, is_ragged=True), 2))

    def __getstate__(self) -> dict[str, object]:
        return {"file": self.file, "layout": self.layout}

    def cells(self, name: str) -> list[str | None]:
        """Some thousands, from all over the head."""
        column = self._head[self.names.index(name)].drop_null()
        return column.take(np.arange(0, len(column), len(column) // _JUDGED_CELLS + 1)).to_pylist()

    def kind(self, name: str) -> str | None:
        """`None` if the head has no value to tell by."""
        cells = self.cells(name)
        return kind_of_text(cells, self.layout.decimal) if cells else None

    def _row_ends(self) -> Iterator[int]:
        """The ends of blocks. A line break inside a quoted cell is none, which only a scan can tell."""
        edge = re.escape(self.layout.separator).encode() + rb"\r\n"
        closed = re.compile(rb'(?:[^"]++|(?<=[^%b])"|"(?:[^"]++|"")*+")*+' % edge)
        with self.file.decompressed() as opened:
            position = 0
            while text := opened.read(_BLOCK_BYTES) + opened.readline():
                position += len(text)
                while (end := closed.match(text).end()) < len(text):  # type: ignore[union-attr]
                    line = opened.readline()
                    text, position = text[end:] + line, position + len(line)
                    if not line or len(text) > _BATCH_BYTES:
                        raise ValueError(f"{self.file} has a quote that never closes: {text[:40]!r}.")
                yield position

    def read(self, part: Part, numbers: Mapping[str, str], texts: Mapping[str, str]) -> pd.DataFrame:
        """The mappings go from the result's names to the file's. The result also has `KIND`."""
        try:
            return self._convert(self._batches(part, is_ragged=False), part, numbers, texts)
        except pa.ArrowInvalid:
            return self._convert(self._batches(part, is_ragged=True), part, numbers, texts)

    def _convert(
        self,
        batches: Iterator[pa.RecordBatch],
        part: Part,
        numbers: Mapping[str, str],
        texts: Mapping[str, str],
    ) -> pd.DataFrame:
        places = {own: place for place, own in enumerate(self.names)}
        frames: list[pd.DataFrame] = []
        filled: list[pa.RecordBatch] = []
        strays = []
        for batch in batches:
            is_empty, first = self._empty_rows(batch), sum(map(len, frames))
            columns = {KIND: np.where(is_empty, EMPTY, DATA)}
            for name, own in numbers.items():
                columns[name], others = to_numbers(batch[places[own]], self.layout.decimal)
                strays += [
                    (first + row, own, batch[places[own]][row].as_py())
                    for row in others[: totals.MOST_ROWS + 1].tolist()
                ]
            kept = {name: pd.array(batch[places[own]], "string") for name, own in texts.items()}
            frames.append(pd.DataFrame(columns | kept))
            filled = [*filled[-1:], batch.filter(~is_empty)]
        frame = pd.concat(frames, ignore_index=True)
        if part is None or part[1] == self.file.size:
            footers = _footers(frame.loc[frame[KIND] == DATA, list(numbers)], pa.Table.from_batches(filled))
            frame.loc[footers, [KIND, *numbers]] = [TOTAL, *[np.nan] * len(numbers)]
        for row, own, text in sorted(strays):
            if frame[KIND][row] == DATA:
                where = "" if part and part[0] else f" in row {row + 1:,} below the header"
                raise ValueError(
                    f"Column {own!r} of {self.file} is not numeric: it has {text[:40]!r}{where}. Write it as "
                    f"plain numbers, name it in --labels, or leave it out with --drop {own!r}."
                )
        return frame

    def _batches(self, part: Part, is_ragged: bool) -> Iterator[pa.RecordBatch]:
        """Every cell as text. The first batch is empty, so that there always is one."""
        layout, skipped = self.layout, 0 if part and part[0] else self.layout.header_lines
        schema = pa.schema([(str(place), pa.string()) for place in range(len(self.names))])
        yield pa.RecordBatch.from_pylist([], schema)
        with self.file.decompressed() as stream:
            if part:
                stream.seek(part[0])
                stream = io.BytesIO(stream.read(part[1] - part[0]))
            try:
                if is_ragged:
                    yield from self._padded(
                        islice(io.TextIOWrapper(stream, layout.encoding, newline=""), skipped, None), schema
                    )
                    return
                encoding = codecs.lookup(layout.encoding).name.removesuffix("-sig")
                yield from pyarrow.csv.open_csv(
                    stream,
                    pyarrow.csv.ReadOptions(
                        use_threads=False,
                        block_size=_BATCH_BYTES,
                        skip_rows=skipped,
                        column_names=schema.names,
                        encoding=encoding,
                    ),
                    pyarrow.csv.ParseOptions(delimiter=layout.separator, newlines_in_values=True),
                    pyarrow.csv.ConvertOptions(
                        column_types=schema, null_values=[""], strings_can_be_null=True
                    ),
                )
            except UnicodeError:
                raise encoding_error(self.file, layout.encoding) from None

    def _padded(self, lines: Iterator[str], schema: pa.Schema) -> Iterator[pa.RecordBatch]:
        """Rows of unequal length, as people type them. PyArrow takes none."""
        rows, width = csv.reader(lines, delimiter=self.layout.separator, skipinitialspace=True), len(schema)
        while batch := list(islice(rows, _BATCH_BYTES // 64 // width + 1)):
            if extra := [cell for cells in batch for cell in cells[width:] if cell.strip()]:
                raise self._misfit(extra[0])
            padded = [
                [*cells, *[""] * width][:width] for cells in batch if len(cells) > 1 or "".join(cells).strip()
            ]
            yield pa.record_batch([[cells[k] or None for cells in padded] for k in range(width)], schema)

    def _empty_rows(self, batch: pa.RecordBatch) -> Array:
        is_blank = [pc.or_kleene(column.is_null(), pc.utf8_is_space(column)) for column in batch.columns]
        for column, blank in list(zip(batch.columns, is_blank, strict=True))[self.layout.named :]:
            if len(extra := column.filter(pc.invert(blank))):
                raise self._misfit(extra[0].as_py())
        return reduce(pc.and_, is_blank).to_numpy(zero_copy_only=False)

    def _misfit(self, extra: str) -> ValueError:
        return ValueError(
            f"{self.file} has a row that does not fit its header of {self.layout.named} columns: it goes on "
            f"with {extra[:40]!r}."
        )


def _footers(values: pd.DataFrame, tail: pa.Table) -> pd.Index:
    """The rows of totals among `values`, whose last rows are also in `tail`, as text."""
    first = max(len(tail) - totals.MOST_ROWS, 0)
    cells = [[text for text in row.values() if text] for row in tail[first:].to_pylist()]
    # A label that earlier rows have too is data.
    usual = {
        text
        for column in tail.columns
        for text in pc.unique(column[:first].filter(pc.is_in(column[:first], column[first:]))).to_pylist()
    }
    return values.index[len(values) - totals.count_footers(values, cells, usual) :]
