"""Rubby: the search for formulas."""

from .budget import REHEARSAL_SHARE, plan_time
from .epoch import Settings, description_length, loss_floor
from .front import finish
from .search import MAX_POPULATION, MAX_ROWS, Candidate, search, starting_point

__all__ = [
    "MAX_POPULATION",
    "MAX_ROWS",
    "REHEARSAL_SHARE",
    "Candidate",
    "Settings",
    "description_length",
    "finish",
    "loss_floor",
    "plan_time",
    "search",
    "starting_point",
]
