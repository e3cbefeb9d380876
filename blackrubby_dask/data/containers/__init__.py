"""Opens any container as a table, and maps a function of rows back to the same kind of container."""

from .mapping import map_rows
from .opening import open_table
from .results import as_results
from .tabular import narrowed, schema_of

__all__ = ["as_results", "map_rows", "narrowed", "open_table", "schema_of"]
