"""Formulas, their exports, and the parser for formulas that users write."""

from .formula import Formula
from .infix import shape_of
from .parsing import parse
from .tree import size_of, terms_of

__all__ = ["Formula", "parse", "shape_of", "size_of", "terms_of"]
