"""Saved models: one JSON document, from which loading builds only the records that `records.py` lists."""

from .document import Path, check_parts, read, write
from .files import replacing
from .records import SavedEstimator

__all__ = ["Path", "SavedEstimator", "check_parts", "read", "replacing", "write"]
