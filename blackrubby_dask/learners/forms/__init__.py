"""Fits the named constants of a given form, and says how well they are known."""

from .errors import Errors
from .layout import Layout, PerLabel
from .learner import FormLearner, Specification
from .model import FormEnsemble, FormModel

__all__ = ["Errors", "FormEnsemble", "FormLearner", "FormModel", "Layout", "PerLabel", "Specification"]
