"""Formulas, their exports, and the parser for formulas that users write."""

from .form import Form
from .formula import Formula
from .infix import Verbatim, shape_of
from .names import column_name
from .parsing import own_function, parse
from .readings import Reading
from .tree import size_of, terms_of

__all__ = [
    "Form",
    "Formula",
    "Reading",
    "Verbatim",
    "column_name",
    "own_function",
    "parse",
    "shape_of",
    "size_of",
    "terms_of",
]
