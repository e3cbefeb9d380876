"""Turns the pieces of any container into blocks of clean rows, inside a task."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from .. import native
from ..execution import raise_if_cancelled
from ..native import Array
from .buckets import Buckets
from .rows import Rows


def to_floats(piece: Any) -> Array:
    """A piece's values as float64, with NaN for whatever is missing or masked."""
    if isinstance(piece, pd.DataFrame | pd.Series):
        return piece.to_numpy(np.float64, na_value=np.nan)
    if isinstance(piece, np.ma.MaskedArray):
        return np.ma.filled(piece.astype(np.float64), np.nan)
    return np.asarray(piece, np.float64)


def _to_keys(piece: Any) -> Array:
    labels = np.asarray(piece).ravel()
    if labels.dtype == np.uint64:
        return labels
    # One partition may hold as floats the labels that another holds as integers.
    is_small_number = labels.dtype.kind in "biuf" and not (np.abs(labels.astype(np.float64)) >= 2**53).any()
    return pd.util.hash_array(labels.astype(np.float64 if is_small_number else object))


def finite_rows(values: Array, names: Sequence[str], nan_policy: str) -> Array | None:
    """Which rows are finite, or `None` if all are. Raises unless the policy is to omit."""
    is_finite = np.isfinite(native.ranges(values)).all(axis=0)
    if len(values) == 0 or is_finite.all():
        return None
    if nan_policy == "raise":
        raise ValueError(
            f"{names[int(is_finite.argmin())]} has non-finite values (NaN, missing or infinite). "
            'Fill them in, or set nan_policy="omit" to leave such rows out.'
        )
    return np.asarray(np.isfinite(values.reshape(len(values), -1)).all(axis=1))


def column_titles(names: Sequence[str]) -> list[str]:
    return [f"Column {name!r} of X" for name in names]


@dataclass(frozen=True)
class Cut:
    """Rows `start` to `stop` of a task's piece number `piece`, which was counted as `length` rows."""

    piece: int
    start: int
    stop: int
    length: int
    member: int | None


@dataclass(frozen=True)
class Span:
    """The rows of one task: where they start, and for each role, the cuts that make them up."""

    start: int
    cuts: Mapping[str, Sequence[Cut]]

    def gather(self, pieces: Sequence[Any]) -> dict[str, Array]:
        return {role: _gather(role, cuts, pieces) for role, cuts in self.cuts.items()}


@dataclass(frozen=True)
class Reader:
    """Turns a span into blocks, the same way in every pass."""

    titles: Sequence[str]
    nan_policy: str
    resample: tuple[Buckets, Array] | None = field(default=None, repr=False)
    """Buckets, and how many times each is drawn."""

    def blocks(self, columns: Mapping[str, Array], first: int, block_rows: int) -> Iterator[Rows]:
        count = len(columns["x"])
        for start in range(0, count, block_rows):
            raise_if_cancelled()
            part = {role: values[start : start + block_rows] for role, values in columns.items()}
            positions = part.get("positions")
            if positions is None:
                positions = np.arange(first + start, first + start + len(part["x"]))
            weights = part["weights"] if "weights" in part else np.ones(len(positions))
            yield self._clean(
                Rows(part["x"], part["y"], weights, positions, part.get("groups"), "weights" in part)
            )

    def _clean(self, block: Rows) -> Rows:
        if block.is_weighted:
            # `Table.reduce` refuses negative weights, once it knows that they are more than rounding.
            is_ignored = block.weights <= 0
            if is_ignored.any():
                block = block.take(~is_ignored)
        checked = [(block.x, self.titles), (block.y, ["y"])]
        checked += [(block.weights, ["sample_weight"])] * block.is_weighted
        masks = [finite_rows(values, names, self.nan_policy) for values, names in checked]
        if partial := [mask for mask in masks if mask is not None]:
            keep = np.logical_and.reduce(partial)
            block = replace(block.take(keep), omitted=int((~keep).sum()))
        if self.resample is None:
            return block
        buckets, counts = self.resample
        return block.take(np.repeat(np.arange(len(block)), counts[buckets.of(block)]))


def _gather(role: str, cuts: Sequence[Cut], pieces: Sequence[Any]) -> Array:
    convert: Any = {"groups": _to_keys, "positions": np.asarray}.get(role, to_floats)
    parts = []
    for cut in cuts:
        piece = pieces[cut.piece] if cut.member is None else pieces[cut.piece][cut.member]
        if len(piece) != cut.length:
            raise ValueError(
                f"A block that was counted as {cut.length} rows now has {len(piece)}. The input changes "
                "between computations: persist it, or write it to files, first."
            )
        values = convert(getattr(piece, "iloc", piece)[cut.start : cut.stop])
        parts.append(values.reshape(len(values), -1) if role == "x" else values.ravel())
    return parts[0] if len(parts) == 1 else np.concatenate(parts)
