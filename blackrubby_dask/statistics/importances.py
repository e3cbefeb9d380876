"""How much each of the user's columns, or each of its terms, matters to a model."""

from collections.abc import Callable
from functools import partial

import numpy as np

from ..data import Rows
from ..execution import run_each
from ..formula import Formula, terms_of
from ..formula.infix import to_text
from ..native import Array, Programs

# They predict three times for each column, each time at a cost for each column; this bounds the product.
_MOST_WORK, _FEWEST_ROWS = 400_000, 64
# More would add up every wiggle of the model.
_BINS = 8


def moved(predict: Callable[[Array], Array], x: Array, columns: Array, edges: Array, members: Array) -> Array:
    """The predictions for the rows `members[k]`, with `columns` set to `edges[k]`, and to `edges[k + 1]`.

    Rows move only within their own stretch, so they stay among real ones, however the inputs are correlated.
    """
    rows = x[np.array([members, members])]
    rows[..., columns] = np.array([edges[:-1], edges[1:]])[:, :, None]
    values = predict(rows.reshape(-1, x.shape[1]))
    return values.reshape(2, *members.shape, *values.shape[1:])


def importances(
    predict: Callable[[Array], Array], x: Array, owners: Array, known: Array | None = None
) -> Array:
    """The variance of each owner's accumulated local effects, as shares.

    They are accumulated along paths, from the rows with the least steps to those with the largest, so that an
    interaction counts although it averages out. That overstates a rough one, as a shuffle overstates an input
    that others are tied to, so the smaller of the two counts. `known` has each column's variance, or NaN.
    """
    known = np.bincount(owners, np.full(len(owners), np.nan) if known is None else known)
    wanted = np.flatnonzero(np.isnan(known))
    x = x[: max(_MOST_WORK // (x.shape[1] * max(len(wanted), 1)), _FEWEST_ROWS)]
    bins = min(_BINS, len(x))
    x = x[: len(x) // bins * bins]
    own = predict(x)
    size = np.abs(own).max() or 1
    variances = known / size / size
    calls = [partial(_variance, np.flatnonzero(owners == owner), bins, size) for owner in wanted]
    variances[wanted] = run_each("importances", calls, predict, x, own, local=True)
    return variances / (variances.sum() or 1)


def _variance(
    columns: Array, bins: int, size: float, predict: Callable[[Array], Array], x: Array, own: Array
) -> float:
    """Of one owner's effect, in units of `size`. `own` has the predictions for `x`."""
    order = np.argsort(x[:, columns[0]], kind="stable")
    members = order.reshape(bins, -1)
    below, above = moved(predict, x, columns, x[np.append(members[:, 0], order[-1])][:, columns], members)
    paths = np.argsort(above - below, axis=1, kind="stable")
    steps, last = (np.take_along_axis((each - below) / size, paths, axis=1) for each in (above, own[members]))
    shuffled = x.copy()
    # The rows are in random order, so a rotation is a shuffle.
    shuffled[:, columns] = np.roll(x[:, columns], 1, axis=0)
    along_paths = np.var(steps.cumsum(axis=0) - steps + last, axis=0).mean()
    return float(np.fmin(along_paths, np.var((predict(shuffled) - own) / size) / 2))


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
