"""Regression that finds formulas, fits what they miss with a Fourier kernel, and says how sure it is."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from .version import __version__ as __version__

if TYPE_CHECKING:
    from .catalogue import load
    from .estimators.blackrubby import BlackRubbyRegressor
    from .estimators.bootstrap import bootstrap
    from .estimators.formula import FormulaRegressor
    from .estimators.rubby import RubbyRegressor
    from .estimators.symbolic import SymbolicRegressor, fit_symbolic
    from .estimators.validation import cross_validate
    from .formula import Formula
    from .uncertainty.result import BootstrapResult

__all__ = [
    "BlackRubbyRegressor",
    "BootstrapResult",
    "Formula",
    "FormulaRegressor",
    "RubbyRegressor",
    "SymbolicRegressor",
    "bootstrap",
    "cross_validate",
    "fit_symbolic",
    "load",
]

# Imported on first use, so that the command line starts quickly.
_MODULES = {
    "BlackRubbyRegressor": "estimators.blackrubby",
    "BootstrapResult": "uncertainty.result",
    "Formula": "formula",
    "FormulaRegressor": "estimators.formula",
    "RubbyRegressor": "estimators.rubby",
    "SymbolicRegressor": "estimators.symbolic",
    "bootstrap": "estimators.bootstrap",
    "cross_validate": "estimators.validation",
    "fit_symbolic": "estimators.symbolic",
    "load": "catalogue",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f".{_MODULES[name]}", __name__), name)


def __dir__() -> list[str]:
    return sorted([*globals(), *__all__])
