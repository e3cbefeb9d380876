"""A form's values and their errors: a search on the sample, then passes over all rows."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from ...data import Buckets, Rows, Survey, Table
from ...native import Array
from ...statistics.measurements import Measurements
from ...statistics.noise import Noise, NoiseFit, fit_noise
from ...statistics.weighing import Weighing
from .descent import converge
from .equations import Equations, Sums, add_up, merge
from .errors import Errors
from .layout import Layout
from .model import FormModel
from .starts import GUESSING_ROWS, OVERRULING_NATS, Explorer

SEARCH_ROWS = 4096
# Steps, and their length in standard errors at which to stop. In memory they are cheap, and give every digit.
_ROUGH, _IN_MEMORY, _BY_PASSES = (40, 1e-2), (200, 1e-8), (30, 0.03)
_BLOCK_ROWS, _TASK_ROWS = 2**16, 2**19
_NOISE_ROUNDS, _STARTS_PER_LABEL, _MOST_TWINS = 4, 6, 3
# In deviations: no Gaussian noise on the sample goes so far.
_SURPRISING = 6
# Labels get a whole search, the worst first, until so many in a row have gained nothing by it.
_PATIENCE = 6
# Before the noise is known, a row fades at so many median residuals.
_FADING = 4
# Groups are dealt into as many buckets as these numbers allow, for all the values together.
_BUCKET_NUMBERS, _BUCKETS = 2**21, (32, 2**14)


class Fitted(NamedTuple):
    model: FormModel
    equations: Equations
    weigh: Callable[[Rows], Array]


@dataclass(frozen=True)
class Fitter:
    layout: Layout
    bounds: Array
    table: Table
    overview: Survey
    seed: int

    def fit(self, start: Array, loss: str, has_absolute_weights: bool = False) -> Fitted:
        rng = np.random.default_rng([self.seed, 7])
        values = self._explored(self.sample, start, rng)
        weighing = Weighing(self._unit, self.overview.max_weight)
        if loss != "squared_error":
            values, weighing = self._under_noise(values, start, loss, rng)
        return self.finish(values, weighing, has_absolute_weights)

    def finish(self, values: Array, weighing: Weighing, has_absolute_weights: bool = False) -> Fitted:
        """From values that suit the sample."""
        weigh, has_groups = partial(_weights, weighing), self.sample.groups is not None
        if plenty := self.overview.plenty:
            weights = weigh(plenty.weighted(plenty.weights * self.overview.max_weight))
            values = converge(self.layout, values, self.bounds, self._on(plenty, weights), *_BY_PASSES)[0]
        values, equations = self.converge(self.table, values, weigh, self.buckets if has_groups else None)
        if not np.isfinite(equations.sums.grams).all():
            raise ValueError(
                f"No constants were found at which {self.layout.form} is finite on every row. "
                "Check its domain on the data, or give start or bounds."
            )
        variance = weighing.unit**-2 / self.overview.max_weight if has_absolute_weights else None
        errors = Errors.of(equations, self.is_free, variance, has_groups)
        noise = weighing.noise
        if weighing.leader is None:
            spare = max(equations.sums.counts.sum() - self.is_free.sum(), 1) * self.overview.mean_weight
            noise = Noise(weighing.unit * float(equations.sums.squares.sum() / spare) ** 0.5)
        return Fitted(FormModel(self.layout, values, self.bounds, errors, noise), equations, weigh)

    @property
    def is_free(self) -> Array:
        return (self.bounds[0] < self.bounds[1])[self.layout.owners]

    @property
    def buckets(self) -> Buckets:
        count = int(np.clip(_BUCKET_NUMBERS / max(len(self.layout.owners), 1), *_BUCKETS))
        return Buckets(self.seed, count, self.table.extent)

    def converge(
        self, table: Table, values: Array, weigh: Callable[[Rows], Array], buckets: Buckets | None = None
    ) -> tuple[Array, Equations]:
        if self.overview.is_whole:
            rows = self._whole if table is self.table else table.collect()
            return converge(
                self.layout, values, self.bounds, self._on(rows, weigh(rows), buckets), *_IN_MEMORY
            )

        def measure(trial: Array) -> Sums:
            shared = self.layout, trial, weigh, buckets
            return table.reduce("form", add_up, merge, *shared, task_rows=_TASK_ROWS, block_rows=_BLOCK_ROWS)

        return converge(self.layout, values, self.bounds, measure, *_BY_PASSES)

    @cached_property
    def _whole(self) -> Rows:
        sample = self.overview.sample
        if len(sample) < self.overview.count:
            return self.table.collect()
        return replace(
            sample.rows, weights=sample.rows.weights * self.overview.max_weight, positions=sample.positions
        )

    @cached_property
    def sample(self) -> Rows:
        return self.overview.sample.whole()

    @cached_property
    def _unit(self) -> float:
        return float(np.abs(self.overview.y_range).max()) or 1.0

    def _on(self, rows: Rows, weights: Array, buckets: Buckets | None = None) -> Callable[[Array], Sums]:
        weighted = rows.weighted(weights)
        blocks = [weighted.take(slice(k, k + _BLOCK_ROWS)) for k in range(0, len(rows), _BLOCK_ROWS)]
        return lambda values: add_up(blocks, self.layout, values, lambda block: block.weights, buckets)

    def _polished(self, rows: Rows, values: Array) -> Array:
        measure = self._on(rows, rows.weights / rows.weights.max() / self._unit**2)
        return converge(self.layout, values, self.bounds, measure, *_ROUGH)[0]

    def _explored(self, rows: Rows, start: Array, rng: np.random.Generator) -> Array:
        explorer = Explorer(self.layout.form, rows.take(slice(SEARCH_ROWS)), self.bounds)
        usual = self._with_surprises(rows, explorer.search(start, rng), start, rng)
        if not self.layout.per:
            return self._polished(rows, usual) if len(rows) > SEARCH_ROWS else usual
        # Two rates may swap while all the labels share them, and no longer once one is each label's own.
        fits = [self._by_label(rows, each, rng) for each in explorer.twins(usual)[:_MOST_TWINS]]
        with np.errstate(all="ignore"):
            misses = ((rows.y - self.layout.predict(values, rows.x)) / self._unit for values in fits)
            nats = len(rows) / 2 * np.log([rows.weights @ each**2 for each in misses])
        nats[0] -= OVERRULING_NATS
        return fits[int(np.nan_to_num(nats, nan=np.inf).argmin())]

    def _with_surprises(self, rows: Rows, usual: Array, start: Array, rng: np.random.Generator) -> Array:
        """A narrow feature may lie between the few rows that guesses are tried on.

        Its rows then stand out.
        """
        form = self.layout.form
        with np.errstate(all="ignore"):
            misses = rows.weights * ((rows.y - Layout(form).predict(usual, rows.x)) / self._unit) ** 2
        if len(rows) <= GUESSING_ROWS or not misses.max() > _SURPRISING**2 * misses.mean():
            return usual
        chosen = np.append(np.argsort(-misses)[: GUESSING_ROWS // 4], np.arange(3 * GUESSING_ROWS // 4))
        other = Explorer(form, rows.take(chosen), self.bounds).search(start, rng)
        values, losses = Explorer(form, rows, self.bounds).descend(np.array([usual, other]))
        return values[int(losses[0] > losses[1] * np.exp(2 * OVERRULING_NATS / len(rows)))]

    def _by_label(self, rows: Rows, usual: Array, rng: np.random.Generator) -> Array:
        """From the constants that suit all the labels: each by itself with the others held, then together."""
        layout, values = self.layout, usual[self.layout.owners]
        own, labels = list(layout.per[0].constants), layout.per[0].places(rows.x)
        bounds = np.where(np.isin(np.arange(len(usual)), own), self.bounds, usual)
        parts = np.split(np.argsort(labels, kind="stable"), np.bincount(labels).cumsum()[:-1])
        known = [label for label, members in enumerate(parts) if len(members) > len(own)]
        for label in known:
            found = Explorer(layout.form, rows.take(parts[label]), bounds).near(usual, _STARTS_PER_LABEL, rng)
            values[layout.local[label]] = found[own]
        for _ in range(2):
            values = self._polished(rows, values)
            if not self._search_worst(rows, parts, known, values, rng):
                return values
        return self._polished(rows, values)

    def _search_worst(
        self, rows: Rows, parts: list[Array], known: list[int], values: Array, rng: np.random.Generator
    ) -> bool:
        """Changes `values` where a label's optimum lies far from the others'. Returns whether any did."""
        layout, own, misses_in_a_row, has_changed = self.layout, list(self.layout.per[0].constants), 0, False
        with np.errstate(all="ignore"):
            misses = rows.weights * ((rows.y - layout.predict(values, rows.x)) / self._unit) ** 2
        # A shared factor shrinks while most labels are wrong, so it is free here.
        is_free = np.isin(np.arange(len(layout.firsts)), own) | layout.form.is_linear
        for label in sorted(known, key=lambda label: -misses[parts[label]].mean()):
            members = rows.take(parts[label])
            now = layout.at(values, members.x[:1])[0]
            explorer = Explorer(layout.form, members, np.where(is_free, self.bounds, now))
            found, losses = explorer.descend(np.array([now, explorer.search(np.full(len(now), np.nan), rng)]))
            with np.errstate(all="ignore"):
                is_better = (len(members) - is_free.sum()) / 2 * np.log(
                    losses[0] / losses[1]
                ) > OVERRULING_NATS
            if is_better:
                values[layout.local[label]], has_changed = found[1, own], True
            if (misses_in_a_row := 0 if is_better else misses_in_a_row + 1) == _PATIENCE:
                break
        return has_changed

    def _under_noise(
        self, plain: Array, start: Array, loss: str, rng: np.random.Generator
    ) -> tuple[Array, Weighing]:
        """The likelier of two fits, begun with plain and with relative errors."""
        rows, data = self.sample, Measurements.of(self.sample)
        sizes = np.abs(rows.y) + data.cushions[1]
        relative = rows.weighted(rows.weights * (sizes.min() / sizes) ** 2)
        fits = [
            self._reweighted(view, values, data, loss, start, rng)
            for view, values in ((rows, plain), (relative, self._explored(relative, start, rng)))
        ]
        values, fit = min(fits, key=lambda each: each[1].nats)
        fit, leader = fit.for_the_mean(data), partial(self.layout.predict, values)
        least_size = float(np.min(fit.sizes * np.sqrt(data.precisions)))
        rule = self.overview.sample.weight_rule(len(rows))
        return values, Weighing(self._unit, self.overview.max_weight, leader, fit.noise, least_size, rule)

    def _reweighted(
        self, rows: Rows, values: Array, data: Measurements, loss: str, start: Array, rng: np.random.Generator
    ) -> tuple[Array, NoiseFit]:
        def noise_at(values: Array) -> NoiseFit:
            return fit_noise(data, self.layout.predict(values, rows.x), data.floors, len(values), loss)

        with np.errstate(all="ignore"):
            for round_number in range(_NOISE_ROUNDS * (loss != "relative")):
                # Outliers drag a least-squares fit, and would then not stand out.
                misses = np.nan_to_num(np.abs(rows.y - self.layout.predict(values, rows.x))) * np.sqrt(
                    rows.weights
                )
                faded = rows.weighted(
                    rows.weights
                    / (1 + (misses / (_FADING * np.median(misses) + 1e-300)) ** 2).clip(max=1e100)
                )
                values = (
                    self._explored(faded, start, rng) if round_number == 1 else self._polished(faded, values)
                )
            for _ in range(_NOISE_ROUNDS):
                values = self._polished(rows.weighted(noise_at(values).for_the_mean(data).weights), values)
            return values, noise_at(values)


def _weights(weighing: Weighing, block: Rows) -> Array:
    return weighing(block) / weighing.unit**2
