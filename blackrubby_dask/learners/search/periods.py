"""Waves in what a formula leaves, from a periodogram. Evolution alone rarely hits a frequency."""

import math
from typing import NamedTuple

import numpy as np
import scipy.fft

from ...native import Array, Program, Token
from .referee import Candidate, Referee

_MOST_WAVES = 6
_MOST_COLUMNS = 8
_FEWEST_VALUES = 8
# Up to so many regular steps show frequencies up to half a turn a step, however many are missing.
_MOST_STEPS = 2**17
# Irregular times show more than their spacing suggests; this many steps are taken for each usual gap.
_STEPS_PER_GAP = 2
# Frequencies are tried so many times more finely than the range resolves, and the best more finely still.
_OVERSAMPLING, _REFINEMENT = 2, np.linspace(-1, 1, 9)
# Beyond the log of the number of frequencies, which is what the highest peak of noise reaches.
_LEAST_NATS = 1.5
# The strongest wave comes first, so the rest hardly gain more than so many times what it did.
_HOPE = 4


class _Peak(NamedTuple):
    nats: float
    column: int
    radians: float


class _Grid(NamedTuple):
    """A column's values, as places on even steps."""

    column: int
    offsets: Array
    places: Array
    step: float
    size: int
    highest: int

    @classmethod
    def of(cls, values: Array, column: int) -> "_Grid | None":
        gaps = np.diff(np.unique(values))
        if len(gaps) < _FEWEST_VALUES:
            return None
        span, least, offsets = gaps.sum(), gaps.min(), values - values.min()
        is_regular = span / _MOST_STEPS < least and np.allclose(
            gaps / least, np.round(gaps / least), atol=0.15
        )
        step = (
            span / round(span / least)
            if is_regular
            else max(np.median(gaps) / _STEPS_PER_GAP, span / _MOST_STEPS)
        )
        size = scipy.fft.next_fast_len(_OVERSAMPLING * (round(span / step) + 1), real=True)
        highest = size // 2 + 1 if is_regular else size // 4
        return cls(column, offsets, np.round(offsets / step).astype(np.intp), step, size, highest)


def with_waves(
    referee: Referee, start: Candidate, to_beat: float, rng: np.random.Generator
) -> list[Candidate]:
    """`start` with one more wave at a time, for as long as the residuals show one."""
    columns = rng.permutation(referee.varying)[:_MOST_COLUMNS].tolist()
    grids = [grid for column in columns if (grid := _Grid.of(referee.rows.x[:, column], column))]
    found = [start]
    while grids and len(found) <= _MOST_WAVES and math.isfinite(found[-1].nats) and not found[-1].is_exact:
        program, weights = found[-1].program, referee.noise_of(found[-1]).weights
        residuals = referee.rows.y - referee.predict(program)
        peak = _highest_peak(grids, weights * (residuals - np.average(residuals, weights=weights)))
        if peak.nats < _LEAST_NATS:
            break
        wave = _wave(referee.rows.x, peak, residuals, weights)
        longer = (
            (*wave, Token("shift", value=program[0].value))
            if program[-1].op == "constant"
            else (*program, *wave, Token("add"))
        )
        found.append(referee.appraise(longer, refits=2))
        gain = found[-2].misfit - found[-1].misfit
        if not found[-1].nats - _HOPE * gain < to_beat:
            break
    return found[1:]


def _highest_peak(grids: list[_Grid], pulls: Array) -> _Peak:
    pulls = pulls / (np.abs(pulls).max() or 1)
    # Less than one turn over the whole range is a trend.
    spectra = [
        np.abs(scipy.fft.rfft(np.bincount(grid.places, pulls, grid.size))[_OVERSAMPLING : grid.highest])
        for grid in grids
    ]
    grid, spectrum = max(zip(grids, spectra, strict=True), key=lambda pair: pair[1].max())
    turns = np.minimum(_OVERSAMPLING + spectrum.argmax() + _REFINEMENT, grid.size / 2)
    near = 2 * np.pi * turns / (grid.size * grid.step)
    sums = np.abs(np.exp(1j * np.outer(near, grid.offsets)) @ pulls)
    nats = sums.max() ** 2 / (pulls @ pulls or 1) - math.log(len(spectrum))
    return _Peak(nats, grid.column, float(near[sums.argmax()]))


def _wave(x: Array, peak: _Peak, residuals: Array, weights: Array) -> Program:
    phases, factors = peak.radians * x[:, peak.column], np.sqrt(weights)
    basis = np.column_stack([np.sin(phases), np.cos(phases), np.ones(len(x))])
    sine, cosine, _ = np.linalg.lstsq(basis * factors[:, None], residuals * factors, rcond=1e-6)[0]
    return (
        Token("variable", peak.column),
        Token("scale", value=peak.radians),
        Token("shift", value=math.atan2(cosine, sine)),
        Token("sin"),
        Token("scale", value=math.hypot(sine, cosine)),
    )
