"""Ways to solve the ridge, each with exact leave-one-out residuals."""

from ....data import Folds, Rows
from ....native import Array
from ..features import Design
from . import gram, sampled
from .cholesky import CholeskyRidge, factorize
from .folded import FoldedRidge
from .projection import Projection, Ridge
from .spectral import SpectralRidge

__all__ = [
    "CholeskyRidge",
    "FoldedRidge",
    "Projection",
    "Ridge",
    "SpectralRidge",
    "factorize",
    "gram",
    "is_dual",
    "on_rows",
    "sampled",
]


def is_dual(rows: int, width: int) -> bool:
    """Whether rows are so few that a matrix of rows by rows is the quicker way."""
    return rows <= max(SpectralRidge.LARGEST, width // 3)


def on_rows(design: Design, rows: Rows, scored: slice | Array) -> Ridge:
    """The quicker solver for rows in memory."""
    width = len(design.base_scales)
    is_narrow = width <= SpectralRidge.LARGEST and len(rows.y[scored]) == len(rows)
    is_spectral = is_narrow or is_dual(len(rows), width)
    if rows.groups is not None and len(folds := Folds.of(rows)) > 1:
        if is_spectral:
            return FoldedRidge.of_rows(design.with_rounding(False), rows, rows.take(scored))
        return FoldedRidge.of_grams(
            design, gram.by_fold([rows], design, 1.0, folds), rows.take(scored), folds
        )
    if is_spectral:
        return SpectralRidge(design.with_rounding(False), rows, scored)
    return CholeskyRidge(design, gram.of_rows(rows, design), rows.take(scored))
