"""Ways to solve the ridge, each with exact leave-one-out residuals."""

from ....data import Rows
from ....native import Array
from ..features import Design
from . import gram
from .cholesky import CholeskyRidge, factorize
from .projection import Projection, Ridge
from .spectral import SpectralRidge

__all__ = ["CholeskyRidge", "Projection", "Ridge", "SpectralRidge", "factorize", "gram", "on_rows"]


def on_rows(design: Design, rows: Rows, scored: slice | Array) -> Ridge:
    """The quicker solver for rows in memory."""
    if min(len(rows), len(design.base_scales)) <= SpectralRidge.LARGEST:
        return SpectralRidge(design.with_rounding(False), rows, scored)
    return CholeskyRidge(design, gram.of_rows(rows, design), rows.take(scored))
