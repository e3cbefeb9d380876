"""The slopes that the rows vouch for, and that therefore go on beyond them."""

from dataclasses import replace

import numpy as np

from ...data import Rows
from ...native import Array
from .model import RidgeModel

# An input's effect is a trend if a cubic adds at most this share to its line's variance,
_MOST_CURVATURE = 0.02
# and its slope is so many standard errors.
_LEAST_ERRORS = 8
# Where other inputs all but determine one, as month and day do a date, its slope cancels theirs.
# This bounds the factor by which they inflate its variance.
_MOST_INFLATION = 20
# Three columns for each input need so many rows for each of them.
_ROWS_PER_COLUMN = 1.5


def with_trends(model: RidgeModel, rows: Rows, residuals: Array, units: float) -> RidgeModel:
    """`residuals` are standardised, and `units` counts the independent rows of all the data."""
    z = model.design.read(rows.x).standardised
    if len(rows) < _ROWS_PER_COLUMN * 3 * z.shape[1]:
        return model
    z = z - z.mean(axis=0)
    squares = np.maximum(np.mean(z**2, axis=0), 1e-300)
    parts = [z]
    for power in (z**2, z**3):
        parts.append(power - power.mean(axis=0) - z * np.mean(power * z, axis=0) / squares)
    basis, smooth = np.hstack(parts), model.parts(rows.x)[0]
    gram = basis.T @ basis / len(rows)
    inverse = np.linalg.inv(gram + 1e-9 * np.eye(len(gram)))
    weights = inverse @ (basis.T @ (smooth - smooth.mean())) / len(rows)
    slopes, *_ = np.split(weights, 3)
    curves = sum(np.hsplit(basis * weights, 3)[1:], np.zeros_like(z))
    variances = np.mean(residuals**2) * inverse.diagonal()[: len(slopes)] / units
    is_trend = (curves.var(axis=0) < _MOST_CURVATURE * slopes**2 * squares) & (
        slopes**2 > _LEAST_ERRORS**2 * variances
    )
    is_trend &= inverse.diagonal()[: len(slopes)] * squares < _MOST_INFLATION
    return replace(model, design=replace(model.design, trends=slopes * is_trend)) if is_trend.any() else model
