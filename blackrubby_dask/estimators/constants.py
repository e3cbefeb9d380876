"""What estimators with named constants show of them."""

import math

import pandas as pd

from .. import parameters
from ..learners.forms import FormModel
from ..statistics.calibration import USUAL_ALPHA

_MOST_SHOWN = 12


class HasConstants:
    @property
    def _form_model(self) -> FormModel:
        raise NotImplementedError

    @property
    def form_(self) -> str:
        """The formula, with names in place of its constants."""
        return str(self._form_model.layout.form)

    @property
    def constants_(self) -> pd.DataFrame:
        """A row for each constant: `value`, `std_error`, and a 90% interval from `lower` to `upper`.

        One that the data does not determine has an infinite error.
        """
        return self.constant_intervals(USUAL_ALPHA)

    def constant_intervals(self, alpha: float = USUAL_ALPHA) -> pd.DataFrame:
        """As `constants_`, with intervals that miss the truth with probability `alpha`."""
        return self._form_model.table(parameters.fraction("alpha", alpha))

    @property
    def covariance_(self) -> pd.DataFrame:
        """The covariance of the constants, by name."""
        return self._form_model.covariance()

    def _constant_lines(self) -> list[str]:
        table = self.constants_
        lines = [
            f"  {row.Index} = {with_error(row.value, row.std_error)} {getattr(row, 'unit', '')}".rstrip()
            for row in table[:_MOST_SHOWN].itertuples()
        ]
        return lines + [f"  and {len(table) - _MOST_SHOWN:,} more in constants_"] * (len(table) > _MOST_SHOWN)


def with_error(value: float, error: float) -> str:
    """To the error's second digit."""
    if not 0 < error < math.inf:
        return f"{value:.4g}, not determined" if error else f"{value:.15g}"
    last, first = math.floor(math.log10(error)) - 1, math.floor(math.log10(max(abs(value), error)))
    last = max(last, first - 15)
    if -4 <= first < 6 and last <= 0:
        return f"{value:.{-last}f} ± {error:.{-last}f}"
    return f"({value / 10.0**first:.{first - last}f} ± {error / 10.0**first:.{first - last}f})e{first}"
