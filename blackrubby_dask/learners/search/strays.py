"""Lone outliers, tamed for a model that is fitted by least squares."""

import numpy as np
from scipy.spatial import KDTree

from ...data import Rows
from ...native import Array
from ...statistics.noise import Noise

# An outlier with two more among so many nearest rows marks a region that the formula misses.
_NEIGHBOURS = 6


def tamed_targets(rows: Rows, prediction: Array, noise: Noise) -> Array:
    """Each stray's excess is shared among all rows, so that it moves the mean and bends nothing."""
    errors = rows.y - prediction
    precisions = rows.weights / rows.weights.mean()
    outliers = np.flatnonzero(np.abs(errors) * np.sqrt(precisions) > noise.cutoff * noise.size(prediction))
    if len(outliers) == 0 or len(rows) <= _NEIGHBOURS:
        return rows.y
    points = (rows.x - rows.x.min(axis=0)) / np.maximum(np.ptp(rows.x, axis=0), 1e-300)
    nearest = KDTree(points).query(points[outliers], _NEIGHBOURS + 1)[1]
    strays = outliers[np.isin(nearest, outliers).sum(axis=1) <= 2]
    excess = np.zeros(len(rows))
    excess[strays] = errors[strays]
    sizes = noise.size(prediction)
    return rows.y - excess + sizes * (excess @ rows.weights) / (sizes @ rows.weights)
