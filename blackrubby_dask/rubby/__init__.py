"""Rubby: the search for formulas."""

from .epoch import Settings, description_length, loss_floor
from .front import MOST_FINALISTS, finish
from .search import MAX_POPULATION, MAX_ROWS, Candidate, search, starting_point

__all__ = [
    "MAX_POPULATION",
    "MAX_ROWS",
    "MOST_FINALISTS",
    "Candidate",
    "Settings",
    "description_length",
    "finish",
    "loss_floor",
    "search",
    "starting_point",
]
