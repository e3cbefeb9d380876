"""Finds a file's columns by name, whatever their letter case, padding and underscores."""

import difflib
from collections import defaultdict
from collections.abc import Sequence

_NAMES_SHOWN = 30


def fold(name: str) -> str:
    # Under an ASCII locale, other letters in an argument arrive as escaped bytes.
    name = name.encode(errors="surrogateescape").decode(errors="replace")
    return " ".join(name.replace("_", " ").split()).casefold()


def find(wanted: Sequence[str], names: Sequence[str], where: str) -> dict[str, str]:
    """For each wanted name, the file's own."""
    alike = defaultdict(list)
    for name in names:
        alike[fold(name)].append(name)
    return {name: _only(name, alike[fold(name)], names, where) for name in wanted}


def _only(wanted: str, alike: list[str], names: Sequence[str], where: str) -> str:
    matches = [name for name in alike if name == wanted] or alike
    if len(matches) > 1:
        raise ValueError(f"{where} has {len(matches)} columns named {wanted!r}. Rename all but one.")
    if matches:
        return matches[0]
    near = difflib.get_close_matches(wanted, names, 1)
    listing = ", ".join(names[:_NAMES_SHOWN]) + ", ..." * (len(names) > _NAMES_SHOWN)
    hint = f"Did you mean {near[0]!r}?" if near else f"Its columns are: {listing}."
    raise ValueError(f"{where} has no column {wanted!r}. {hint}")
