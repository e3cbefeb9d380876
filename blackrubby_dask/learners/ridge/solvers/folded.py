"""The ridge without each fold of groups, where leaving out one row would leave its like in."""

from collections.abc import Sequence

import numpy as np

from ....data import Folds, Rows
from ....native import Array
from ..features import Design
from .cholesky import CholeskyRidge
from .projection import Projection, Ridge
from .spectral import SpectralRidge


class FoldedRidge:
    def __init__(self, whole: Ridge, parts: Sequence[Ridge], scored: Rows, folds: Folds) -> None:
        self.design = whole.design
        self.total_weight = whole.total_weight
        self._whole = whole
        self._parts = parts
        self._matrix, self._folds = whole.design.matrix(scored), folds(scored)

    @classmethod
    def of_rows(cls, design: Design, rows: Rows, scored: Rows) -> "FoldedRidge":
        folds = Folds.of(rows)
        places = folds(rows)
        whole, *parts = (
            SpectralRidge(design, rows.take(places != k), slice(0)) for k in range(-1, len(folds))
        )
        return cls(whole, parts, scored, folds)

    @classmethod
    def of_grams(cls, design: Design, triangles: Array, scored: Rows, folds: Folds) -> "FoldedRidge":
        sums = (np.delete(triangles, k, axis=0).sum(axis=0) for k in range(len(folds)))
        whole, *parts = (
            CholeskyRidge(design, each, scored.take(slice(1))) for each in (triangles.sum(axis=0), *sums)
        )
        return cls(whole, parts, scored, folds)

    def project(self, alpha: float) -> Projection:
        parts = [part.project(alpha) for part in self._parts]
        residuals = self._matrix[:, self.design.extras_span].copy()
        for k, part in enumerate(parts):
            residuals[self._folds == k] -= (
                self._matrix[self._folds == k, self.design.base_span] @ part.coefficients
            )
        folds = self._folds, np.array([part.products for part in parts])
        return self._whole.project(alpha)._replace(
            residuals=residuals, freedom=np.ones(len(residuals)), folds=folds
        )
