"""Finds a file's columns by name, whatever their letter case, padding and underscores."""

import difflib
from collections.abc import Sequence


def fold(name: str) -> str:
    return " ".join(name.replace("_", " ").split()).casefold()


def find(wanted: str, names: Sequence[str], where: str) -> str:
    matches = [name for name in names if name == wanted] or [
        name for name in names if fold(name) == fold(wanted)
    ]
    if len(matches) > 1:
        raise ValueError(f"{where} has {len(matches)} columns named {wanted!r}. Rename all but one.")
    if matches:
        return matches[0]
    near = difflib.get_close_matches(wanted, names, 1)
    hint = (
        f"Did you mean {near[0]!r}?"
        if near
        else f"Its columns are: {', '.join(names[:30])}{', ...' * (len(names) > 30)}."
    )
    raise ValueError(f"{where} has no column {wanted!r}. {hint}")
