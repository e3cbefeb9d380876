"""From the codes of a user's columns to the numbers that a model takes."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from .. import native
from ..formula import Formula, Reading, Verbatim
from ..native import Array
from .kinds import DATE, DURATION, LABEL, NO_LABEL, NUMBER, zone_of
from .rows import Rows
from .schema import Schema

DAY = 86_400.0
IDENTITY, EFFECT = "identity", "effect"
"""Kinds of feature: a label's code, which only tells labels apart; and its effect, which differs by fold."""
# So many known labels show what an unknown one might do.
_STAND_INS = 12
# A normal variable is within one deviation between the outer two.
_QUANTILES = (0.16, 0.5, 0.84)


class Feature(NamedTuple):
    column: int
    kind: str
    """`value`, `gap`, `is` or `days`; hidden from formulas: `effect`, `identity`, `phase`, `cos`, `sin`."""
    number: float = 0.0
    """A label's code, the origin of `days` or a period in seconds, or a column of the effects."""
    text: str | None = None
    """The label, where formulas may show it."""


class Effects(NamedTuple):
    """Numbers for each label of a column. They are 0 for any other."""

    column: int
    codes: Array
    """Sorted."""
    values: Array

    def places(self, codes: Array) -> Array:
        """Among `self.codes`, or one past the last."""
        return native.places(self.codes, codes)


class Labels(NamedTuple):
    column: int
    codes: Array


@dataclass(frozen=True)
class Encoder:
    schema: Schema
    features: tuple[Feature, ...]
    typical: Array | None
    """Three rows: a low value of each column, the one that fills its gaps, and a high one.

    `None` forbids gaps.
    """
    effects: tuple[Effects, ...] = ()
    known_labels: tuple[Labels, ...] = ()
    """For the columns in which training rows had hardly any label of their own."""

    @classmethod
    def plain(cls, schema: Schema, x: Array | None = None) -> Self:
        """Passes numbers on. With a sample `x`, it fills their gaps."""
        features = tuple(Feature(column, "value") for column in range(len(schema.names)))
        return cls(schema, features, None if x is None else typical_of(x))

    @cached_property
    def _is_plain(self) -> bool:
        return self.features == tuple(Feature(k, "value") for k in range(len(self.schema.names)))

    def __call__(self, codes: Array, looked_up: Sequence[Array] | None = None) -> Array:
        """`looked_up` takes the place of the effects' values, for each row."""
        gaps = np.isnan(codes)
        if self.typical is not None and gaps.any():
            codes = np.where(gaps, self.typical[1], codes)
        if self._is_plain:
            return codes
        if looked_up is None:
            looked_up = [
                each.values.take(each.places(codes[:, each.column]), axis=0) for each in self.effects
            ]
        effects = {each.column: values for each, values in zip(self.effects, looked_up, strict=True)}
        clocks: dict[int, Array] = {}
        x = np.empty((len(codes), len(self.features)), order="F")
        for k, (column, kind, number, _) in enumerate(self.features):
            values = codes[:, column]
            if kind in ("phase", "cos", "sin"):
                if column not in clocks:
                    clocks[column] = wall_clock(values, self.schema.kinds[column])
                values = clocks[column] % number / number
            match kind:
                case "gap":
                    values = gaps[:, column]
                case "is":
                    values = values == number
                case "days":
                    values = (values - number) / DAY
                case "effect":
                    values = effects[column][:, int(number)]
                case "cos" | "sin":
                    values = getattr(np, kind)(2 * np.pi * values)
            x[:, k] = values
        return x

    def of_rows(self, block: Rows) -> Array:
        return self(block.x)

    def before(self, function: Callable[[Array], Array]) -> Callable[[Array], Array]:
        """`function`, for codes."""
        return function if self._is_plain and self.typical is None else partial(_composed, function, self)

    def doubts(self, predict: Callable[[Array], Array], codes: Array) -> Array:
        """How far each prediction could be moved by gaps and labels of a kind that training never saw."""
        squares = np.zeros(len(codes))
        for column, is_new, stand_ins in self._unknowns(codes):
            rows, moves = codes[is_new], []
            usual = predict(self(rows))
            for value in stand_ins:
                rows[:, column] = value
                moves.append((predict(self(rows)) - usual) ** 2)
            squares[is_new] += np.mean(moves, axis=0)
        return np.sqrt(squares)

    def _unknowns(self, codes: Array) -> Iterator[tuple[int, Array, Array]]:
        """Columns, the rows that are unknown there, and some values that training saw."""
        gaps = np.isnan(codes)
        modelled = {feature.column for feature in self.features if feature.kind == "gap"}
        for column in sorted(set(np.flatnonzero(gaps.any(axis=0)).tolist()) - modelled):
            assert self.typical is not None
            yield column, gaps[:, column], self.typical[::2, column]
        for column, known in self.known_labels:
            if (is_new := ~np.isin(codes[:, column], known)).any():
                yield column, is_new, known[:: len(known) // _STAND_INS + 1]

    @cached_property
    def readings(self) -> tuple[Reading, ...]:
        return tuple(map(self._reading, self.features))

    def _reading(self, feature: Feature) -> Reading:
        column, kind, number, text = feature
        name, own = self.schema.names[column], self.schema.kinds[column] if self.schema.kinds else NUMBER
        fill = None if self.typical is None else float(self.typical[1, column])
        if kind == "value":
            return Reading(name, "seconds" if own == DURATION else kind, fill=fill)
        if kind == "days":
            origin = pd.Timestamp(number, unit="s").strftime("%Y-%m-%d") + " 00:00Z" * bool(zone_of(own))
            return Reading(name, kind, origin, None if fill is None else (fill - number) / DAY, zone_of(own))
        return (
            Reading(name, "is", text or "") if kind == "is" and number != NO_LABEL else Reading(name, "gap")
        )

    @property
    def encoded_schema(self) -> Schema:
        """Its kinds mark as labels the features that no formula may use, since no export could show them."""
        if self._is_plain and not self.schema.kinds:
            return self.schema
        is_shown = [f.kind in ("value", "days", "gap") or f.text is not None for f in self.features]
        names = tuple(
            reading.name if shown else Verbatim(f"<feature {k}>")
            for k, (reading, shown) in enumerate(zip(self.readings, is_shown, strict=True))
        )
        owners = tuple(feature.column for feature in self.features)
        kinds = (
            {IDENTITY: IDENTITY, EFFECT: EFFECT, "days": DATE}.get(feature.kind, NUMBER if shown else LABEL)
            for feature, shown in zip(self.features, is_shown, strict=True)
        )
        return Schema(names, True, owners=owners).with_kinds(kinds)

    def exported(self, formula: Formula) -> Formula:
        """One of the model's formulas, over the user's columns."""
        formula = replace(formula, is_positional=not self.schema.labelled)
        if not self.schema.kinds and self._is_plain:
            return formula
        has_gaps = {feature.column for feature in self.features if feature.kind == "gap"}
        readings = tuple(
            reading if feature.column in has_gaps else reading._replace(fill=None)
            for feature, reading in zip(self.features, self.readings, strict=True)
        )
        return replace(formula, names=self.encoded_schema.names, readings=readings)


def _composed(function: Callable[[Array], Array], encoder: Encoder, codes: Array) -> Array:
    return function(encoder(codes))


def typical_of(x: Array) -> Array:
    ordered, counts = np.sort(x, axis=0), (~np.isnan(x)).sum(axis=0)
    places = np.outer(_QUANTILES, counts).astype(np.intp)
    return np.nan_to_num(np.take_along_axis(ordered, places, axis=0))


def wall_clock(seconds: Array, kind: str) -> Array:
    """As the clocks of the column's zone show them, and from a Monday."""
    if zone := zone_of(kind):
        instants = pd.DatetimeIndex(np.floor(seconds).astype(np.int64).view("datetime64[s]"), tz="UTC")
        seconds = instants.tz_convert(zone).tz_localize(None).to_numpy().view(np.int64) + seconds % 1
    return seconds + 3 * DAY
