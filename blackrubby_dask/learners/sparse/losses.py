"""Loss functions, and the registry that finds them by name."""

from abc import ABC, abstractmethod
from inspect import signature
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from ... import parameters
from ...native import Array


class Loss(ABC):
    """A convex loss. `negative_gradient` must treat each row by itself: it runs on blocks of rows."""

    name: str = "loss"

    @abstractmethod
    def initial_prediction(self, y: Array) -> float:
        """The constant with the least loss."""

    @abstractmethod
    def negative_gradient(self, y: Array, y_pred: Array) -> Array:
        """For each row, how fast its loss falls as its prediction rises."""

    @abstractmethod
    def loss(self, y: Array, y_pred: Array) -> float:
        """The mean loss."""

    def to_config(self) -> dict[str, Any]:
        """The registered name, and the constructor's arguments: by default, the public attributes."""
        return {
            "name": self.name,
            "params": {key: value for key, value in vars(self).items() if key[0] != "_"},
        }

    def __repr__(self) -> str:
        arguments = ", ".join(f"{key}={value!r}" for key, value in self.to_config()["params"].items())
        return f"{type(self).__name__}({arguments})"


_REGISTRY: dict[str, type[Loss]] = {}
LossType = TypeVar("LossType", bound=type[Loss])


def register_loss(cls: LossType) -> LossType:
    """Makes a `Loss` subclass known by its `name`, so that models which use it can load. Also a decorator."""
    if not (isinstance(cls, type) and issubclass(cls, Loss)):
        raise TypeError(f"register_loss takes a subclass of Loss, not {cls!r}.")
    holder = _REGISTRY.get(cls.name)
    if cls.name == Loss.name or (holder is not None and holder is not cls and holder.__module__ == __name__):
        raise ValueError(f"Give {cls.__name__} a `name` of its own: {cls.name!r} is taken.")
    _REGISTRY[cls.name] = cls
    return cls


def _residual(y: ArrayLike, y_pred: ArrayLike) -> Array:
    return np.subtract(y, y_pred, dtype=np.float64)


@register_loss
class SquaredError(Loss):
    """The mean of `(y - y_pred) ** 2`."""

    name = "squared_error"

    def initial_prediction(self, y: Array) -> float:
        return float(np.mean(y))

    def negative_gradient(self, y: Array, y_pred: Array) -> Array:
        return _residual(y, y_pred)

    def loss(self, y: Array, y_pred: Array) -> float:
        return float(np.mean(_residual(y, y_pred) ** 2))


@register_loss
class AbsoluteError(Loss):
    """The mean of `|y - y_pred|`, which fits the median."""

    name = "absolute_error"

    def initial_prediction(self, y: Array) -> float:
        return float(np.median(y))

    def negative_gradient(self, y: Array, y_pred: Array) -> Array:
        return np.sign(_residual(y, y_pred))

    def loss(self, y: Array, y_pred: Array) -> float:
        return float(np.mean(np.abs(_residual(y, y_pred))))


@register_loss
class HuberLoss(Loss):
    """Half the squared error up to `delta`, in the units of y, and linear beyond."""

    name = "huber"

    def __init__(self, delta: float = 1.35) -> None:
        self.delta = parameters.real("delta", delta, positive=True)

    def initial_prediction(self, y: Array) -> float:
        return float(np.median(y))

    def negative_gradient(self, y: Array, y_pred: Array) -> Array:
        return np.minimum(np.maximum(_residual(y, y_pred), -self.delta), self.delta)

    def loss(self, y: Array, y_pred: Array) -> float:
        size = np.abs(_residual(y, y_pred))
        inner = np.minimum(size, self.delta)
        return float(np.mean(inner * (size - inner / 2)))


@register_loss
class QuantileLoss(Loss):
    """The pinball loss, which fits the given quantile."""

    name = "quantile"

    def __init__(self, quantile: float = 0.5) -> None:
        self.quantile = parameters.fraction("quantile", quantile)

    def initial_prediction(self, y: Array) -> float:
        return float(np.quantile(y, self.quantile))

    def negative_gradient(self, y: Array, y_pred: Array) -> Array:
        return self.quantile - (_residual(y, y_pred) <= 0)

    def loss(self, y: Array, y_pred: Array) -> float:
        return float(np.mean(_residual(y, y_pred) * self.negative_gradient(y, y_pred)))


def _registered(name: Any) -> type[Loss]:
    if not isinstance(name, str) or name not in _REGISTRY:
        raise ValueError(
            f"Unknown loss {name!r}. The losses are {sorted(_REGISTRY)}; register_loss adds your own."
        )
    return _REGISTRY[name]


def get_loss(loss: str | Loss) -> Loss:
    """A registered name as a loss with default parameters, or a `Loss` as it is."""
    if isinstance(loss, Loss):
        return loss
    if not isinstance(loss, str):
        raise TypeError(f"loss must be a name or a Loss, not {type(loss).__name__}.")
    return _registered(loss)()


def loadable_config(loss: Loss) -> dict[str, Any]:
    """Refuses a loss that no later `register_loss` could bring back."""
    config, holder = loss.to_config(), _REGISTRY.get(loss.name, type(loss))
    is_misnamed = holder.__module__ == __name__ and config["params"].keys() - signature(holder).parameters
    if loss.name == Loss.name or is_misnamed:
        raise ValueError(
            f"To save a model with a {type(loss).__name__}, give that class a `name` of its own, and pass it "
            "to register_loss."
        )
    return config


def loss_from_config(config: str | dict[str, Any] | Loss) -> Loss:
    """As `get_loss`, and also from what `Loss.to_config` returns."""
    if isinstance(config, dict):
        return _registered(config.get("name"))(**config.get("params", {}))
    return get_loss(config)
