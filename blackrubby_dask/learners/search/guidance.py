"""The weights that an island breeds under. Islands differ in their view of the noise."""

import numpy as np

from ...native import Array
from .referee import Candidate, Referee

# How often an epoch takes the user's weights, relative errors, or the noise of the best formula so far:
# before there is one, for a narrow target and for a wide one; then for plain noise, and for other.
_AT_FIRST, _AT_FIRST_IF_WIDE = (0.75, 0.25, 0), (0.15, 0.85, 0)
_IF_PLAIN, _IF_NOT_PLAIN = (0.9, 0.1, 0), (0.15, 0.3, 0.55)
_WIDE_RATIO = 30
# A row fades at a random distance, since a near miss calls the rows that show the law outliers.
_FADING_SIZES, _FADING_LOG_RATIOS = (3, 100), (0.1, 3)
_PILOT_ITERATIONS, _PILOT_COLUMNS = 8, 32


def guiding_weights(referee: Referee, best: Candidate, rng: np.random.Generator) -> Array | None:
    """`None` stands for the user's own."""
    if referee.loss == "squared_error":
        return None
    if best.columns:
        odds = _IF_PLAIN if best.noise.is_plain else _IF_NOT_PLAIN
    else:
        low, high = referee.data.cushions[[1, -1]]
        odds = _AT_FIRST_IF_WIDE if high > _WIDE_RATIO * low else _AT_FIRST
    view = rng.choice(3, p=odds)
    if view == 0 and referee.loss != "relative":
        return None
    with np.errstate(all="ignore"):
        weights = _under_noise(referee, best, rng) if view == 2 else _relative(referee, best, rng)
        weights /= weights.max()
    return np.maximum(weights, 1e-200) if np.isfinite(weights).all() else None


def _log_uniform(bounds: tuple[float, float], rng: np.random.Generator) -> float:
    return float(np.exp(rng.uniform(*np.log(bounds))))


def _under_noise(referee: Referee, best: Candidate, rng: np.random.Generator) -> Array:
    fit, residuals = referee.noise_of(best), referee.rows.y - referee.predict(best.program)
    weights = referee.data.evidence * (fit.sizes.min() / fit.sizes) ** 2
    if fit.noise.tails != "heavy" and not fit.noise.outlier_share:
        return weights
    return weights / (1 + (residuals / fit.sizes / _log_uniform(_FADING_SIZES, rng)) ** 2) ** 2


def _relative(referee: Referee, best: Candidate, rng: np.random.Generator) -> Array:
    cushion = (
        rng.choice(referee.data.cushions[:3], p=[0.6, 0.25, 0.15])
        if best.noise.offset > referee.data.cushions[0] or not best.noise.power
        else 0
    )
    least = max(cushion, referee.data.cushions[0], referee.data.piled_floor)
    logs = np.log(np.abs(referee.rows.y) + least)
    expected = (
        np.log(np.abs(referee.predict(best.program)) + least) if best.columns else _power_law(referee, logs)
    )
    fading = max(6 * np.median(np.abs(logs - expected)), _log_uniform(_FADING_LOG_RATIOS, rng))
    # A value far below the expected one would otherwise outweigh all the others.
    sizes = np.maximum(logs, expected - fading)
    return (
        referee.rows.weights
        * np.exp(2 * (sizes.min() - sizes))
        / (1 + ((logs - expected) / fading) ** 2) ** 2
    )


def _power_law(referee: Referee, logs: Array) -> Array:
    """A robust fit of the target's logarithm, which shows the worst outliers before any formula is known."""
    sizes = np.abs(referee.rows.x[:, referee.varying[: min(_PILOT_COLUMNS, len(logs) // 4)]])
    basis = np.column_stack([np.ones(len(logs)), np.log(sizes + 1e-9 * sizes.max(axis=0, initial=0))])
    factors = np.ones(len(logs))
    for _ in range(_PILOT_ITERATIONS):
        fitted = basis @ np.linalg.lstsq(basis * factors[:, None], logs * factors)[0]
        factors = 1 / np.hypot(1, (logs - fitted) / (3 * np.median(np.abs(logs - fitted)) + 1e-9))
    return fitted
