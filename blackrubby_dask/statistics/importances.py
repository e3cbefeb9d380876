"""How much each of the user's columns matters to a model."""

from collections.abc import Callable

import numpy as np

from ..native import Array

# They predict once for each column, each time at a cost for each column; this bounds the product.
_MOST_WORK = 400_000


def importances(predict: Callable[[Array], Array], x: Array, owners: Array) -> Array:
    """The mean squared change in the prediction when one owner's columns are shuffled, as shares."""
    x = np.array(x[: max(_MOST_WORK // x.shape[1] ** 2, 64)], order="F")
    before, changes = predict(x), np.zeros(owners.max() + 1)
    for owner in range(len(changes)):
        columns = x[:, owners == owner]
        # The rows are in random order, so a rotation is a shuffle.
        x[:, owners == owner] = np.roll(columns, 1, axis=0)
        changes[owner] = np.mean((predict(x) - before) ** 2)
        x[:, owners == owner] = columns
    return changes / (changes.sum() or 1)
