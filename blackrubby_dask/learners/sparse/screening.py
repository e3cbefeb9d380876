"""Cuts a library down, on the sample, until it is small enough for one pass over all the rows."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from ... import native
from ...data import Rows
from ...execution import run_each
from ...native import Array
from . import compression
from .basis import CONSTANT, Basis, pack
from .compression import usable
from .selection import Selector

# Each round judges candidates beside the fit so far, so that correlated ones do not fill the list.
_SCREENING_ROUNDS = 4
_SCREENER = Selector(40, "greedy_forward", "bic")
# A batch of candidates' values stays in the cache.
_SCREENING_CELLS = 2**19
# A column is spanned by the known ones once this share of its squares is all that is left.
_SPANNED = 1e-11
# A column is spiky if one row holds this share of its squares, and this many rows' worth.
_SPIKE_SHARE, _SPIKE_ROWS = 0.1, 30
# It will be wilder still on new rows, so it must remove this share of the error.
_SPIKY_GAIN = 0.3
_FEWEST_TELLING_ROWS = 5


def gains_of(
    candidates: Sequence[Basis], known: Sequence[Basis], rows: Rows, avoids_poles: bool = False
) -> Array:
    """The share of `known`'s error that each candidate would remove; -1 if unusable or spanned."""
    factors = np.sqrt(rows.weights)[:, None]
    basis = np.linalg.qr(pack(known).evaluate(rows.x) * factors)[0]
    target = rows.y * factors[:, 0]
    residual = target - basis @ (basis.T @ target)
    directions = np.column_stack([basis, residual / (np.linalg.norm(residual) or 1)])
    shared = np.asfortranarray(rows.x), factors, directions, avoids_poles
    step = max(16, _SCREENING_CELLS // len(rows))
    calls = [partial(_batch_gains, candidates[i : i + step]) for i in range(0, len(candidates), step)]
    return np.concatenate(run_each("screen", calls, *shared, local=True))


def _batch_gains(
    candidates: Sequence[Basis], x: Array, factors: Array, directions: Array, avoids_poles: bool
) -> Array:
    """`directions` are orthonormal: those of the known columns, then the residual's."""
    values = pack(candidates).evaluate(x)
    values[:, ~usable(values)] = 0
    # Without its offset, a column loses no digits to the subtraction below.
    values -= values[0].copy()
    values *= factors
    along, squares = (values.T @ directions) ** 2, np.einsum("ij,ij->j", values, values)
    rest = squares - along[:, :-1].sum(axis=1)
    gains = np.divide(along[:, -1], rest, out=np.full(len(rest), -1.0), where=rest > _SPANNED * squares)
    if avoids_poles:
        is_spiky = (
            np.abs(native.ranges(values)).max(axis=0) ** 2
            > max(_SPIKE_SHARE, _SPIKE_ROWS / len(values)) * squares
        )
        gains[is_spiky & (gains < _SPIKY_GAIN)] = -1
    return gains


def fit_on_sample(library: Sequence[Basis], rows: Rows, selector: Selector) -> tuple[list[Basis], float]:
    """The selector's choice, and its R²."""
    data = compression.of_rows(rows, library)
    indices, coefficients = selector.choose(data, data.target)
    error = np.sum((data.target - data.columns[:, indices] @ coefficients) ** 2)
    variance = np.sum(data.centred(data.target) ** 2)
    return [data.library[k] for k in indices], float(1 - error / variance) if variance > data.floor else 1.0


def with_constant(chosen: Sequence[Basis]) -> list[Basis]:
    return list(dict.fromkeys([CONSTANT, *chosen]))


def _rare(library: Sequence[Basis], rows: Rows) -> list[int]:
    """The constant, and the inputs that have one value on nearly all of these rows."""
    is_rare = (rows.x != np.median(rows.x, axis=0)).sum(axis=0) < _FEWEST_TELLING_ROWS
    places = [k for k, basis in enumerate(library) if len(basis.program) == 1]
    return [k for k in places if library[k] == CONSTANT or is_rare[library[k].program[0].column]]


def screen(library: Sequence[Basis], rows: Rows, size: int) -> Sequence[Basis]:
    """At most `size` of the library: in rounds, those that would add the most to the fit so far."""
    if len(library) <= size:
        return library
    kept = np.zeros(len(library), bool)
    # The sample may lack the few rows on which an input matters, so all the rows judge the inputs.
    is_plain = np.array([len(basis.program) == 1 for basis in library])
    kept[np.flatnonzero(is_plain) if 2 * is_plain.sum() <= size else _rare(library, rows)[: size // 2]] = True
    step = (size - kept.sum()) // _SCREENING_ROUNDS
    known = [CONSTANT]
    for _ in range(_SCREENING_ROUNDS):
        gains = np.where(kept, -2, gains_of(library, known, rows))
        kept[np.argsort(-gains, kind="stable")[:step]] = True
        shortlist = [library[k] for k in np.flatnonzero(kept).tolist()]
        known = with_constant(fit_on_sample(shortlist, rows, _SCREENER)[0])
    return shortlist
