"""Regression that finds formulas, fits what they miss with a Fourier kernel, and says how sure it is."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .additive.sparse import SymbolicRegressor, fit_symbolic
    from .formula import Formula
    from .fused import BlackRubbyRegressor
    from .resampling import BootstrapResult, bootstrap
    from .storage import load
    from .symbolic import RubbyRegressor

__version__ = "0.1.0"
__all__ = [
    "BlackRubbyRegressor",
    "BootstrapResult",
    "Formula",
    "RubbyRegressor",
    "SymbolicRegressor",
    "bootstrap",
    "fit_symbolic",
    "load",
]

_MODULES = {
    "BlackRubbyRegressor": "fused",
    "BootstrapResult": "resampling",
    "Formula": "formula",
    "RubbyRegressor": "symbolic",
    "SymbolicRegressor": "additive.sparse",
    "bootstrap": "resampling",
    "fit_symbolic": "additive.sparse",
    "load": "storage",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f".{_MODULES[name]}", __name__), name)


def __dir__() -> list[str]:
    return sorted([*globals(), *__all__])
