"""What every estimator shares."""

from .estimators.regressor import INAPPLICABLE_CHECKS, NotFittedError, Regressor

__all__ = ["INAPPLICABLE_CHECKS", "NotFittedError", "Regressor"]
