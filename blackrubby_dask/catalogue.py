"""Every estimator by name, for files and for the command line."""

from typing import Any

from . import storage
from .additive import BackfittingSymbolicRegressor, RecursiveSymbolicRegressor, StagewiseSymbolicRegressor
from .estimators.blackrubby import BlackRubbyRegressor
from .estimators.formula import FormulaRegressor
from .estimators.regressor import Regressor
from .estimators.rubby import RubbyRegressor
from .estimators.symbolic import SymbolicRegressor
from .statistics.spread import Spread
from .uncertainty.result import BootstrapResult

ESTIMATORS: dict[str, type[Regressor[Any]]] = {
    "blackrubby": BlackRubbyRegressor,
    "rubby": RubbyRegressor,
    "formula": FormulaRegressor,
    "symbolic": SymbolicRegressor,
    "stagewise": StagewiseSymbolicRegressor,
    "backfitting": BackfittingSymbolicRegressor,
    "recursive": RecursiveSymbolicRegressor,
}


def load(path: storage.Path, **storage_options: Any) -> Any:
    """Opens what `save` wrote, in this release or an earlier one. It runs no code from the file.

    Parameters
    ----------
    path : str or path-like
        A local path or an fsspec URL.
    **storage_options
        For fsspec.

    Returns
    -------
    estimator or BootstrapResult
    """
    return storage.read(path, _restore, **storage_options)


def _restore(saved: storage.SavedEstimator | Spread) -> Any:
    if isinstance(saved, Spread):
        return BootstrapResult._restore(saved)
    return {cls.__name__: cls for cls in ESTIMATORS.values()}[saved.estimator]._restore(saved)
