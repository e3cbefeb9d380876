"""The native core, as functions of NumPy arrays. Every call releases the GIL."""

from .binding import Array, kernel_level
from .island import OPERATORS, TECHNIQUES, Hall, Island
from .kernels import RESOLUTION, accumulate, features, hashes, predict_waves, ranges, warp
from .programs import MAX_TUNED_TOKENS, Program, Programs, Token
from .sparse import MAX_LIBRARY_COLUMNS, MAX_SUBSETS, library_grams, select

__all__ = [
    "MAX_LIBRARY_COLUMNS",
    "MAX_SUBSETS",
    "MAX_TUNED_TOKENS",
    "OPERATORS",
    "RESOLUTION",
    "TECHNIQUES",
    "Array",
    "Hall",
    "Island",
    "Program",
    "Programs",
    "Token",
    "accumulate",
    "features",
    "hashes",
    "kernel_level",
    "library_grams",
    "predict_waves",
    "ranges",
    "select",
    "warp",
]
