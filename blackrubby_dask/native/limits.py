"""The core's limits and constants, as the core itself states them."""

from .binding import catalog

_limits = catalog["limits"]

PROGRAM_CAPACITY: int = _limits["program_capacity"]
"""The most tokens in a program that the core can search from or differentiate."""

HALL_CAPACITY: int = _limits["hall_capacity"]
"""The most formulas in a hall of fame."""

MAX_LIBRARY_COLUMNS: int = _limits["library_columns"]
"""The most programs that `library_grams` takes."""

MAX_SUBSETS: int = _limits["subsets"]
"""The most subsets that an exhaustive selection tries."""

RESOLUTION: int = _limits["resolution"]
"""Rounded features are multiples of its reciprocal."""

MAX_TURNS: int = _limits["turns"]
"""The most moves in a walk through a cube."""

MAX_PROBE_ROWS: int = _limits["probe_rows"]
"""The most rows that an island's candidates compete on."""

MAX_PLAIN_EXPONENT: int = _limits["plain_exponent"]
"""Up to this magnitude, a whole or half exponent is structure, and is not fitted."""

NATS_PER_COST: float = _limits["nats_per_cost"]
"""What one unit of a formula's cost adds to its description."""

MAX_PATCH_ROWS: int = _limits["patch_rows"]
"""The most rows that a patch solves at once."""

TREE_DEPTH: int = _limits["tree_depth"]
"""The number of cuts in a boosted tree."""

TREE_BINS: int = _limits["tree_bins"]
"""The most bins that a column may have for them."""

MAX_CONSTANTS: int = _limits["constants"]
"""The most constants that a form may name."""

MAX_DIMENSIONS: int = _limits["dimensions"]
"""The most physical dimensions that units may span."""
