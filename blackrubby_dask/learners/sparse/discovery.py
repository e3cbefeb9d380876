"""A library from the genetic search, for `strategy="rubby"`."""

from dataclasses import replace

import numpy as np

from ... import native
from ...data import Rows
from ...formula import Formula, size_of, terms_of
from .. import search
from .basis import CONSTANT, Basis, pack
from .compression import usable
from .least_squares import least_squares

# One epoch: a stage needs only a term or two.
_SEARCH = search.SearchSettings(population=128, generations=34, islands=2, max_size=40)
_SEARCH_ROWS = 1024
# Under a robust loss, rows are reweighted so many times, to half their weight at so many median residuals.
_REWEIGHTINGS, _OUTLYING = 5, 3
# Residuals below this share of y are rounding.
_EXACT_SHARE = 1e-11


def discover(names: tuple[str, ...], rows: Rows, stages: int, seed: int, is_robust: bool) -> list[Basis]:
    """Boosts with the genetic search: each stage adds the terms of a formula for the residual."""
    library = [CONSTANT]
    values = np.ones((len(rows), 1))
    weights = rows.weights
    for stage in range(stages + is_robust):
        residual = rows.y - np.median(rows.y)
        for _ in range(_REWEIGHTINGS if is_robust else 1):
            if is_robust:
                weights = rows.weights / (
                    1 + (residual / (_OUTLYING * np.median(np.abs(residual)) + 1e-300)) ** 2
                )
            factors = np.sqrt(weights)
            residual = rows.y - values @ least_squares(values * factors[:, None], rows.y * factors)
        if np.abs(residual).max() <= _EXACT_SHARE * np.abs(rows.y).max():
            break
        # The first target keeps its offset, so that products and powers can be recognised.
        target = residual if len(library) > 1 else rows.y
        part = replace(rows, y=target).weighted(weights).take(slice(_SEARCH_ROWS))
        referee = search.Referee.of(part, "auto")
        best = search.best_of(search.evolve(referee, _SEARCH, seed + stage).candidates)
        found = [
            Basis(_term_name(program, names), program, size_of(program))
            for program, _ in terms_of(best.program)
        ]
        fresh = [b for b in found if b not in library and usable(pack([b]).evaluate(rows.x))[0]]
        if not fresh or len(library) + len(fresh) > native.MAX_LIBRARY_COLUMNS:
            break
        library += fresh
        values = pack(library).evaluate(rows.x)
    return library


def _term_name(program: native.Program, names: tuple[str, ...]) -> str:
    return Formula(program, names).to_text(digits=6).replace("**", "^")
