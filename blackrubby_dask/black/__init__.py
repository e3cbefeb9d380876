"""Black: ridge regression over Fourier features, the inputs, and symbolic columns."""

from .fitting import Options, fit, sample_rows
from .model import FusedModel

__all__ = ["FusedModel", "Options", "fit", "sample_rows"]
