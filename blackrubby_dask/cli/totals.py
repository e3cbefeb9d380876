"""Finds the rows of totals that spreadsheets have under a table."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

MOST_ROWS = 3

_TOTAL = re.compile(r"\W*((grand|sub) ?)?(totals?|sum|summe|gesamt)\b", re.I)
_MEAN = re.compile(r"\W*(mean|average|avg)\b", re.I)
# With fewer distinct values above it, a row can be their sum by chance.
_FEWEST_SUMMED = 5
# Totals are printed to a few digits, and means to fewer.
_SUM_PRECISION, _MEAN_PRECISION = 1e-4, 5e-3


def count_footers(values: pd.DataFrame, cells: Sequence[Sequence[str]], usual: set[str]) -> int:
    """How many of the last rows are totals. `cells` are their texts, and `usual` those of earlier rows."""
    for count in range(min(len(cells), len(values) - 2), 0, -1):
        above, footers = values[:-count], zip(values[-count:].to_numpy(), cells[-count:], strict=True)
        if all(
            _is_footer(above, own, [text for text in texts if text not in usual]) for own, texts in footers
        ):
            return count
    return 0


def _is_footer(above: pd.DataFrame, own: np.ndarray, texts: Sequence[str]) -> bool:
    is_given = ~np.isnan(own)
    is_sum = np.isclose(own, above.sum(), rtol=_SUM_PRECISION, atol=0) & (own != 0)
    if any(_TOTAL.fullmatch(text.strip(" :")) or (_TOTAL.match(text) and is_sum.any()) for text in texts):
        return True
    if any(map(_MEAN.match, texts)):
        is_mean = np.isclose(own, above.mean(), rtol=_MEAN_PRECISION, atol=0)
        return bool(is_given.any() and is_mean[is_given].all())
    return bool(is_given.any() and is_sum[is_given].all() and above.nunique().max() >= _FEWEST_SUMMED)
