"""A bootstrap's result, as users see it."""

from typing import Any, Self

import numpy as np
import pandas as pd

from .. import parameters, storage
from ..data import map_rows
from ..statistics.bands import BAND, band, summarize_rows
from ..statistics.spread import Spread

_TERMS_SHOWN = 15


class BootstrapResult(Spread):
    """How a fit varies over resamples of its data. `bootstrap` returns one.

    Attributes
    ----------
    inclusion_probabilities : dict of str to float
        For each term, the share of resamples that chose it. Empty where the terms are held fixed.
    column_inclusion_probabilities : dict of str to float
        For each input column, the share of resamples that used it. Empty where the terms are held fixed.
    coefficients : dict of str to ndarray of shape (n_bootstrap,)
        Each term's coefficient in every resample; 0 in those that did not choose it.
    failures : sequence of str
        The error of each resample that could not be fitted.
    """

    @property
    def n_bootstrap(self) -> int:
        """The number of resamples that were fitted."""
        return len(self.ensemble)

    @property
    def n_failed(self) -> int:
        """The number of resamples that could not be fitted."""
        return len(self.failures)

    def coefficient_intervals(self, alpha: float = 0.1) -> pd.DataFrame:
        """The spread of each term's coefficient.

        Parameters
        ----------
        alpha : float, default=0.1
            The share of resamples that lie outside `lower` to `upper`.

        Returns
        -------
        DataFrame of shape (n_terms, 5)
            The columns are `mean`, `std`, `median`, `lower` and `upper`.
        """
        alpha = parameters.fraction("alpha", alpha)
        rows = summarize_rows(
            np.array(list(self.coefficients.values())).reshape(-1, self.n_bootstrap), alpha, self.units
        )
        return pd.DataFrame(rows, index=list(self.coefficients), columns=list(BAND))

    def predict(self, X: Any, alpha: float = 0.1) -> dict[str, Any]:
        """The uncertainty of the fitted value. For that of a new observation, use `predict_interval`.

        Parameters
        ----------
        X : array, frame or xarray object of shape (n_samples, n_features)
        alpha : float, default=0.1
            The share of resamples that lie outside `lower` to `upper`.

        Returns
        -------
        dict of str to container of shape (n_samples,)
            `mean`, `std`, `median`, `lower` and `upper`, each like `X`, and lazy if it is.
        """
        parts = map_rows(
            self.encoder.before(band(self.ensemble, alpha, self.units)),
            X,
            (self.schema, "BootstrapResult"),
            self.nan_policy,
            BAND,
        )
        return dict(zip(BAND, parts, strict=True))

    def save(self, path: storage.Path, **storage_options: Any) -> None:
        """Writes one JSON document to a path or an fsspec URL. A failure leaves an older file whole."""
        storage.write(self, path, **storage_options)

    @classmethod
    def load(cls, path: storage.Path, **storage_options: Any) -> Self:
        """The result that `save` wrote."""
        return storage.read(path, cls._restore, **storage_options)

    @classmethod
    def _restore(cls, saved: storage.SavedEstimator | Spread) -> Self:
        if not isinstance(saved, Spread):
            raise ValueError(f"it holds a {saved.estimator}, not a {cls.__name__}. Use blackrubby_dask.load.")
        result = cls(**vars(saved))
        storage.check_parts(result.encoder.before(result.ensemble.predict), result.schema)
        return result

    def __repr__(self) -> str:
        shares = list(self.inclusion_probabilities.items())[:_TERMS_SHOWN]
        terms = "".join(f"\n  {share:4.0%}  {name}" for name, share in shares)
        return f"BootstrapResult: {self.n_bootstrap} resamples, {self.n_failed} failed{terms}"
