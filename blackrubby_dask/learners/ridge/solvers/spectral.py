"""The ridge by one eigendecomposition."""

import numpy as np

from ....data import Rows
from ....native import Array
from ..features import Design
from .projection import Projection


class SpectralRidge:
    """For few rows or few columns: one eigendecomposition serves every α."""

    LARGEST = 700
    """Past this order, a Cholesky factor for each α is quicker."""

    def __init__(self, design: Design, rows: Rows, scored: slice | Array) -> None:
        self.design, self.total_weight, self._scored = design, float(rows.weights.sum()), scored
        matrix = design.matrix(rows)
        self._scales = design.base_scales
        self._base = matrix[:, design.base_span] * self._scales
        self._extras = matrix[:, design.extras_span]
        self._is_dual = len(matrix) <= len(self._scales)
        values, self._vectors = np.linalg.eigh(
            self._base @ self._base.T if self._is_dual else self._base.T @ self._base
        )
        self._values = np.maximum(values, 1e-16 * values[-1])
        self._rotated = self._vectors if self._is_dual else self._base @ self._vectors
        self._squares = self._rotated[scored] ** 2
        self._loadings = self._rotated.T @ self._extras

    def project(self, alpha: float) -> Projection:
        shrinks = 1 / (self._values + alpha)
        solved = shrinks[:, None] * self._loadings
        if self._is_dual:
            residuals, freedom = alpha * (self._rotated @ solved), alpha * (self._squares @ shrinks)
            weights = self._base.T @ (self._vectors @ solved)
        else:
            residuals, freedom = self._extras - self._rotated @ solved, 1 - self._squares @ shrinks
            weights = self._vectors @ solved
        coefficients = weights * self._scales[:, None]
        return Projection(coefficients, self._extras.T @ residuals, residuals[self._scored], freedom)
