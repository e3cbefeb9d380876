"""Black: ridge regression over Fourier features, the inputs, and symbolic columns."""

from .fitting import fit
from .model import FusedModel
from .setting import Options, sample_rows

__all__ = ["FusedModel", "Options", "fit", "sample_rows"]
