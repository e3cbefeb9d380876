"""Additive symbolic regression: a model as a sum of small expressions."""

from .backfitting import BackfittingSymbolicRegressor
from .coefficient_refit import refit_ols
from .ensemble import AdditiveSymbolicModel, additive_predict
from .losses import (
    AbsoluteError,
    HuberLoss,
    Loss,
    QuantileLoss,
    SquaredError,
    get_loss,
    loss_from_config,
    register_loss,
)
from .recursive import RecursiveSymbolicRegressor
from .stagewise import StagewiseSymbolicRegressor
from .uncertainty import bootstrap_additive, bootstrap_predict_additive

__all__ = [
    "AbsoluteError",
    "AdditiveSymbolicModel",
    "BackfittingSymbolicRegressor",
    "HuberLoss",
    "Loss",
    "QuantileLoss",
    "RecursiveSymbolicRegressor",
    "SquaredError",
    "StagewiseSymbolicRegressor",
    "additive_predict",
    "bootstrap_additive",
    "bootstrap_predict_additive",
    "get_loss",
    "loss_from_config",
    "refit_ols",
    "register_loss",
]
