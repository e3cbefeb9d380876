"""Least squares for an intercept and the coefficients of given columns."""

import numpy as np
from numpy.typing import ArrayLike

from ..native import Array


def least_squares(columns: Array, target: Array) -> Array:
    """Collinear columns share their weight, whatever their units."""
    norms = np.sqrt(np.einsum("ij,ij->j", columns, columns))
    norms[norms == 0] = 1
    return np.linalg.lstsq(columns / norms, target, rcond=1e-13)[0] / norms


def refit_ols(Phi: ArrayLike, y: ArrayLike) -> tuple[float, Array]:
    """The intercept and coefficients of `y ≈ intercept + Phi @ coefficients`."""
    columns, target = np.asarray(Phi, np.float64), np.asarray(y, np.float64).ravel()
    if columns.ndim != 2:
        raise ValueError(f"Phi must be 2-D, but has shape {columns.shape}.")
    if len(columns) != len(target) or len(target) == 0:
        raise ValueError(
            f"Phi has {len(columns)} rows and y has {len(target)}; they need the same number, above 0."
        )
    if not (np.isfinite(columns).all() and np.isfinite(target).all()):
        raise ValueError("Phi or y has non-finite values.")
    # Centring about the first row leaves a constant column exactly zero.
    means = columns[0] + (columns - columns[0]).mean(axis=0)
    coefficients = least_squares(columns - means, target - target.mean())
    return float(target.mean() - means @ coefficients), coefficients
