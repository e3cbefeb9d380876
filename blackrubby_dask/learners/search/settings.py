"""The size of a search, and what its formulas may hold."""

from collections.abc import Collection
from dataclasses import dataclass, replace

from ... import native

MAX_POPULATION = 2**14
MAX_ROWS = 2**20

EPOCH_GENERATIONS = 34
"""An island's life. Several short ones find more than one long one."""


@dataclass(frozen=True)
class SearchSettings:
    population: int
    generations: int
    islands: int
    turns: int = 26
    max_size: int = 60
    operators: Collection[str] = native.USUAL_OPERATORS
    techniques: Collection[str] = native.TECHNIQUES

    def shortened(self, generations: int) -> "SearchSettings":
        return replace(self, generations=min(self.generations, generations))
