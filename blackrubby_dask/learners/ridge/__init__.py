"""Ridge regression over Fourier features, the inputs and formulas, in stages.

`pose` the problem, `choose_kernel` on the sample, then `solve` on every row.
"""

from .kernel.choice import choose_kernel
from .model import RidgeModel
from .problem import Offer, RidgeSettings, pose, sample_rows
from .solve import Solution, solve

__all__ = [
    "Offer",
    "RidgeModel",
    "RidgeSettings",
    "Solution",
    "choose_kernel",
    "pose",
    "sample_rows",
    "solve",
]
