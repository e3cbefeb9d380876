"""The bootstrap of additive models, as plain dictionaries. `blackrubby_dask.bootstrap` does the work."""

import copy
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..data import map_rows
from ..estimators.bootstrap import resamples_of
from ..estimators.sparse_base import LibraryRegressor
from ..learners.learner import Fit, Fits
from ..statistics.bands import BAND, FormulaEnsemble, band
from ..uncertainty.bootstrap import summarize


def bootstrap_additive(
    estimator: LibraryRegressor,
    X: Any,
    y: Any,
    n_bootstrap: int = 100,
    random_state: int | None = None,
    *,
    sample_weight: Any = None,
    groups: Any = None,
) -> dict[str, Any]:
    """Selects the structure again on each resample. `estimator` itself is left as it is.

    Parameters
    ----------
    estimator, X, y, n_bootstrap, random_state, sample_weight, groups
        As for `bootstrap`.

    Returns
    -------
    dict
        `inclusion_probabilities`, `n_terms`, `models` and `n_bootstrap`, of the fits that succeeded.
    """
    if not isinstance(estimator, LibraryRegressor):
        raise TypeError(
            f"bootstrap_additive takes an additive estimator; for {type(estimator).__name__}, use bootstrap."
        )
    resamples: Any
    table, encoder, resamples = resamples_of(
        estimator, (X, y, sample_weight, groups), n_bootstrap, random_state
    )
    models = [copy.copy(estimator) for _ in resamples.models]
    for fitted, model in zip(models, resamples.models, strict=True):
        fitted._state = Fits((Fit(encoder, model, None, len(table), 0, 0.0, {}),))
        fitted._drawn_from = resamples.units
    return {
        "inclusion_probabilities": summarize(
            resamples, encoder, estimator.nan_policy
        ).inclusion_probabilities,
        "n_terms": np.array([len(model.terms) for model in resamples.models]),
        "models": models,
        "n_bootstrap": len(models),
    }


def bootstrap_predict_additive(
    models: Sequence[LibraryRegressor], X: Any, alpha: float = 0.1
) -> dict[str, Any]:
    """The band that the resamples' predictions span.

    Parameters
    ----------
    models : sequence of fitted estimators
        As `bootstrap_additive` returned them.
    X : array, frame or xarray object of shape (n_samples, n_features)
    alpha : float, default=0.1

    Returns
    -------
    dict
        `mean`, `std`, `median`, `lower` and `upper`, and `predictions` of shape (n_models, n_samples).
    """
    if len(models) == 0:
        raise ValueError("models is empty: pass the 'models' that bootstrap_additive returned.")
    first, ensemble = models[0], FormulaEnsemble(tuple(model._fit.model.formula for model in models))
    fitted, encoder = first._expected, first._fit.encoder
    summarize = encoder.before(band(ensemble, alpha, first._drawn_from))
    result = dict(zip(BAND, map_rows(summarize, X, fitted, first.nan_policy, BAND), strict=True))
    each = map_rows(
        encoder.before(ensemble.predict), X, fitted, first.nan_policy, tuple(map(str, range(len(models))))
    )
    # A series or a grid gives up its labels here; a lazy result stays lazy.
    arrays = [part.data if hasattr(part, "dims") else getattr(part, "values", part) for part in each]
    if isinstance(arrays[0], np.ndarray):
        return result | {"predictions": np.stack(arrays)}
    import dask.array as da

    return result | {"predictions": da.stack(arrays, allow_unknown_chunksizes=True)}
