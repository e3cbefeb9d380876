"""Containers in, aligned rows out, and back. Only this package knows container types."""

from .buckets import Buckets
from .containers import map_rows, open_table, schema_of
from .rows import Rows
from .schema import Schema
from .survey import NoRowsError, Sample, Survey, subsample, survey
from .table import Table

__all__ = [
    "Buckets",
    "NoRowsError",
    "Rows",
    "Sample",
    "Schema",
    "Survey",
    "Table",
    "map_rows",
    "open_table",
    "schema_of",
    "subsample",
    "survey",
]
