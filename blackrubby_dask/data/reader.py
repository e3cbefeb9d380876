"""Turns the pieces of any container into blocks of clean rows, inside a task."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from .. import native
from ..execution import raise_if_cancelled
from ..formula.readings import plain
from ..native import Array
from .buckets import Buckets
from .kinds import DATE, LABEL, kind_of, to_codes, to_floats
from .rows import Rows
from .schema import Schema


def _to_keys(piece: Any) -> Array:
    labels = np.asarray(piece).ravel()
    if labels.dtype == np.uint64:
        return labels
    # One partition may hold as floats the labels that another holds as integers.
    is_small_number = labels.dtype.kind in "biuf" and not (np.abs(labels.astype(np.float64)) >= 2**53).any()
    return pd.util.hash_array(labels.astype(np.float64 if is_small_number else object))


def _to_ranks(piece: Any) -> Array:
    """Numbers, times, or text that spells dates."""
    column = plain(pd.Series(piece if isinstance(piece, pd.Series) else np.ravel(piece)))
    kind = kind_of(column)
    try:
        values = to_codes(column.to_frame(), ["order"], [DATE if kind == LABEL else kind])[:, 0]
    except ValueError:
        raise ValueError("order must hold numbers, dates or durations.") from None
    if not np.isfinite(values).all():
        raise ValueError("order has missing values, so those rows have no place in it.")
    return values


def finite_rows(values: Array, names: Sequence[str], nan_policy: str) -> Array | None:
    """Which rows are finite, or `None` if all are. Raises for what the policy refuses."""
    is_finite = np.isfinite(native.ranges(values)).all(axis=0)
    if len(values) == 0 or is_finite.all():
        return None
    is_refused = (
        ~is_finite if nan_policy == "raise" else np.isinf(values).reshape(len(values), -1).any(axis=0)
    )
    if nan_policy != "omit" and is_refused.any():
        which = "NaN, missing or infinite" if nan_policy == "raise" else "infinite"
        raise ValueError(
            f"{names[int(is_refused.argmax())]} has non-finite values ({which}). "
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

    def gather(self, pieces: Sequence[Any], schema: Schema) -> dict[str, Array]:
        converters: dict[str, Any] = {
            "x": lambda part: to_codes(part, schema.names, schema.kinds),
            "y": lambda part: to_floats(part).reshape(len(part), -1),
            "weights": lambda part: to_floats(part).ravel(),
            "groups": _to_keys,
            "order": _to_ranks,
            "positions": np.ravel,
        }
        parts = {role: list(map(converters[role], self.parts(role, pieces))) for role in self.cuts}
        return {role: each[0] if len(each) == 1 else np.concatenate(each) for role, each in parts.items()}

    def parts(self, role: str, pieces: Sequence[Any]) -> Iterator[Any]:
        for cut in self.cuts[role]:
            piece = pieces[cut.piece] if cut.member is None else pieces[cut.piece][cut.member]
            if len(piece) != cut.length:
                raise ValueError(
                    f"A block that was counted as {cut.length} rows now has {len(piece)}. The input changes "
                    "between computations: persist it, or write it to files, first."
                )
            yield getattr(piece, "iloc", piece)[cut.start : cut.stop]


@dataclass(frozen=True)
class Reader:
    """Turns a span into blocks, the same way in every pass."""

    schema: Schema
    """Of the user's columns."""
    nan_policy: str
    target: int = 0
    target_title: str = "y"
    keep: Callable[[Rows], Array] | None = field(default=None, repr=False)
    """Which clean rows count, from the user's own columns."""
    encode: Callable[[Rows], Array] | None = field(default=None, repr=False)
    retarget: Callable[[Rows], Array] | None = field(default=None, repr=False)
    resample: tuple[Buckets, Array] | None = field(default=None, repr=False)
    """Buckets, and how many times each is drawn."""

    @cached_property
    def _titles(self) -> list[str]:
        return column_titles(self.schema.names)

    def blocks(self, columns: Mapping[str, Array], first: int, block_rows: int) -> Iterator[Rows]:
        count = len(columns["x"])
        for start in range(0, count, block_rows):
            raise_if_cancelled()
            part = {role: values[start : start + block_rows] for role, values in columns.items()}
            positions = part.get("positions")
            if positions is None:
                positions = np.arange(first + start, first + start + len(part["x"]))
            weights = part["weights"] if "weights" in part else np.ones(len(positions))
            y = np.ascontiguousarray(part["y"][:, self.target])
            block = Rows(
                part["x"], y, weights, positions, part.get("groups"), "weights" in part, 0, part.get("order")
            )
            yield self._clean(block)

    def _clean(self, block: Rows) -> Rows:
        if block.is_weighted:
            # `Table.reduce` refuses negative weights, once it knows that they are more than rounding.
            is_ignored = block.weights <= 0
            if is_ignored.any():
                block = block.take(~is_ignored)
        policy, learns = self.nan_policy, self.nan_policy == "learn"
        has_inputs = finite_rows(block.x, self._titles, policy)
        masks = [None if learns else has_inputs, finite_rows(block.y, [self.target_title], policy)]
        if block.is_weighted:
            masks.append(finite_rows(block.weights, ["sample_weight"], "raise" if learns else policy))
        if partial := [mask for mask in masks if mask is not None]:
            keep = np.logical_and.reduce(partial)
            block = replace(block.take(keep), omitted=int((~keep).sum()))
        if self.keep is not None:
            block = replace(block.take(self.keep(block)), omitted=block.omitted)
        if self.encode is not None:
            block = replace(block, x=self.encode(block))
        if self.retarget is not None:
            block = replace(block, y=self.retarget(block))
        if self.resample is None:
            return block
        buckets, counts = self.resample
        return block.take(np.repeat(np.arange(len(block)), counts[buckets.of(block)]))
