"""Tells a design, whose few inputs new rows will have too, from the repeated inputs of a few subjects."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from ..native import Array

# A new row then has known inputs more often than not.
_FILLED_SHARE = 0.5


def fills_grid(cells: Array) -> bool:
    """Whether these distinct rows are most of the combinations of their columns' values."""
    factors = sorted(_factors(cells), key=lambda factor: -factor[0])
    combinations, labels = 1.0, np.zeros(len(cells), np.intp)
    for levels, places in factors:
        finer = pd.factorize(labels * len(cells) + places)[0]
        # A column that follows from the others adds no combinations.
        if finer.max() > labels.max():
            combinations, labels = combinations * levels, finer
    return len(cells) >= _FILLED_SHARE * combinations


def _factors(cells: Array) -> Iterator[tuple[float, Array]]:
    """How many values each column can take, and which each row has. A run of indicators is one column."""
    run = np.zeros(len(cells), np.intp)
    for column in cells.T:
        values, places = np.unique(column, return_inverse=True)
        if len(values) == 2:
            if run[places == 1].any():
                yield len(np.unique(run)), run
                run = np.zeros_like(run)
            run[places == 1] = run.max() + 1
        elif len(values) > _FILLED_SHARE * len(cells):
            # With a value for nearly each row, only even spacing shows that there are no others.
            with np.errstate(over="ignore"):
                yield float(np.ptp(values) / np.diff(values).min()) + 1, places
        else:
            yield len(values), places
    yield len(np.unique(run)), run
