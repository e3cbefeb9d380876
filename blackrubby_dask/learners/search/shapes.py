"""The curves of one input that scientists try first, alone and in sums, as starting points for the search."""

from collections.abc import Iterator, Sequence

import numpy as np

from ...native import Array, Program, Token
from .prior import usual_shape_nats
from .referee import Candidate, Referee, best_of

# Starting values are found on so many rows.
_ROWS = 256
_MOST_TERMS = 3
# Of lengths, areas and rates of flow, against volume.
_SCALING_EXPONENTS = (1 / 3, 2 / 3, 3 / 4)
# Starting values divide by the column's span.
_LEAST_SPAN = 1e-300
# Of the sums that a term can complete, so many are appraised.
_SUMS_APPRAISED = 6
# Roughly, for ranking those before they are appraised.
_NATS_PER_TOKEN = 2.5

_EXP, _ADD, _MUL, _DIV = (Token(op) for op in ("exp", "add", "mul", "div"))
_RECIPROCAL = Token("power", value=-1.0)
# A 1 in the second field pins the number.
_PLUS_ONE, _MINUS_ONE = Token("shift", 1, 1.0), Token("shift", 1, -1.0)


def _times(value: float) -> Token:
    return Token("scale", value=float(value))


def _plus(value: float) -> Token:
    return Token("shift", value=float(value))


def _to(exponent: float) -> Token:
    return Token("power", value=float(exponent))


def _families(column: int, values: Array, residuals: Array) -> Iterator[Sequence[Program]]:
    """Each shape, from a few starting values that suit the column's range."""
    x, low, high, middle = Token("variable", column), values.min(), values.max(), np.median(values)
    span = high - low
    yield from ([(x,)], [(x, _to(2))], [(x, _to(3))])
    yield [(x, _times(rate / span), _EXP) for rate in (-15, -4, -1, 1, 4, 12)]
    yield [
        (x, _times(rate / span), _plus(-rate * (low / span + at)), _EXP, _PLUS_ONE, _RECIPROCAL)
        for rate in (-8, 8)
        for at in (0.3, 0.7)
    ]
    peaks = values[[residuals.argmax(), residuals.argmin()]]
    yield [
        (x, _plus(-peak), _times(width / span), _to(2), Token("neg"), _EXP)
        for peak in peaks
        for width in (3, 12)
    ]
    if low < 0 or middle == 0:
        return
    yield from ([(x, _to(0.5))], [(x, _to(1.5))])
    yield from ([(x, Token("power", 1, exponent))] for exponent in _SCALING_EXPONENTS)
    yield [(x, _to(exponent)) for exponent in (0.3, 1.3, 3.3, -0.7)]
    yield [(x, _times(-rate / high), _EXP, _MINUS_ONE) for rate in (0.5, 3, 12)]
    yield [(x, x, _plus(half), _DIV) for half in (middle / 3, high)]
    yield [(x, _plus(half), _RECIPROCAL) for half in (middle / 3, high)]
    yield [
        (x, _times(1 / half), _to(steep), _PLUS_ONE, _RECIPROCAL)
        for half in (middle, high)
        for steep in (1.3, -1.3, -4.3)
    ]
    yield [(x, x, _times(-rate / high), _EXP, _MUL) for rate in (2, 8)]
    yield [
        (x, _times(-slow / high), _EXP, x, _times(-fast / high), _EXP, Token("sub"))
        for slow, fast in ((1, 6), (2, 30))
    ]
    if low > 0:
        yield from ([(x, _RECIPROCAL)], [(x, Token("log"))])
        yield [(x, _RECIPROCAL, _times(rate * middle), _EXP) for rate in (-10, -1, 1)]


def usual_shapes(referee: Referee, column: int, weights: Array) -> list[Candidate]:
    """Each shape with and without an offset; then the best so far, with one more term at a time."""
    few = Referee.of(referee.rows.take(slice(_ROWS)), referee.loss) if len(referee.rows) > _ROWS else referee
    values, weights = few.rows.x[:, column], weights[:_ROWS]
    if not np.ptp(values) > _LEAST_SPAN:
        return []
    found: list[Candidate] = []
    base: Program = ()
    for terms in range(1, _MOST_TERMS + 1):
        residuals = few.rows.y - (few.predict(base) if base else 0)
        stem = base[:-1] if base and base[-1].op == "shift" else base
        ranked = []
        for family in _families(column, values, residuals * np.sqrt(weights)):
            for offset in ((), (_plus(0),)):
                starts = [(*stem, *shape, _times(1), *[_ADD] * bool(stem), *offset) for shape in family]
                programs, losses = few.tuned(starts, weights)
                k = int(losses.argmin())
                ranked.append(
                    (
                        referee.data.count / 2 * np.log(losses[k]) + _NATS_PER_TOKEN * len(programs[k]),
                        programs[k],
                    )
                )
        is_costly = base or few is not referee
        fresh = [
            referee.appraise(
                program, 3, usual_shape_nats(terms, program[-1].op == "shift") + np.log(len(referee.varying))
            )
            for _, program in sorted(ranked)[: _SUMS_APPRAISED if is_costly else None]
        ]
        found += fresh
        best = best_of(fresh)
        # A sum is tried once even if its first term is poor, since two terms can fit what neither does.
        if best.is_exact or not np.isfinite(best.nats) or (base and best is not best_of(found)):
            break
        base = best.program
    return found
