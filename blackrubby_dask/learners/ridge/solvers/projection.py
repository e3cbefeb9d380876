"""What every solver gives.

Write F for the design's base, and E for the extras: the constant, the formulas and
the target. With P = I - F (FᵀF + α)⁻¹ Fᵀ, the ridge on F and any subset of the extras follows from the
small matrices EᵀPE and PE alone, and row i's leave-one-out residual is (Py)ᵢ / Pᵢᵢ.
"""

from typing import NamedTuple, Protocol

from ....native import Array
from ..features import Design


class Projection(NamedTuple):
    coefficients: Array
    """The ridge weights of each extra on the unscaled columns of F."""
    products: Array
    """EᵀPE"""
    residuals: Array
    """PE, on the scored rows."""
    freedom: Array
    """The diagonal of P, on the scored rows."""
    folds: tuple[Array, Array] | None = None
    """If whole folds are left out: each scored row's, and the products without each. P is then theirs."""


class Ridge(Protocol):
    design: Design
    total_weight: float

    def project(self, alpha: float) -> Projection: ...
