"""The search for formulas: islands evolve candidates on a sample, and all rows then judge the finalists."""

from .description import loss_floor, shortest_description
from .finalists import Ranking, finish
from .front import Front
from .islands import evolve
from .learner import SearchLearner
from .settings import MAX_POPULATION, MAX_ROWS, SearchSettings

__all__ = [
    "MAX_POPULATION",
    "MAX_ROWS",
    "Front",
    "Ranking",
    "SearchLearner",
    "SearchSettings",
    "evolve",
    "finish",
    "loss_floor",
    "shortest_description",
]
