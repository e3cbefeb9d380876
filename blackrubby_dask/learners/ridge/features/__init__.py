"""The design matrix, as a list of blocks of columns."""

from .design import Design, Kernel
from .formulas import FormulaBlock
from .fourier import FourierBlock
from .linear import LinearBlock
from .plain import plain_kernel
from .scaler import Scaler

__all__ = ["Design", "FormulaBlock", "FourierBlock", "Kernel", "LinearBlock", "Scaler", "plain_kernel"]
