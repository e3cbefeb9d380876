"""Formulas, their exports, and the parser for formulas that users write."""

from .formula import Formula
from .infix import shape_of
from .names import column_name
from .parsing import parse
from .tree import size_of, terms_of

__all__ = ["Formula", "column_name", "parse", "shape_of", "size_of", "terms_of"]
