"""What a column is called in a formula."""

from collections.abc import Hashable
from numbers import Integral


def column_name(label: Hashable) -> str:
    return f"x{label}" if isinstance(label, Integral) else str(label)
