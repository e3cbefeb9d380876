"""The names and types of the input columns."""

from collections import Counter
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

from pandas.api.types import is_complex_dtype

from ..formula import column_name
from .kinds import NUMBER, is_number


@dataclass(frozen=True)
class Schema:
    names: tuple[str, ...]
    labelled: bool
    """Whether the names came with the data, rather than from the columns' positions."""
    dimension: str | None = None
    """The dimension of an xarray `DataArray` that held the features."""
    kinds: tuple[str, ...] = ()
    """What each column holds; empty if all hold numbers."""
    owners: tuple[int, ...] = ()
    """If the columns are encodings, the user's column that each comes from."""

    @classmethod
    def of_width(cls, width: int) -> Self:
        return cls(tuple(map(column_name, range(width))), labelled=False)

    @classmethod
    def of_labels(cls, labels: Iterable[Hashable], dimension: str | None = None) -> Self:
        names = tuple(map(column_name, labels))
        if repeated := [name for name, count in Counter(names).items() if count > 1]:
            raise ValueError(f"X has more than one column named {repeated[0]!r}. Rename or drop one.")
        return cls(names, True, dimension)

    @property
    def all_kinds(self) -> tuple[str, ...]:
        """One for each column."""
        return self.kinds or (NUMBER,) * len(self.names)

    def columns_of(self, kind: str) -> list[int]:
        return [column for column, own in enumerate(self.kinds) if own == kind]

    def with_kinds(self, kinds: Iterable[str]) -> Self:
        kinds = tuple(kinds)
        return replace(self, kinds=kinds if set(kinds) - {NUMBER} else ())

    def positions_in(self, other: "Schema", model: str) -> list[int] | None:
        """Where new data keeps our columns, or `None` if it has exactly them, in order."""
        if other.names == self.names:
            return None
        places = {name: position for position, name in enumerate(other.names)}
        # A frame with pandas' default labels says no more about its columns than an array does.
        is_default = other.names == Schema.of_width(len(other.names)).names and places.keys().isdisjoint(
            self.names
        )
        if self.labelled and other.labelled and not is_default:
            if missing := [name for name in self.names if name not in places]:
                raise ValueError(f"X lacks columns that {model} was fitted on: {missing}.")
            return [places[name] for name in self.names]
        if len(other.names) != len(self.names):
            raise ValueError(
                f"X has {len(other.names)} features, but {model} is expecting {len(self.names)} features as "
                "input. Reshape your data to one row for each observation."
            )
        return None


class Targets(NamedTuple):
    """What results take over from y."""

    names: tuple[str, ...] = ("",)
    """Empty text where y gives none."""
    attributes: tuple[dict[str, Any], ...] = ({},)
    """Of xarray variables."""
    is_table: bool = False
    """Whether y has columns, and so do results."""


def require_numbers(role: str, dtypes: Mapping[str, Any]) -> None:
    """Refuses, by name, columns that are not real numbers."""
    if any(map(is_complex_dtype, dtypes.values())):
        raise ValueError(f"Complex data not supported: {role} has complex values.")
    if others := [f"{name!r} ({dtype})" for name, dtype in dtypes.items() if not is_number(dtype)]:
        raise ValueError(f"{role} has columns that are not numeric, and must be: {', '.join(others[:10])}.")
