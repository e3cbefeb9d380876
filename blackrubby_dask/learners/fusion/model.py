"""A fitted fused model, and its resamples."""

from dataclasses import dataclass, field

import numpy as np

from ...formula import Formula
from ...native import Array
from ...statistics.limits import NO_LIMITS
from ..patches import Patches
from ..ridge import Link, RidgeModel
from ..ridge.influence import RidgeEnsemble
from .forest import Forest


@dataclass(frozen=True)
class FusedModel:
    ridge: RidgeModel
    link: Link | None
    """If set, the ridge predicts the target's level, and the patches a step from there."""
    patches: Patches | None
    forest: Forest | None
    alpha: float
    bandwidth: float
    champion: Formula | None
    champion_score: float
    """Its R² on the sample, or NaN."""
    symbolic_seconds: float
    symbolic_share: float
    importances: Array = field(default_factory=lambda: np.zeros(0))
    limits: tuple[float, float] = NO_LIMITS

    def predict(self, x: Array) -> Array:
        prediction = self.patched(x)
        if self.forest:
            prediction += self.forest.correction(x, prediction, self.patched)
        return prediction if self.limits == NO_LIMITS else np.clip(prediction, *self.limits)

    def patched(self, x: Array) -> Array:
        levels = self.ridge.predict(x)
        return restored(self.link, levels, self.patches.predict(x, levels) if self.patches else 0.0)


def restored(link: Link | None, levels: Array, steps: Array | float) -> Array:
    return link.restore(levels, steps) if link else levels + steps


@dataclass(frozen=True)
class FusedEnsemble:
    """Every member moves the whole model as it moves the ridge, and by an offset like the patches' error."""

    members: RidgeEnsemble
    model: FusedModel
    offsets: Array

    def __len__(self) -> int:
        return len(self.members)

    def predict(self, x: Array) -> Array:
        link, levels = self.model.link, self.model.ridge.predict(x)
        shift = self.model.predict(x) - restored(link, levels, 0.0)
        return restored(link, self.members.predict(x), self.offsets) + shift[:, None]
