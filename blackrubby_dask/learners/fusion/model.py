"""A fitted fused model, and its resamples."""

from dataclasses import dataclass

import numpy as np

from ...formula import Formula
from ...native import Array
from ...statistics.limits import NO_LIMITS
from ..patches import Patches
from ..ridge import Link, RidgeModel
from ..ridge.influence import RidgeEnsemble


@dataclass(frozen=True)
class FusedModel:
    ridge: RidgeModel
    link: Link | None
    """If set, the ridge predicts the target's level, and the patches a step from there."""
    patches: Patches | None
    alpha: float
    bandwidth: float
    champion: Formula | None
    symbolic_seconds: float
    symbolic_share: float
    importances: Array
    limits: tuple[float, float]

    def predict(self, x: Array) -> Array:
        levels = self.ridge.predict(x)
        prediction = restored(self.link, levels, self.patches.predict(x, levels) if self.patches else 0.0)
        return prediction if self.limits == NO_LIMITS else np.clip(prediction, *self.limits)


def restored(link: Link | None, levels: Array, steps: Array | float) -> Array:
    return link.restore(levels, steps) if link else levels + steps


@dataclass(frozen=True)
class FusedEnsemble:
    """Every member has the patches of the whole fit, and an offset of the size of their error."""

    members: RidgeEnsemble
    ridge: RidgeModel
    link: Link | None
    patches: Patches | None
    offsets: Array

    def __len__(self) -> int:
        return len(self.members)

    def predict(self, x: Array) -> Array:
        steps = self.patches.predict(x, self.ridge.predict(x))[:, None] if self.patches else 0.0
        return restored(self.link, self.members.predict(x), steps + self.offsets)
