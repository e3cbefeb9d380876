"""Rubby: the search for formulas."""

from .budget import REHEARSAL_SHARE, plan_time, spare_seconds
from .epoch import Settings, loss_floor, shortest_description
from .front import finish
from .search import MAX_POPULATION, MAX_ROWS, Candidate, search, starting_point

__all__ = [
    "MAX_POPULATION",
    "MAX_ROWS",
    "REHEARSAL_SHARE",
    "Candidate",
    "Settings",
    "shortest_description",
    "finish",
    "loss_floor",
    "plan_time",
    "search",
    "spare_seconds",
    "starting_point",
]
