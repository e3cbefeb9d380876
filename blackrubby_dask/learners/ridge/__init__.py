"""Ridge regression over Fourier features, the inputs and formulas, in stages.

`pose` the problem, `choose_kernel` on the sample, then `solve` on every row.
"""

from .kernel.choice import choose_kernel
from .link import Link
from .memory import check_size, is_bulky, memory_bounded
from .model import RidgeModel
from .problem import Offer, Problem, RidgeSettings, pose, sample_rows
from .solve import Solution, solve

__all__ = [
    "Link",
    "Offer",
    "Problem",
    "RidgeModel",
    "RidgeSettings",
    "Solution",
    "check_size",
    "choose_kernel",
    "is_bulky",
    "memory_bounded",
    "pose",
    "sample_rows",
    "solve",
]
