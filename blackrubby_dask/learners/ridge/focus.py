"""On wide data, the few columns that are worth more than a slope."""

import numpy as np
from scipy.stats import rankdata

from ...data import Rows
from ...native import Array
from .features import FormulaBlock

# With more columns, learning a length scale for each takes long, and mostly learns noise.
_WIDE, _FOCUSED = 200, 48
_BINS, _ROWS = 6, 8192


def focus_of(rows: Rows, formulas: FormulaBlock, unusable: list[int]) -> Array | None:
    """Those of the champion, and those that tell most about what it leaves.

    `None` if the data is not wide.
    """
    if rows.x.shape[1] <= _WIDE:
        return None
    x, y, _ = rows.take(slice(_ROWS)).arrays
    used = [
        token.column for each in formulas.formulas[:1] for token in each.program if token.op == "variable"
    ]
    residuals = y - np.nan_to_num(formulas.formulas[0].evaluate(x)) if used else y
    # An input that acts only together with another shows in the residuals' size.
    ranks = rankdata([y, residuals, np.abs(residuals - np.median(residuals))], axis=1)
    ranks -= ranks.mean(axis=1, keepdims=True)
    edges = np.quantile(x[:1024], np.arange(1, _BINS) / _BINS, axis=0)
    bins, evidence = sum((x > edge).astype(np.int8) for edge in edges), np.zeros((len(ranks), x.shape[1]))
    for k in range(_BINS):
        members = np.equal(bins, k).astype(np.float32)
        evidence += (ranks.astype(np.float32) @ members) ** 2 / np.maximum(members.sum(axis=0), 1)
    evidence = evidence.max(axis=0)
    evidence[used], evidence[unusable] = np.inf, -1
    return np.sort(np.argsort(-evidence, kind="stable")[:_FOCUSED])


def usual_slope(rows: Rows, most_variance: float) -> float:
    """Of standardised columns with a small effect each: from how much their correlations pass chance."""
    count = rows.x.shape[1]
    squares = ((rows.weights * rows.y) @ rows.x / rows.weights.sum()) ** 2
    chance = (rows.weights**2 * rows.y**2).sum() / rows.weights.sum() ** 2
    return float(
        np.sqrt(np.clip(squares.mean() - chance, 1e-6 * most_variance / count, most_variance / count))
    )
