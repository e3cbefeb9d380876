"""One population of the genetic search."""

from collections.abc import Collection, Sequence
from typing import NamedTuple, Self

import numpy as np

from .binding import Array, call, catalog, describe, ffi, lib, optional, readable, table
from .limits import HALL_CAPACITY
from .operators import OPERATORS
from .programs import Program, Programs, own_in

TECHNIQUES: tuple[str, ...] = tuple(catalog["techniques"])
"""The parts of the search that can be switched off, in the order of their bits."""

Table = tuple[Array, Array, Array]
"""Inputs, targets and weights."""


class Hall(NamedTuple):
    """Formulas that beat all cheaper ones, cheapest first, with their normalised squared errors."""

    programs: Programs
    losses: Array
    costs: Array


def _mask(chosen: Collection[str], names: tuple[str, ...]) -> int:
    return sum(1 << bit for bit, name in enumerate(names) if name in chosen)


def _operator_mask(operators: Collection[str]) -> int:
    return _mask(operators, (*OPERATORS, *own_in(operators)))


def allows(operators: Collection[str], program: Program) -> bool:
    """Whether a search with these operators could hold the program."""
    verdict, packed = np.empty(1, np.uint32), Programs.pack([program], own_in(operators))
    call(lib.br_allowed, _operator_mask(operators), packed.describe(), verdict)
    return bool(verdict[0])


class Island:
    """A context manager over the core's island; `settings` are the fields of `br_settings`."""

    def __init__(
        self,
        rows: Table,
        probe: Table,
        outposts: Table,
        variables: Array,
        known: Sequence[Program],
        operators: Collection[str],
        techniques: Collection[str],
        units: Array | None = None,
        **settings: float,
    ) -> None:
        self._own, exponents = own_in(operators), optional(units)
        records = Programs.pack(known, self._own)
        described = ffi.NULL if exponents is None else describe(exponents)
        settings |= {"operators": _operator_mask(operators), "techniques": _mask(techniques, TECHNIQUES)}
        out, sources = ffi.new("br_island **"), (readable(variables, np.uint32), records.describe())
        with table(*rows) as all_rows, table(*probe) as probe_rows, table(*outposts) as made_up:
            call(
                lib.br_island_create,
                ffi.new("br_settings *", settings | {"units": described}),
                all_rows,
                probe_rows,
                made_up,
                *sources,
                out,
            )
        self._handle = out[0]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        handle, self._handle = self._handle, None
        call(lib.br_island_destroy, handle)

    def offer(self, programs: Sequence[Program]) -> None:
        packed = Programs.pack(programs, self._own)
        call(lib.br_island_offer, self._handle, packed.describe())

    def advance(self, offspring: int) -> None:
        call(lib.br_island_advance, self._handle, offspring)

    def hall(self) -> Hall:
        programs = Programs.room(HALL_CAPACITY)
        losses, costs = np.empty(HALL_CAPACITY), np.empty(HALL_CAPACITY, np.uint32)
        out = programs.describe()
        buffers = ffi.from_buffer("double[]", losses), ffi.from_buffer("uint32_t[]", costs)
        call(lib.br_island_hall, self._handle, out, *buffers)
        return Hall(programs.head(out.count, self._own), losses[: out.count], costs[: out.count])
