"""What it does to the evidence that the rows of a unit share a part of their noise."""

import numpy as np

from ..data import Rows, units_of
from ..native import Array

# The variance between units, over that within them.
_RATIOS = np.append(0, 4.0 ** np.arange(-4, 6))[:, None]
# Rows of a unit must agree by so many standard errors more than chance makes them.
_CHANCE_ERRORS = 2


def shared_noise_nats(scores: Array, floors: Array, units: Array) -> float:
    """What a random offset for each unit saves in describing standardised residuals, as a negative number."""
    counts = np.bincount(units)
    counts, sums = counts[counts > 0], np.bincount(units, scores)[counts > 0]
    rows, total, least = len(scores), scores @ scores, float(np.mean(floors**2))
    between = sums**2 / counts
    within = max(total - between.sum(), least * (rows - len(counts)))
    if not (total > least * rows and within > 0):
        return 0.0
    # Copies call for a ratio far beyond the usual ones.
    ratios = np.append(_RATIOS, between.sum() / len(counts) * (rows - len(counts)) / within / counts.mean())
    growths = 1 + ratios[:, None] * counts
    nats = rows * np.log((within + (between / growths).sum(axis=1)) / total) + np.log(growths).sum(axis=1)
    return min(float(nats.min()) / 2, 0.0)


def design_effect(sample: Rows, share: float) -> float:
    """Kish's: how many rows are worth one independent row, by the residuals of a plane.

    The sample is the given share of the data, whose units are larger in proportion.
    """
    units = units_of(sample)
    if units is None:
        return 1.0
    count, x = units.max() + 1, sample.x - sample.x[0]
    inputs = x / np.maximum(np.abs(x).max(axis=0), 1e-300) if 2 * x.shape[1] < count else x[:, :0]
    factors = np.sqrt(sample.weights)
    basis, target = np.column_stack([factors, inputs * factors[:, None]]), sample.y * factors
    pulls = (target - basis @ np.linalg.lstsq(basis, target)[0]) * factors
    pulls /= np.abs(pulls).max() or 1
    squares = np.bincount(units, pulls**2)
    agreement = np.sum(np.bincount(units, pulls) ** 2) - squares.sum()
    agreement -= _CHANCE_ERRORS * np.sqrt(max(2 * (squares @ squares - np.sum(pulls**4)), 0))
    return float(np.clip(1 + agreement / (squares.sum() or 1) / share, 1, len(sample) / share / count))
