"""The normal equations of a form, as sums for each cell of rows that share their labels and their bucket."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np
import pandas as pd
import scipy.sparse

from ...data import Buckets, Rows
from ...native import Array
from .layout import Layout

# Of a diagonal of ones. In a direction with less, the data says nothing that rounding does not.
_RESOLVED, _RESOLVED_BY_ROOT, _WELL_CONDITIONED = 1e-12, 1e-26, 1e-8
# A value that moves by this share along such a direction is not determined.
_MOVING = 1e-4


class Sums(NamedTuple):
    cells: Array
    """Each one's labels, and then its bucket."""
    grams: Array
    """Of [residual | derivatives], weighted."""
    counts: Array
    root: Array | None = None
    """Without labels: R, where RᵀR is the derivatives' Gram matrix. It has twice the digits."""

    @property
    def squares(self) -> Array:
        return np.nan_to_num(self.grams[:, 0, 0], nan=np.inf, posinf=np.inf)


def add_up(
    blocks: Iterable[Rows],
    layout: Layout,
    values: Array,
    weigh: Callable[[Rows], Array],
    buckets: Buckets | None,
) -> Sums:
    parts = []
    for block in filter(len, blocks):
        with np.errstate(all="ignore"):
            columns, weights = layout.slopes(values, block.x), weigh(block)
            np.subtract(block.y, columns[:, 0], out=columns[:, 0])
            is_even = not (layout.per or buckets) and weights.min() == weights.max()
            if not is_even:
                columns *= np.sqrt(weights)[:, None]
            factor = weights[0] if is_even else 1
            # `@` would hold the GIL, as its result is small.
            gram = factor * np.dot(columns.T, columns)
            sums = Sums(np.zeros((1, 1), np.intp), gram[None], np.array([np.count_nonzero(weights)]))
            if layout.per or buckets:
                cells = [
                    layout.labels(block.x),
                    buckets.of(block) if buckets else np.zeros(len(block), np.intp),
                ]
                sums = _by_cell(
                    Sums(np.column_stack(cells), columns[:, :, None] * columns[:, None], weights > 0)
                )
            is_rooted = not layout.per and len(gram) > 1 and np.isfinite(gram).all()
            parts.append(
                sums._replace(root=_root(columns[:, 1:], factor, gram[1:, 1:])) if is_rooted else sums
            )
    width = 1 + len(layout.form.constants)
    nothing = Sums(np.zeros((0, len(layout.per) + 1), np.intp), np.zeros((0, width, width)), np.zeros(0))
    return merge(*parts) if parts else nothing


def _root(columns: Array, factor: float, gram: Array) -> Array:
    """By QR only where the Gram matrix has lost its digits, as it does for powers of a year."""
    sizes = np.sqrt(gram.diagonal())
    if sizes.all() and np.linalg.eigvalsh(scaled := gram / sizes / sizes[:, None])[0] > _WELL_CONDITIONED:
        return np.linalg.cholesky(scaled).T * sizes
    return factor**0.5 * np.linalg.qr(columns, "r")


def merge(*parts: Sums) -> Sums:
    if len(parts) == 1:
        return parts[0]
    roots = [part.root for part in parts if part.root is not None]
    sums = _by_cell(Sums(*map(np.concatenate, zip(*(part[:3] for part in parts), strict=True))))
    return sums._replace(root=np.asarray(np.linalg.qr(np.vstack(roots), "r")) if roots else None)


def _by_cell(sums: Sums) -> Sums:
    if len(sums.cells) == 0:
        return sums
    shape = sums.cells.max(axis=0) + 1
    places, keys = pd.factorize(np.ravel_multi_index(tuple(sums.cells.T), shape), sort=True)
    members = scipy.sparse.csc_array((np.ones(len(places)), places, np.arange(len(places) + 1)))
    grams = (members @ sums.grams.reshape(len(places), -1)).reshape(-1, *sums.grams.shape[1:])
    return Sums(np.column_stack(np.unravel_index(keys, shape)), grams, np.bincount(places, sums.counts))


class Inverse(NamedTuple):
    """Of the normal matrix: a block for each label's own values, plus a factor times its transpose."""

    local: Array
    blocks: Array
    """Each is the factor of one."""
    factor: Array

    def __matmul__(self, right: Array) -> Array:
        """`right` has a row for each value."""
        result = self.factor @ (self.factor.T @ right)
        result[self.local] += self.blocks @ (self.blocks.mT @ right[self.local])
        return result

    def diagonal(self) -> Array:
        result = np.einsum("ij,ij->i", self.factor, self.factor)
        result[self.local] += np.einsum("lij,lij->li", self.blocks, self.blocks)
        return result

    def quadratic(self, indices: Array, entries: Array) -> Array:
        """vᵀ A v for each row v, of which the entries that are not zero are given with their places."""
        starts = np.arange(len(indices) + 1) * indices.shape[1]
        rows = scipy.sparse.csr_array(
            (entries.ravel(), indices.ravel(), starts), (len(indices), len(self.factor))
        )
        own = rows[:, self.local.ravel()] @ scipy.sparse.bsr_array(
            (self.blocks, np.arange(len(self.blocks)), np.arange(len(self.blocks) + 1))
        )
        return ((rows @ self.factor) ** 2).sum(axis=1) + (own**2).sum(axis=1)

    def draws(self, count: int, rng: np.random.Generator) -> Array:
        """Columns with this covariance."""
        result = self.factor @ rng.standard_normal((self.factor.shape[1], count))
        result[self.local] += self.blocks @ rng.standard_normal((*self.local.shape, count))
        return result


class Equations:
    def __init__(self, layout: Layout, sums: Sums) -> None:
        self.layout, self.sums, self.indices = layout, sums, layout.indices(sums.cells)
        self.gradient = self.by_value(sums.grams[:, 0, 1:])
        self.information = self.by_value(sums.grams.diagonal(axis1=1, axis2=2)[:, 1:])

    def by_value(self, entries: Array) -> Array:
        """From an entry for each cell and constant."""
        return np.bincount(self.indices.ravel(), entries.ravel(), len(self.layout.owners))

    def invert(self, is_free: Array, damping: Array | float = 0.0) -> tuple[Inverse, Array, int]:
        """With the other values held. Also which free ones are not determined, and the rank."""
        local, common = self.layout.local, self.layout.common
        scales = np.divide(
            is_free, np.sqrt(self.information), out=np.zeros(len(is_free)), where=self.information > 0
        )
        own, cross, rest = self._parts(scales)
        raised = np.broadcast_to(damping, scales.shape)
        blocks, is_lost, rank = _root_of_inverse(own + raised[local][..., None] * np.eye(local.shape[1]))
        half = blocks.mT @ cross
        flat = half.reshape(local.size, len(common))
        if self.sums.root is None:
            strengths, directions = np.linalg.eigh(rest + np.diag(raised[common]) - flat.T @ flat)
        else:
            _, sizes, turned = np.linalg.svd(np.vstack([self.sums.root * scales, np.diag(np.sqrt(raised))]))
            strengths, directions = sizes**2, turned.T
        moves = np.empty((len(scales), len(common)))
        moves[common], moves[local] = directions, -blocks @ half @ directions
        is_resolved = strengths > (_RESOLVED if self.sums.root is None else _RESOLVED_BY_ROOT)
        lost = np.abs(moves[:, ~is_resolved])
        is_unknown = (lost > _MOVING * lost.max(axis=0, initial=0)).any(axis=1)
        is_unknown[local] |= is_lost
        factor = moves[:, is_resolved] / np.sqrt(strengths[is_resolved]) * scales[:, None]
        return (
            Inverse(local, blocks * scales[local][..., None], factor),
            is_unknown & is_free,
            rank + int(is_resolved.sum()),
        )

    def _parts(self, scales: Array) -> tuple[Array, Array, Array]:
        """The scaled matrix: for each label's own values, for those with the common ones, and for these."""
        layout, factors = self.layout, scales[self.indices]
        grams = self.sums.grams[:, 1:, 1:] * factors[:, :, None] * factors[:, None]
        (labels, width), count = layout.local.shape, len(layout.common)
        is_own = np.isin(layout.firsts, layout.local[:1])
        places, label = layout.common.searchsorted(self.indices[:, ~is_own]), self.sums.cells[:, :1, None]
        own = np.zeros((labels, width, width))
        cross = np.zeros((labels, width, count))
        rest = np.zeros((count, count))
        np.add.at(rest, (places[:, :, None], places[:, None]), grams[:, ~is_own][:, :, ~is_own])
        if labels:
            np.add.at(own, label.ravel(), grams[:, is_own][:, :, is_own])
            np.add.at(
                cross, (label, np.arange(width)[:, None], places[:, None]), grams[:, is_own][:, :, ~is_own]
            )
        return own, cross, rest


def _root_of_inverse(blocks: Array) -> tuple[Array, Array, int]:
    strengths, directions = np.linalg.eigh(blocks)
    is_resolved = (strengths > _RESOLVED)[:, None]
    roots = directions / np.sqrt(np.where(is_resolved, strengths[:, None], np.inf))
    return roots, ((np.abs(directions) > _MOVING) & ~is_resolved).any(axis=2), int(is_resolved.sum())
