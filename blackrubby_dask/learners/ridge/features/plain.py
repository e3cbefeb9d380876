"""The kernel that needs no learning."""

import numpy as np

from .design import Kernel
from .fourier import FourierBlock
from .linear import LinearBlock

# The grid's frequencies span a factor of e to this power.
_GRID_SPAN = 8


def plain_kernel(pairs: int, columns: int, bandwidth: float, max_frequency: float, seed: int) -> Kernel:
    """A Gaussian kernel's random features or, for one input, a log-spaced grid of frequencies."""
    if columns == 1:
        radians = max_frequency * np.exp(np.linspace(0, -_GRID_SPAN, pairs))[:, None]
    else:
        radians = np.random.default_rng(seed).standard_normal((pairs, columns))
    fourier = FourierBlock(radians / (2 * np.pi * bandwidth), np.full(pairs, pairs**-0.5))
    return Kernel(fourier, LinearBlock(np.ones(columns)))
