"""How much each of the user's columns, or each of its terms, matters to a model."""

from collections.abc import Callable

import numpy as np

from ..data import Rows
from ..formula import Formula, terms_of
from ..formula.infix import to_text
from ..native import Array, Programs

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


def term_shares(formula: Formula, rows: Rows) -> dict[str, float]:
    """Each top-level term's covariance with y, over y's variance. Under least squares they add up to R²."""
    terms, size = terms_of(formula.program), np.abs(rows.y).max()
    if len(terms) < 2 or not np.ptp(rows.y):
        return {}
    with np.errstate(all="ignore"):
        values = Programs.pack(term for term, _ in terms).evaluate(rows.x) * [
            factor / size for _, factor in terms
        ]
        pulls = rows.weights * (rows.y - np.average(rows.y, weights=rows.weights)) / size
        shares = pulls @ values / (pulls @ rows.y / size)
    return {
        to_text(term, formula.names, 3): share
        for (term, _), share in zip(terms, shares.tolist(), strict=True)
    }
