"""Boosted trees, as a second opinion. They err in other places than a kernel, so a blend beats both."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from ... import native
from ...data import Folds, Rows, units_of
from ...execution import run_each
from ...native import Array, limits
from ...native.trees import Trees

MOST_BYTES = 2e6
"""In a saved model."""

_ROUND_TREES, _MOST_ROUNDS = 32, 16
# A round must lower the folds' squared error by this share.
_LEAST_GAIN = 0.003
# Of the way, for a thousand rows. More rows need more trees, and bear longer steps.
_RATE, _RATE_GROWTH = 0.07, 0.25
# Trees that then miss so many times the other model's squared error will not catch up.
_TRIAL_ROUNDS, _HOPELESS_ERROR = 2, 6
# What the trees' share is, as a rule, where the rows do not tell.
_USUAL_SHARE, _SHARE_DEVIATION = 0.4, 0.15
# A smaller share is not worth its time at `predict`.
_LEAST_SHARE = 0.1


@dataclass(frozen=True)
class Forest:
    trees: Trees
    centre: float
    unit: float
    share: float
    ranges: Array

    def correction(self, x: Array, prediction: Array, predict: Callable[[Array], Array]) -> Array:
        """To the other model's `prediction`. It is level beyond the rows, so that trends go on in full."""
        inside = np.clip(x, *self.ranges)
        if (is_beyond := (inside != x).any(axis=1)).any():
            prediction = prediction.copy()
            prediction[is_beyond] = predict(inside[is_beyond])
        return self.share * (self.centre + self.unit * self.trees.predict(x) - prediction)


class Blended(NamedTuple):
    forest: Forest
    left_out: Array


def blend(
    rows: Rows, scored: Rows, left_out: Array, columns: Array, ranges: Array, seed: int
) -> Blended | None:
    """`left_out` has the other model's predictions for `scored`. Trees cut only the given columns."""
    centre, weights = float(np.average(rows.y, weights=rows.weights)), rows.weights / rows.weights.mean()
    unit, folds = float(np.sqrt(np.mean(weights * (rows.y - centre) ** 2))), Folds.of(rows)
    if not unit > 0 or len(folds) < 2:
        return None
    misses = (scored.y - left_out) / unit
    standard = Rows(rows.x[:, columns], (rows.y - centre) / unit, weights)
    parts = _boost(standard, folds(rows), float(np.average(misses**2, weights=scored.weights)), seed)
    if not parts:
        return None
    parts = [each._replace(columns=columns[each.columns].astype(np.uint32)) for each in parts]
    gaps, places = np.empty(len(scored)), folds(scored)
    for fold, trees in enumerate(parts):
        gaps[places == fold] = trees.predict(scored.x[places == fold])
    gaps += (centre - left_out) / unit
    share, joined = _share(scored, misses, gaps), Trees.join(parts)
    if not share > _LEAST_SHARE:
        return None
    return Blended(Forest(joined, centre, unit / len(parts), share, ranges), left_out + share * unit * gaps)


def _boost(rows: Rows, folds: Array, rival_error: float, seed: int) -> list[Trees]:
    """For each fold, the trees of the other rows. Rounds go on while the folds gain."""
    edges = np.array(list(map(_edges, rows.x.T)))
    binned = np.array(
        [each.searchsorted(values) for each, values in zip(edges, rows.x.T, strict=True)], np.uint8
    ).T
    rng, count = np.random.default_rng([seed, 6]), folds.max() + 1
    grow = partial(native.trees.grow, count=_ROUND_TREES, rate=_RATE * (len(rows) / 1000) ** _RATE_GROWTH)
    residuals, error = np.tile(rows.y, (count, 1)), 1.0
    rounds: list[tuple[Trees, ...]] = []
    while len(rounds) < _MOST_ROUNDS:
        calls = [
            partial(grow, binned, rows.weights * (folds != k), residuals[k], seed=int(rng.integers(2**63)))
            for k in range(count)
        ]
        grown, left = zip(*run_each("trees", calls, local=True), strict=True)
        residuals, before = np.array(left), error
        error = float(np.mean(rows.weights * residuals[folds, np.arange(len(rows))] ** 2))
        if len(rounds) == _TRIAL_ROUNDS and error > _HOPELESS_ERROR * rival_error:
            return []
        if not error < (1 - _LEAST_GAIN) * before:
            break
        rounds.append(grown)
    parts = map(Trees.join, zip(*rounds, strict=True))
    return [each._replace(cuts=edges[each.columns, each.cuts.astype(np.intp)]) for each in parts]


def _edges(values: Array) -> Array:
    """Halfway between neighbouring values, at even ranks. Infinities pad them."""
    distinct, counts = np.unique(values, return_counts=True)
    places = np.arange(len(distinct) - 1)
    if len(distinct) > limits.TREE_BINS:
        ranks = np.arange(1, limits.TREE_BINS) * len(values) / limits.TREE_BINS
        places = np.unique(np.minimum(counts.cumsum().searchsorted(ranks), len(distinct) - 2))
    edges = distinct[places] / 2 + distinct[places + 1] / 2
    return np.pad(edges, (0, limits.TREE_BINS + 1 - len(edges)), constant_values=np.inf)


def _share(scored: Rows, misses: Array, gaps: Array) -> float:
    """The least-squares share of the gaps, drawn towards the usual one by its standard error."""
    units, pulls = units_of(scored), scored.weights * gaps
    size = pulls @ gaps + 1e-300
    fitted = pulls @ misses / size
    moves = pulls * (misses - fitted * gaps) / size
    variance = np.sum((moves if units is None else np.bincount(units, moves)) ** 2)
    trust = _SHARE_DEVIATION**2 / (_SHARE_DEVIATION**2 + variance)
    return float(np.clip(_USUAL_SHARE + trust * (fitted - _USUAL_SHARE), 0, 1))
