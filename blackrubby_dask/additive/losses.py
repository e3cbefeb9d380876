"""Loss functions, and the registry that finds them by name."""

from ..learners.sparse.losses import (
    AbsoluteError,
    HuberLoss,
    Loss,
    QuantileLoss,
    SquaredError,
    get_loss,
    loss_from_config,
    register_loss,
)

__all__ = [
    "AbsoluteError",
    "HuberLoss",
    "Loss",
    "QuantileLoss",
    "SquaredError",
    "get_loss",
    "loss_from_config",
    "register_loss",
]
