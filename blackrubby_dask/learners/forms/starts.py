"""Finds a form's constants without starting values: the best of many guesses of the right size breed."""

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import NamedTuple

import numpy as np

from ...data import Rows
from ...execution import raise_if_cancelled
from ...formula import Form
from ...formula.balance import Balance, balance
from ...formula.tree import arguments_of
from ...native import Array, Programs

GUESSING_ROWS = 384
# Guesses for each nonlinear constant, and for each that makes a wave, whose optimum is narrow.
_GUESSES, _WAVE_GUESSES = 150, 500
_ROUNDS, _PARENTS, _SURVIVORS = 5, 8, 32
_SHORT_STEPS, _LONG_STEPS = 8, 150
# In logarithms: how far a constant usually is from its expected size, and in a wide guess.
_USUAL_SPREAD, _WIDE_SPREAD = 0.8, 3.0
# Shares of the guesses. Each kind is common enough to turn up in every round.
_WIDE_SHARE, _NEGATIVE_SHARE, _ANCHORED_SHARE, _NUDGED_SHARE = 0.25, 0.25, 0.6, 0.2
_NUDGE_DECADES = (-3, -0.5)
# In logarithms, the sizes of a function's argument over the rows.
_ARGUMENTS = (-1.5, 3.0)
# Optima whose losses differ by a smaller share are one fit, with constants swapped or signs turned.
_TIED, _ROUNDING, _SAME = 1e-6, 1e-22, 1e-3
# Among those, a negative constant counts as this share of being far from its start.
_SIGN_COST = 1e-3
# The user's start leads to the optimum that is meant, unless another is better by so many nats.
OVERRULING_NATS = 5
# What a wave that is too fast for the rows must gain.
_ALIAS_NATS = 10


class Optima(NamedTuple):
    values: Array
    losses: Array

    def best(self, count: int) -> "Optima":
        """With distinct losses."""
        with np.errstate(divide="ignore"):
            order = np.unique(np.round(np.log(self.losses), 4), return_index=True)[1][:count]
        return Optima(self.values[order], self.losses[order])

    def __add__(self, other: "Optima") -> "Optima":  # type: ignore[override]
        return Optima(*map(np.concatenate, zip(self, other, strict=True)))


@dataclass(frozen=True)
class Explorer:
    form: Form
    rows: Rows
    """In random order."""
    bounds: Array

    def descend(self, starts: Array, steps: int = _LONG_STEPS, most_rows: int | None = None) -> Optima:
        raise_if_cancelled()
        rows, rules = self.rows.take(slice(most_rows)), np.column_stack([*self.bounds, self.form.is_linear])
        weights = rows.weights / rows.weights.max() / (np.abs(rows.y).max() or 1) ** 2
        values, losses = self.form.packed.fit_form((rows.x, rows.y, weights), rules, starts, steps)
        if steps and self._phases:
            losses *= np.exp(2 * _ALIAS_NATS / len(rows) * self._is_too_fast(values))
        return Optima(values, losses)

    @cached_property
    def _phases(self) -> Programs | None:
        arguments = arguments_of(self.form.program, ("sin", "cos"))
        return Programs.pack(arguments) if arguments and self.form.used else None

    def _is_too_fast(self, values: Array) -> Array:
        """Whether a wave turns more than half from row to row. On even steps, a slower one fits as well."""
        assert self._phases is not None
        x = self.rows.x[:, self.form.used]
        ends = self.rows.x[np.append(x.argmin(axis=0), x.argmax(axis=0))]
        phases = self._phases.evaluate(
            np.hstack([np.tile(ends, (len(values), 1)), np.repeat(values, len(ends), axis=0)])
        )
        with np.errstate(invalid="ignore"):
            return (
                np.ptp(phases.reshape(len(values), len(ends), len(self._phases)), axis=1).max(axis=1)
                > np.pi * self._distinct
            )

    @cached_property
    def _distinct(self) -> int:
        return len(np.unique(self.rows.x[:, self.form.used], axis=0))

    def search(self, start: Array, rng: np.random.Generator) -> Array:
        """`start` is NaN where the user has given none."""
        is_given, is_varied = ~np.isnan(start), self._is_varied
        if not is_varied.any():
            return self.descend(np.nan_to_num(start)[None]).values[0]
        count = int(np.where(self._balance.by_argument[:, 1].round(6), _WAVE_GUESSES, _GUESSES) @ is_varied)
        found = self._select(self._guesses(2 * count, rng), 3 * _SURVIVORS)
        for _ in range(_ROUNDS):
            parents = found.best(_PARENTS).values
            found += self._select(self._offspring(parents, count // 2, rng), _SURVIVORS)
        found = self.descend(
            self.descend(found.best(2 * _PARENTS).values, most_rows=GUESSING_ROWS).best(_PARENTS).values
        )
        if not is_given.any():
            return self._among_equals(found, start)
        completed = np.where(is_given, start, self._guesses(1 if is_given[is_varied].all() else count, rng))
        meant = self.descend(
            self._select(completed, _SURVIVORS).best(1).values if completed[1:].size else completed
        )
        is_good = meant.losses[0] <= found.losses.min() * np.exp(2 * OVERRULING_NATS / len(self.rows))
        return self._among_equals(meant if is_good else found, start)

    def near(self, usual: Array, count: int, rng: np.random.Generator) -> Array:
        """Where `usual` leads, unless one of so many starts around it leads to a clearly better optimum."""
        starts = usual * np.exp(
            _USUAL_SPREAD * rng.standard_normal((1 + count * self._is_varied.any(), len(usual)))
        )
        starts[0] = usual
        values, losses = self.descend(starts, 3 * _SHORT_STEPS, GUESSING_ROWS)
        losses[0] *= np.exp(-2 / len(self.rows))
        return values[losses.argmin()]

    @cached_property
    def _balance(self) -> Balance:
        return balance(self.form)

    @cached_property
    def _is_varied(self) -> Array:
        return ~np.array(self.form.is_linear, bool) & (self.bounds[0] < self.bounds[1])

    @cached_property
    def _is_phase(self) -> Array:
        return (self._balance.by_argument[:, 1].round(6) == 1) & ~self._balance.by_column.round(6).any(axis=1)

    def _select(self, starts: Array, count: int) -> Optima:
        """The best as they stand and a few others, after some steps."""
        values, losses = self.descend(starts, 0, GUESSING_ROWS)
        lucky = np.flatnonzero(np.isfinite(losses))[: count // 3]
        return self.descend(
            values[np.union1d(np.argsort(losses, kind="stable")[:count], lucky)], _SHORT_STEPS, GUESSING_ROWS
        )

    def _guesses(self, count: int, rng: np.random.Generator) -> Array:
        by_column, by_argument, factors, anchors = self._balance
        shape, table = (count, len(factors)), np.column_stack([self.rows.x, self.rows.y])[:GUESSING_ROWS]
        logs = factors + rng.normal(0, np.where(rng.random(shape) < _WIDE_SHARE, _WIDE_SPREAD, _USUAL_SPREAD))
        logs += by_argument[:, 0] * rng.uniform(*_ARGUMENTS, shape)
        logs += by_argument[:, 1] * rng.uniform(0, np.log(np.pi * len(table)), shape)
        for values, exponents in zip(table.T, by_column.T, strict=True):
            if exponents.any() and (largest := np.abs(values).max()):
                # Years count by their spread, and doses that span decades by any one of them.
                spread = np.full(len(values), largest * (np.std(values / largest) or 1))
                logs += exponents * np.log(rng.choice(np.append(np.abs(values[values != 0]), spread), shape))
        guesses = np.exp(np.clip(logs, -700, 700)) * np.where(rng.random(shape) < _NEGATIVE_SHARE, -1, 1)
        for k, (column, sign) in enumerate(anchors.tolist()):
            if column >= 0:
                between = np.quantile(table[:, column], rng.random(count))
                guesses[:, k] = np.where(rng.random(count) < _ANCHORED_SHARE, sign * between, guesses[:, k])
        low, high = self.bounds
        guesses = np.where((guesses < low) | (guesses > high), -guesses, guesses)
        with np.errstate(invalid="ignore"):
            inside = np.where(
                np.isfinite(high - low),
                low + rng.random(shape) * (high - low),
                np.where(np.isfinite(low), low + np.abs(guesses), high - np.abs(guesses)),
            )
        return np.where((guesses < low) | (guesses > high), inside, guesses)

    def _offspring(self, parents: Array, count: int, rng: np.random.Generator) -> Array:
        """Each has a few constants guessed afresh, or else nudged."""
        children = parents[(len(parents) * rng.random(count) ** 2).astype(np.intp)]
        draws = rng.random(children.shape) + ~self._is_varied
        is_changed = draws <= np.maximum(draws.min(axis=1, keepdims=True), 1 / self._is_varied.sum())
        nudged = children * (
            1 + rng.standard_normal(children.shape) * 10 ** rng.uniform(*_NUDGE_DECADES, (count, 1))
        )
        return np.where(
            is_changed,
            np.where(rng.random((count, 1)) < _NUDGED_SHARE, nudged, self._guesses(count, rng)),
            children,
        )

    def twins(self, values: Array) -> Array:
        """The other fits that are as good, with two constants swapped or a sign turned.

        `values` comes first.
        """
        varied = np.flatnonzero(self._is_varied)
        turned = values * (1 - 2 * np.eye(len(values))[varied])
        swapped = np.tile(values, (len(varied) * (len(varied) - 1) // 2, 1))
        for row, (a, b) in zip(swapped, combinations(varied, 2), strict=True):
            row[[a, b]] = row[[b, a]]
        starts = np.vstack([values, np.abs(values), turned, swapped])
        if self._is_phase.any():
            # Half a turn, like a phase of the other sign, only turns the wave's sign.
            wrapped = [np.where(self._is_phase, sign * starts % np.pi, starts) for sign in (1, -1)]
            starts = np.vstack([starts, *wrapped, *(each - np.pi * self._is_phase for each in wrapped)])
        # A factor that is not linear, as in a*b/(c - d), must follow.
        found, losses = self.descend(starts, _SHORT_STEPS, GUESSING_ROWS)
        with np.errstate(invalid="ignore"):
            is_tied = np.abs(losses - losses[0]) <= _TIED * losses[0] + _ROUNDING
        return np.vstack(
            [values, found[is_tied & ~np.isclose(found, found[0], rtol=_SAME, atol=0).all(axis=1)]]
        )

    def _among_equals(self, found: Optima, start: Array) -> Array:
        """The best fit, with constants swapped or signs turned: to be near `start`, or else positive."""
        best = found.best(1).values[0]
        for _ in range(self._is_varied.sum()):
            values = self.twins(best)
            gaps = (np.abs(values - start) / (np.abs(values) + np.abs(start) + 1e-300))[:, self._is_varied]
            # A phase may be negative, but not many turns.
            oddities = np.where(self._is_phase, np.abs(values) / (2 * np.pi), 2 * (values < 0))
            chosen = (np.nansum(gaps**2, axis=1) + _SIGN_COST * oddities.sum(axis=1)).argmin()
            if chosen == 0:
                break
            best = self.descend(values[chosen, None]).values[0]
        return best
