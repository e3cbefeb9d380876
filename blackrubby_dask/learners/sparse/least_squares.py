"""Least squares on columns of any scale."""

import numpy as np

from ...native import Array


def least_squares(columns: Array, target: Array) -> Array:
    """Collinear columns share their weight, whatever their units."""
    norms = np.sqrt(np.einsum("ij,ij->j", columns, columns))
    norms[norms == 0] = 1
    return np.linalg.lstsq(columns / norms, target, rcond=1e-13)[0] / norms
