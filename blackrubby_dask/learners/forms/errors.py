"""The covariance of a form's values: from the noise, or from how whole groups pull."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import scipy.sparse
from scipy import special

from ...native import Array
from ...statistics.calibration import LEAST_FREEDOM
from .equations import Equations, Inverse

# With fewer groups' worth of information, one group holds it all.
_FEWEST_GROUPS = 1.01


@dataclass(frozen=True)
class Errors:
    covariance: Inverse
    freedom: Array
    """Of Student's t, for each value. It is 0 for one that the data does not determine."""

    @classmethod
    def of(cls, equations: Equations, is_free: Array, variance: float | None, has_groups: bool) -> Self:
        """`variance` is that of the noise at a weight of 1, if it is known."""
        inverse, is_unknown, rank = equations.invert(is_free)
        spare = equations.sums.counts.sum() - rank
        freedom = np.full(len(is_free), spare if variance is None else np.inf)
        deviation = np.sqrt(equations.sums.squares.sum() / max(spare, 1) if variance is None else variance)
        moves = np.zeros((len(is_free), 0))
        if has_groups:
            moves, groups = group_moves(equations, inverse), _groups_worth(equations)
            is_inner = within_one_group(equations)
            inverse = equations.invert(is_free & is_inner)[0]
            freedom = np.where(is_inner, freedom, groups - 1)
            is_unknown |= is_free & ~is_inner & (groups < _FEWEST_GROUPS)
        covariance = Inverse(
            inverse.local, deviation * inverse.blocks, np.hstack([deviation * inverse.factor, moves])
        )
        return cls(covariance, np.where(is_free, np.where(is_unknown, 0, freedom), np.inf))

    @property
    def deviations(self) -> Array:
        return np.where(self.freedom > 0, np.sqrt(self.covariance.diagonal()), np.inf)

    def reaches(self, alpha: float) -> Array:
        """Half the width of each value's interval."""
        return self.deviations * special.stdtrit(np.where(self.freedom > 0, self.freedom, 1), 1 - alpha / 2)

    def matrix(self) -> Array:
        matrix, is_unknown = self.covariance @ np.eye(len(self.freedom)), self.freedom == 0
        matrix[is_unknown], matrix[:, is_unknown] = np.nan, np.nan
        matrix[is_unknown, is_unknown] = np.inf
        return matrix


def _by_bucket(equations: Equations, entries: Array) -> Array:
    """From an entry for each cell and constant, to one for each value and occupied bucket."""
    buckets, indices = np.unique(equations.sums.cells[:, -1], return_inverse=True)[1], equations.indices
    places = indices.ravel(), np.repeat(buckets, indices.shape[1])
    return scipy.sparse.coo_array(
        (entries.ravel(), places), (len(equations.gradient), buckets.max() + 1)
    ).toarray()


def group_moves(equations: Equations, inverse: Inverse) -> Array:
    """How far each bucket moves the values, magnified by what the fit absorbed of its pull."""
    grams, buckets = equations.sums.grams, np.unique(equations.sums.cells[:, -1], return_inverse=True)[1]
    pulls = _by_bucket(equations, grams[:, 0, 1:])
    moves = inverse @ pulls
    own = moves[equations.indices, buckets[:, None]]
    absorbed = np.bincount(buckets, np.einsum("ci,cij,cj->c", own, grams[:, 1:, 1:], own))
    leverages = absorbed / np.maximum(np.einsum("ij,ij->j", moves, pulls), 1e-300)
    return moves / np.sqrt(np.maximum(1 - leverages, LEAST_FREEDOM))


def _groups_worth(equations: Equations) -> Array:
    """For each value, Kish's number of equally informative buckets."""
    shares = _by_bucket(equations, equations.sums.grams.diagonal(axis1=1, axis2=2)[:, 1:])
    shares /= np.maximum(equations.information, 1e-300)[:, None]
    return 1 / np.maximum(np.einsum("ij,ij->i", shares, shares), 1 / shares.shape[1])


def within_one_group(equations: Equations) -> Array:
    """The values of labels that lie in one group. No spread between groups shows their error."""
    layout = equations.layout
    is_labelled = np.isin(layout.owners, [k for each in layout.per for k in each.constants])
    return is_labelled & (_groups_worth(equations) < _FEWEST_GROUPS)
