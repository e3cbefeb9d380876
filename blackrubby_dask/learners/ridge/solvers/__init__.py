"""Ways to solve the ridge, each with exact leave-one-out residuals."""

from ....data import Rows
from ....native import Array
from ..features import Design
from . import gram
from .cholesky import CholeskyRidge, factorize
from .projection import Projection, Ridge
from .spectral import SpectralRidge

__all__ = ["CholeskyRidge", "Projection", "Ridge", "SpectralRidge", "factorize", "gram", "is_dual", "on_rows"]


def is_dual(rows: int, width: int) -> bool:
    """Whether rows are so few that a matrix of rows by rows is the quicker way."""
    return rows <= max(SpectralRidge.LARGEST, width // 3)


def on_rows(design: Design, rows: Rows, scored: slice | Array) -> Ridge:
    """The quicker solver for rows in memory."""
    width = len(design.base_scales)
    if width <= SpectralRidge.LARGEST or is_dual(len(rows), width):
        return SpectralRidge(design.with_rounding(False), rows, scored)
    return CholeskyRidge(design, gram.of_rows(rows, design), rows.take(scored))
