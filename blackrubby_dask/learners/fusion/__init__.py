"""The fused model: formulas from the search as columns in the ridge, and patches on what that misses."""

from .formulas import Finder
from .learner import AUTOMATIC_ROWS, FusionLearner
from .model import FusedEnsemble, FusedModel

__all__ = ["AUTOMATIC_ROWS", "Finder", "FusedEnsemble", "FusedModel", "FusionLearner"]
