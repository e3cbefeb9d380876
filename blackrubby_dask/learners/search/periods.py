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


class _Peak(NamedTuple):
    nats: float
    column: int
    radians: float


def with_waves(referee: Referee, start: Candidate, rng: np.random.Generator) -> list[Candidate]:
    """`start` with one more wave at a time, for as long as the residuals show one."""
    columns = rng.permutation(referee.varying)[:_MOST_COLUMNS].tolist()
    found = [start]
    while len(found) <= _MOST_WAVES and math.isfinite(found[-1].nats) and not found[-1].is_exact:
        program, weights = found[-1].program, referee.noise_of(found[-1]).weights
        residuals = referee.rows.y - referee.predict(program)
        peaks = [_highest_peak(referee.rows.x, column, residuals, weights) for column in columns]
        if not peaks or max(peaks).nats < _LEAST_NATS:
            break
        wave = _wave(referee.rows.x, max(peaks), residuals, weights)
        longer = (
            (*wave, Token("shift", value=program[0].value))
            if program[-1].op == "constant"
            else (*program, *wave, Token("add"))
        )
        found.append(referee.appraise(longer, refits=3))
    return found[1:]


def _highest_peak(x: Array, column: int, residuals: Array, weights: Array) -> _Peak:
    values = x[:, column]
    gaps = np.diff(np.unique(values))
    pulls = weights * (residuals - np.average(residuals, weights=weights))
    if len(gaps) < _FEWEST_VALUES or not np.abs(pulls).max() > 0:
        return _Peak(-math.inf, column, 0.0)
    pulls /= np.abs(pulls).max()
    span, least = gaps.sum(), gaps.min()
    is_regular = span / least < _MOST_STEPS and np.allclose(gaps / least, np.round(gaps / least), atol=0.15)
    step = (
        span / round(span / least)
        if is_regular
        else max(np.median(gaps) / _STEPS_PER_GAP, span / _MOST_STEPS)
    )
    size = scipy.fft.next_fast_len(_OVERSAMPLING * (round(span / step) + 1), real=True)
    places = np.round((values - values.min()) / step).astype(np.intp)
    # Less than one turn over the whole range is a trend.
    powers = np.abs(scipy.fft.rfft(np.bincount(places, pulls, size)))[
        _OVERSAMPLING : None if is_regular else size // 4
    ]
    if not len(powers):
        return _Peak(-math.inf, column, 0.0)
    near = 2 * np.pi * np.minimum(_OVERSAMPLING + powers.argmax() + _REFINEMENT, size / 2) / (size * step)
    sums = np.abs(np.exp(1j * np.outer(near, values - values.min())) @ pulls)
    return _Peak(
        sums.max() ** 2 / (pulls @ pulls) - math.log(len(powers)), column, float(near[sums.argmax()])
    )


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
