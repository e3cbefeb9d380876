"""Containers in, aligned rows out, and back. Only this package knows container types."""

from .buckets import Buckets
from .containers import as_results, map_rows, narrowed, open_table, schema_of
from .encoder import Encoder
from .rows import Rows
from .schema import Schema, Targets
from .survey import GapsError, NoRowsError, Sample, Survey, subsample, survey, varies
from .table import Table
from .targets import for_each_target
from .units import Folds, count_of, keys_of, merged, units_of

__all__ = [
    "Buckets",
    "Encoder",
    "Folds",
    "GapsError",
    "NoRowsError",
    "Rows",
    "Sample",
    "Schema",
    "Survey",
    "Table",
    "Targets",
    "as_results",
    "count_of",
    "for_each_target",
    "keys_of",
    "map_rows",
    "merged",
    "narrowed",
    "open_table",
    "schema_of",
    "subsample",
    "survey",
    "units_of",
    "varies",
]
