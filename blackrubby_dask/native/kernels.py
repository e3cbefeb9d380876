"""The array kernels. `blackrubby.h` states what each computes."""

import numpy as np

from .binding import Array, call, lib, optional, readable


def ranges(x: Array) -> Array:
    """The columns' minima and maxima, shape (2, columns). A column with a NaN gets NaN."""
    out = np.empty((2, x.shape[1] if x.ndim == 2 else 1))
    call(lib.br_ranges, readable(x), out)
    return out


def hashes(values: Array, seed: int) -> Array:
    """A seeded, one-to-one hash of each integer, as `uint64`."""
    out = values.astype(np.uint64)
    call(lib.br_hash, seed % 2**64, out)
    return out


def text_hashes(ends: Array, characters: Array) -> Array:
    """Of texts in Arrow's layout."""
    out = np.empty(len(ends) - 1, np.uint64)
    call(lib.br_hash_texts, readable(ends, np.uint64), readable(characters, np.uint8), out)
    return out


def places(ordered: Array, values: Array) -> Array:
    """Each value's place in `ordered`, or one past the last."""
    out = np.empty(len(values), np.int64)
    call(lib.br_places, readable(ordered), readable(values), out)
    return out


def warp(knots: Array, levels: Array, x: Array) -> Array:
    out = np.empty(x.shape, order="F")
    call(lib.br_warp, readable(knots), readable(levels), readable(x), out)
    return out


def features(frequencies: Array, x: Array, weights: Array | None = None, *, rounded: bool) -> Array:
    """Alternating cosines and sines, shape (rows, 2 pairs); `float32` if rounded."""
    out = np.empty((len(x), 2 * len(frequencies)), np.float32 if rounded else np.float64)
    call(lib.br_features, readable(frequencies), readable(x), optional(weights), rounded, out)
    return out


def accumulate(
    gram: Array, frequencies: Array, x: Array, dense: Array, weights: Array | None, *, rounded: bool
) -> None:
    """Adds the Gram matrix of [features | dense] to the lower triangle of `gram`."""
    if gram.dtype != np.float64 or not gram.flags.carray:
        raise ValueError("The Gram matrix must be a writable, C-contiguous float64 array.")
    inputs = readable(frequencies), readable(x), readable(dense), optional(weights)
    call(lib.br_accumulate, *inputs, rounded, gram)


def predict_waves(frequencies: Array, waves: Array, x: Array) -> Array:
    out = np.empty(len(x))
    call(lib.br_predict, readable(frequencies), readable(waves), readable(x), out)
    return out


def sweep(
    frequencies: Array,
    probes: Array,
    x: Array,
    weights: Array | None,
    values: Array,
    *,
    rounded: bool,
    by_frequency: bool = False,
) -> Array:
    """Takes `features @ probes` from `values`, and returns the pulls of its first column on each pair."""
    if values.dtype != np.float64 or not values.flags.behaved:
        raise ValueError("The values must be a writable float64 array.")
    pulls = np.zeros((len(frequencies), 2 + by_frequency * x.shape[1]))
    inputs = readable(frequencies), readable(probes), readable(x), optional(weights)
    call(lib.br_sweep, *inputs, rounded, values, pulls)
    return pulls
