"""Containers in, aligned rows out, and back. Only this package knows container types."""

from .buckets import Buckets
from .containers import map_rows, open_table, schema_of
from .rows import Rows
from .schema import Schema
from .survey import NoRowsError, Sample, Survey, subsample, survey, varies
from .table import Table
from .units import Folds, count_of, merged, units_of

__all__ = [
    "Buckets",
    "Folds",
    "NoRowsError",
    "Rows",
    "Sample",
    "Schema",
    "Survey",
    "Table",
    "count_of",
    "map_rows",
    "merged",
    "open_table",
    "schema_of",
    "subsample",
    "survey",
    "units_of",
    "varies",
]
