"""The columns' physical units: their dimensions, their dimensionless groups, and the units of constants."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, NamedTuple, Self

import numpy as np

from ...data import Schema
from ...formula import Form, Verbatim
from ...formula.balance import balance
from ...native import Array
from ...native.limits import MAX_DIMENSIONS

BREACH_NATS = 4.6
"""The price of a constant that must carry a unit."""

# An exponent that is this near a small fraction is one.
_ROUNDING, _LARGEST_DENOMINATOR = 1e-9, 6


class Units(NamedTuple):
    """As Pint reads them, by column name."""

    columns: Mapping[str, Any]
    target: Any

    def require_columns(self, names: Sequence[str]) -> None:
        if unknown := [name for name in self.columns if name not in names]:
            raise ValueError(
                f"units names {unknown[0]!r}, which is not a column. They are {list(names)[:50]}."
            )


@dataclass(frozen=True)
class Dimensions:
    exponents: Array
    """A row for each column and one for y, and a column for each dimension. NaN where no unit is known."""
    powers: tuple[dict[str, float] | None, ...]
    """For the same rows, the power of each named unit."""

    @classmethod
    def of(cls, units: Units, schema: Schema) -> Self:
        """`schema` is that of the encoded columns."""
        registry = _registry()
        texts = [
            _implied(name) if isinstance(name, Verbatim) else units.columns.get(name) for name in schema.names
        ]
        parsed = [None if text is None else _parse(registry, text) for text in (*texts, units.target)]
        known = [unit for unit in parsed if unit is not None]
        bases = sorted({base for unit in known for base in unit.dimensionality})[:MAX_DIMENSIONS] or [""]
        exponents = [
            [np.nan if unit is None else unit.dimensionality.get(base, 0) for base in bases]
            for unit in parsed
        ]
        powers = (
            None
            if unit is None
            else {registry.get_symbol(name): power for name, power in registry.Quantity(1, unit).unit_items()}
            for unit in parsed
        )
        return cls(np.array(exponents, float), tuple(powers))

    def of_constants(self, form: Form, values: Sequence[float]) -> tuple[str, ...]:
        """In the columns' own units; empty text for a pure number, and `?` where a unit is not known."""
        return tuple(map(self._product, balance(form, values).by_column))

    def _product(self, exponents: Array) -> str:
        total: dict[str, float] = {}
        for exponent, powers in zip(exponents.tolist(), self.powers, strict=True):
            if abs(exponent) > _ROUNDING:
                if powers is None:
                    return "?"
                for name, power in powers.items():
                    total[name] = total.get(name, 0) + exponent * power
        above, below = (
            [name + _power(sign * power) for name, power in total.items() if sign * power > _ROUNDING]
            for sign in (1, -1)
        )
        return "/".join(["*".join(above) or "1" * bool(below), *below])


def _power(exponent: float) -> str:
    near = Fraction(exponent).limit_denominator(_LARGEST_DENOMINATOR)
    if abs(near - exponent) > _ROUNDING:
        return f"**{exponent:.4g}"
    return "" if near == 1 else f"**{near}" if near.denominator == 1 else f"**({near})"


def _implied(reading: str) -> str:
    """The unit of a time, or of an indicator."""
    return {"days": "day", "seconds": "second"}.get(reading.partition("(")[0], "")


def _registry() -> Any:
    try:
        import pint
    except ImportError:
        raise ImportError('Units need Pint: pip install "blackrubby-dask[units]".') from None
    return pint.get_application_registry()


def _parse(registry: Any, text: Any) -> Any:
    try:
        return registry.Unit(str(text))
    # Pint raises half a dozen kinds.
    except Exception as error:
        raise ValueError(f"Pint cannot read the unit {text!r}: {error}") from None
