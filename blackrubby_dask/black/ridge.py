"""Ridge regression with exact leave-one-out residuals.

Write F for the Fourier and linear columns, and E for the extras: the constant, the symbolic columns and
the target. With P = I - F (FᵀF + α)⁻¹ Fᵀ, the ridge on F and any subset of the extras follows from the
small matrices EᵀPE and PE alone, and row i's leave-one-out residual is (Py)ᵢ / Pᵢᵢ.
"""

from typing import NamedTuple, Protocol

import numpy as np

from ..data import Rows
from ..native import Array, lapack
from . import gram
from .design import Design


class Projection(NamedTuple):
    coefficients: Array
    """The ridge weights of each extra on the unscaled columns of F."""
    products: Array
    """EᵀPE"""
    residuals: Array
    """PE, on the scored rows."""
    freedom: Array
    """The diagonal of P, on the scored rows."""


class Ridge(Protocol):
    design: Design
    total_weight: float

    def project(self, alpha: float) -> Projection: ...


class SpectralRidge:
    """For few rows or few columns: one eigendecomposition serves every α."""

    LARGEST = 700

    def __init__(self, design: Design, rows: Rows, scored: slice | Array) -> None:
        self.design, self.total_weight, self._scored = design, float(rows.weights.sum()), scored
        matrix = design.matrix(rows)
        self._base = matrix[:, : design.base_width] * design.kernel.scales
        self._extras = matrix[:, design.base_width :]
        self._is_dual = len(matrix) <= design.base_width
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
        coefficients = weights * self.design.kernel.scales[:, None]
        return Projection(coefficients, self._extras.T @ residuals, residuals[self._scored], freedom)


class GramRidge:
    """For any number of rows: one Cholesky factorisation for each α. `scored` are among the Gram's rows."""

    def __init__(self, design: Design, triangle: Array, scored: Rows) -> None:
        self.design = design
        full, base = gram.unpack(triangle, design.width), design.base_width
        self._base, self._cross = full[:base, :base], full[:base, base:].copy()
        self._extras = full[base:, base:] + np.triu(full[base:, base:], 1).T
        self.total_weight = float(self._extras[0, 0])
        matrix = design.matrix(scored)
        self._rows, self._row_extras = matrix[:, :base], matrix[:, base:]

    def project(self, alpha: float) -> Projection:
        factor = factorize(self._base, alpha / self.design.kernel.scales**2)
        cross = lapack.solve_factor(factor, self._cross, transposed=True)
        coefficients = lapack.solve_factor(factor, cross)
        rows = lapack.solve_factor(factor, self._rows.T, transposed=True)
        residuals = self._row_extras - rows.T @ cross
        return Projection(
            coefficients, self._extras - cross.T @ cross, residuals, 1 - np.einsum("ij,ij->j", rows, rows)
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


def on_rows(design: Design, rows: Rows, scored: slice | Array) -> Ridge:
    if min(len(rows.y), design.base_width) <= SpectralRidge.LARGEST:
        return SpectralRidge(design.exact(), rows, scored)
    return GramRidge(design, gram.of_rows(rows, design), rows.take(scored))
