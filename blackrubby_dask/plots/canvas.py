"""What the plots share: a sample with its names and units, and axes whose labels do not collide."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import dates, pyplot

from ..data import survey
from ..data.kinds import DURATION, LABEL, NUMBER, is_date
from ..estimators.regressor import Regressor
from ..formula import column_name
from ..formula.readings import label_texts
from ..native import Array

PLAIN: dict[str, Any] = {"parse_math": False}
"""For a user's text, which Matplotlib would otherwise read as mathematics."""
# Positive values whose middle lies in this first share of their range are drawn on a log scale.
_CROWDED_SHARE = 0.04
_NAME_LETTERS, _LABEL_LETTERS, _LEVEL_LETTERS = 36, 14, 30


def axes(ax: Any, height: float = 4.0) -> Any:
    return pyplot.subplots(figsize=(6.5, height), layout="constrained")[1] if ax is None else ax


def shortened(text: str, letters: int) -> str:
    return text if len(text) <= letters else text[: letters - 1] + "…"


def scatter(ax: Any, x: Array, y: Array, rows: int, **style: Any) -> None:
    """More rows get smaller and fainter points."""
    size, alpha = np.clip(600 / rows**0.6, 5, 24), np.clip(800 / rows, 0.2, 0.85)
    ax.scatter(x, y, s=size, alpha=alpha, linewidths=0, rasterized=rows > 2000, **style)


class Scene:
    """A model, and a sample of the codes of the data that it is drawn with."""

    def __init__(self, model: Regressor[Any], X: Any, y: Any, count: int) -> None:
        self.model, self.fit, self._inputs = model, model._fit, X
        self._table = model._open(X, y, None, fitted=model._expected)
        self.rows = survey(self._table, count, 0, allows_gaps=True).sample.rows
        self.kinds = self.fit.schema.all_kinds
        self.labelled = {k for k, kind in enumerate(self.kinds) if kind == LABEL}
        self.labelled |= {each.column for each in self.fit.encoder.known_labels}
        self.y_name = "y" if getattr(y, "name", None) is None else str(y.name)
        self.y_unit = getattr(model, "target_units", None) or getattr(y, "attrs", {}).get("units")

    def y_title(self, pattern: str = "{}") -> str:
        return _titled(pattern.format(shortened(self.y_name, _NAME_LETTERS)), self.y_unit)

    def title(self, column: int) -> str:
        name, given = self.fit.schema.names[column], getattr(self.model, "units", None) or {}
        units = {column_name(label): unit for label, unit in given.items()}
        units |= {
            column_name(label): each.attrs.get("units")
            for label, each in getattr(self._inputs, "variables", {}).items()
            if column_name(label) not in units
        }
        return _titled(
            shortened(name, _NAME_LETTERS), "s" if self.kinds[column] == DURATION else units.get(name)
        )

    def texts(self, column: int, codes: Array) -> list[str]:
        if self.kinds[column] != LABEL:
            return label_texts(codes).tolist()
        known = self._table.texts_of({column: codes})
        return [shortened(known.get(code, "missing"), _LABEL_LETTERS) for code in codes.tolist()]

    def placed(self, column: int, codes: Array) -> Array:
        """As an axis takes them."""
        return (1e3 * codes).astype("datetime64[ms]") if is_date(self.kinds[column]) else codes

    def label_x(self, ax: Any, column: int, ticks: Sequence[str] | None = None) -> None:
        ax.set_xlabel(self.title(column), **PLAIN)
        if ticks is not None:
            slant: dict[str, Any] = {"rotation": 60, "ha": "right", "rotation_mode": "anchor"}
            is_crowded = len(ticks) * (1 + max(map(len, ticks))) > _LEVEL_LETTERS
            ax.set_xticks(range(len(ticks)), ticks, fontsize="small", **PLAIN, **slant if is_crowded else {})
            ax.set_xlim(-0.5, len(ticks) - 0.5)
        elif is_date(self.kinds[column]):
            ax.xaxis.set_major_locator(locator := dates.AutoDateLocator(minticks=2, maxticks=5))
            ax.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator))
        elif self.is_logarithmic(column):
            ax.set_xscale("log")
            ax.tick_params("x", which="minor", labelbottom=False)
        else:
            ax.locator_params("x", nbins=int(ax.get_position().width * ax.figure.get_figwidth() * 1.6) + 1)

    def is_logarithmic(self, column: int) -> bool:
        values = self.rows.x[~np.isnan(self.rows.x[:, column]), column]
        low, middle, high = np.quantile(values, [0, 0.5, 0.99]) if len(values) else (0, 0, 0)
        return bool(self.kinds[column] == NUMBER and low > 0 and middle < _CROWDED_SHARE * high)


def _titled(name: str, unit: Any) -> str:
    return f"{name} ({unit})" if unit else name
