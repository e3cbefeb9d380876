"""The native core, as functions of NumPy arrays. Every call releases the GIL."""

from . import limits, operators, patches, trees
from .binding import Array, kernel_level, usable_levels
from .island import TECHNIQUES, Hall, Island, allows
from .kernels import accumulate, features, hashes, places, predict_waves, ranges, sweep, text_hashes, warp
from .limits import MAX_LIBRARY_COLUMNS, MAX_SUBSETS, RESOLUTION
from .limits import PROGRAM_CAPACITY as MAX_TUNED_TOKENS
from .operators import ALIASES, OPERATORS, USUAL_OPERATORS, Own
from .programs import Program, Programs, Token
from .sparse import library_grams, select

__all__ = [
    "ALIASES",
    "MAX_LIBRARY_COLUMNS",
    "MAX_SUBSETS",
    "MAX_TUNED_TOKENS",
    "OPERATORS",
    "RESOLUTION",
    "TECHNIQUES",
    "USUAL_OPERATORS",
    "Array",
    "Hall",
    "Island",
    "Own",
    "Program",
    "Programs",
    "Token",
    "accumulate",
    "allows",
    "features",
    "hashes",
    "kernel_level",
    "library_grams",
    "limits",
    "operators",
    "patches",
    "places",
    "predict_waves",
    "ranges",
    "select",
    "sweep",
    "text_hashes",
    "trees",
    "usable_levels",
    "warp",
]
