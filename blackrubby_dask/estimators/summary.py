"""The few lines that describe a fitted model."""

import html
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from ..learners.learner import Fit
from ..statistics.calibration import Calibration

_MOST_LISTED = 10
# Between the noise's largest size and its least, along one input or the prediction.
_NOTABLE_RATIO = 1.2


def describe(name: str, fit: Fit[Any], inputs: Sequence[str], own: Sequence[str], noise: object) -> str:
    """`own` are the lines that only this kind of model has."""
    lines = [f"inputs: {listed(inputs)}", *own]
    if fit.calibration is not None:
        lines += [f"noise: {noise or _typical_noise(fit.calibration)}", *_held_out(fit.calibration)]
    if fit.parts:
        lines.append(f"share of y's variance: {listed(shares(fit.parts, 1))}")
    omitted = f"; {fit.omitted_rows:,} with missing values were left out" * bool(fit.omitted_rows)
    return "\n  ".join([f"{name}: {fit.rows:,} rows{omitted}", *lines])


def listed(items: Sequence[str]) -> str:
    more = len(items) - _MOST_LISTED
    return ", ".join(items[:_MOST_LISTED]) + f" and {more:,} more" * (more > 0)


def shares(values: Mapping[str, float], places: int = 0) -> list[str]:
    """The largest first."""
    ranked = sorted(values.items(), key=lambda item: -abs(item[1]))
    return [f"{name} {share:.{places}%}" for name, share in ranked]


def _typical_noise(calibration: Calibration) -> str:
    ratio = float(np.exp(np.ptp(calibration.size.levels, axis=1).max()))
    return "constant in size" if ratio < _NOTABLE_RATIO else f"varies in size, up to {ratio:.2g} times"


def _held_out(calibration: Calibration) -> Iterable[str]:
    if held := calibration.held_out:
        r2 = held.r2(calibration.widening)
        # Enough digits to show what is left.
        places = int(np.clip(2 - np.log10(max(1 - r2, 1e-6)), 3, 6))
        error = held.error * calibration.widening
        yield f"held-out error: RMSE {error:.3g}, R² {r2:.{places}f}, on {held.rows:,} rows"


def for_notebooks(text: str) -> dict[str, str]:
    return {"text/plain": text, "text/html": f"<pre>{html.escape(text)}</pre>"}
