"""The ridge from a Gram matrix."""

import numpy as np

from ....data import Rows
from ....native import Array, lapack
from ..features import Design
from . import gram
from .projection import Projection


class CholeskyRidge:
    """For any number of rows: one Cholesky factorisation for each α. `scored` are among the Gram's rows."""

    def __init__(self, design: Design, triangle: Array, scored: Rows) -> None:
        self.design = design
        full, base, extras = gram.unpack(triangle, design), design.base_span, design.extras_span
        self._base, self._cross = full[base, base], full[base, extras].copy()
        self._extras = gram.mirrored(full[extras, extras])
        self.total_weight = float(self._extras[0, 0])
        matrix = design.matrix(scored)
        self._rows, self._row_extras = matrix[:, base], matrix[:, extras]

    def project(self, alpha: float) -> Projection:
        factor = factorize(self._base, alpha / self.design.base_scales**2)
        cross = lapack.solve_factor(factor, self._cross, transposed=True)
        coefficients = lapack.solve_factor(factor, cross)
        # Where the features may be rounded, so may the leverages.
        rough = factor.astype(np.float32) if self.design.fourier.rounded else factor
        rows = lapack.solve_factor(rough, self._rows.T, transposed=True)
        residuals = self._row_extras - self._rows @ coefficients
        return Projection(
            coefficients,
            self._extras - cross.T @ cross,
            residuals,
            1 - np.einsum("ij,ij->j", rows, rows, dtype=np.float64),
        )


def factorize(gram: Array, penalties: Array) -> Array:
    """U with UᵀU = gram + diag(penalties). The diagonal rises if rounding makes that indefinite."""
    jitter = 1e-16
    while jitter < 1:
        matrix = gram.copy(order="F")
        matrix.flat[:: len(matrix) + 1] = gram.diagonal() * (1 + jitter) + penalties
        if lapack.cholesky(matrix):
            return matrix
        jitter *= 100
    raise ValueError("The Gram matrix is not finite: the inputs or the weights overflow float64.")
