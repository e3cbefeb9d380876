"""Where a formula should jump.

A step has no slope, so tuning cannot move it: every place is tried instead.
"""

from collections.abc import Collection, Sequence

import numpy as np
import scipy.linalg

from ...native import MAX_TUNED_TOKENS, Program, Programs, Token
from .referee import Candidate, Referee

_MOST_COLUMNS = 32
# Those of a jump, its sum and an offset.
_TOKENS = 6


def with_jumps(referee: Referee, trends: Sequence[Candidate], operators: Collection[str]) -> list[Candidate]:
    """Each trend plus the jump that fits best; and plus another, while that pays."""
    jump = next((name for name in ("step", "sign") if name in operators), None)
    found = []
    for trend in trends:
        while jump and len(trend.program) + _TOKENS <= MAX_TUNED_TOKENS:
            longer = (*trend.program, *_best_jump(referee, trend.program, jump), Token("add"))
            longer += (Token("shift"),) * (trend.program[-1].op not in ("shift", "constant"))
            found.append(referee.appraise(referee.tuned([longer], referee.rows.weights)[0][0], refits=2))
            if not found[-1].nats < trend.nats:
                break
            trend = found[-1]
    return found


def _best_jump(referee: Referee, program: Program, jump: str) -> Program:
    """By least squares, with the program's own numbers free to first order."""
    x, y, weights = referee.rows.arrays
    roots, columns = np.sqrt(weights), np.nan_to_num(Programs.pack([program]).differentiate(x))
    residuals, columns[:, 0] = (y - columns[:, 0]) * roots, 1
    basis = scipy.linalg.orth(columns * roots[:, None] / (np.abs(columns).max(axis=0) + 1e-300))
    pulls = np.column_stack([residuals - basis @ (basis.T @ residuals), roots, basis]) * roots[:, None]
    options = []
    for column in referee.varying[:_MOST_COLUMNS].tolist():
        order = np.argsort(x[:, column])
        values, sums = x[order, column], pulls[order].cumsum(axis=0)[:-1]
        left = sums[:, 1] - (sums[:, 2:] ** 2).sum(axis=1)
        gains = np.abs(sums[:, 0]) / np.sqrt(np.maximum(left, 1e-6 * sums[:, 1])) * (np.diff(values) > 0)
        best = int(gains.argmax())
        options.append((gains[best], column, _shortest_between(*values[best : best + 2].tolist())))
    _, column, edge = max(options)
    return Token("variable", column), Token("shift", value=-edge), Token(jump), Token("scale", value=0.0)


def _shortest_between(low: float, high: float) -> float:
    middle = low / 2 + high / 2
    rounded = (float(f"{middle:.{digits}g}") for digits in range(1, 17))
    return next((each for each in (0.0, *rounded) if low < each < high), middle)
