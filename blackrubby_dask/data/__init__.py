"""Containers in, aligned blocks of rows out, and back. Only this package knows container types."""

from . import progress
from .blas import one_blas_thread
from .blocks import Block, Buckets
from .containers import map_rows, open_table, schema_of
from .scheduling import concurrency, limit_jobs, raise_if_cancelled, run_each
from .schema import Schema
from .survey import NoRowsError, Rows, Sample, Survey, subsample, survey
from .table import Table

__all__ = [
    "Block",
    "Buckets",
    "NoRowsError",
    "Rows",
    "Sample",
    "Schema",
    "Survey",
    "Table",
    "concurrency",
    "limit_jobs",
    "map_rows",
    "one_blas_thread",
    "open_table",
    "progress",
    "raise_if_cancelled",
    "run_each",
    "schema_of",
    "subsample",
    "survey",
]
