"""The search for formulas: islands evolve candidates on a sample, and all rows then judge the finalists."""

from .finalists import Ranking, finish
from .front import Front
from .islands import evolve
from .learner import SearchLearner
from .referee import Referee, best_of, hazard_nats
from .settings import MAX_POPULATION, MAX_ROWS, SearchSettings
from .strays import tamed_targets
from .surprises import second_look
from .units import Units

__all__ = [
    "MAX_POPULATION",
    "MAX_ROWS",
    "Front",
    "Ranking",
    "Referee",
    "SearchLearner",
    "SearchSettings",
    "Units",
    "best_of",
    "evolve",
    "finish",
    "hazard_nats",
    "second_look",
    "tamed_targets",
]
