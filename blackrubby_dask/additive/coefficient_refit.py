"""Least squares for an intercept and the coefficients of given columns."""

import numpy as np
from numpy.typing import ArrayLike

from ..learners.sparse.least_squares import least_squares
from ..native import Array


def refit_ols(Phi: ArrayLike, y: ArrayLike) -> tuple[float, Array]:
    """Least squares for `y ≈ intercept + Phi @ coefficients`. Collinear columns share their weight.

    Parameters
    ----------
    Phi : array-like of shape (n_samples, n_terms)
    y : array-like of shape (n_samples,)

    Returns
    -------
    intercept : float
    coefficients : ndarray of shape (n_terms,)
    """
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
