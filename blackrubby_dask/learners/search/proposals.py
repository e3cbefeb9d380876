"""Candidates that are built rather than bred: the usual shapes, a plane, and waves."""

from collections.abc import Sequence

import numpy as np
from scipy.stats import rankdata

from ... import native
from ...formula import size_of
from ...native import Program, Token
from .breaks import with_jumps
from .periods import with_waves
from .referee import Candidate, Referee, best_of
from .settings import SearchSettings
from .shapes import usual_shapes
from .spelling import searchable

# A genome holds no more terms.
_MOST_PLANE_COLUMNS = 8


def propose(
    referee: Referee,
    settings: SearchSettings,
    known: Sequence[Candidate],
    is_first: bool,
    rng: np.random.Generator,
) -> list[Candidate]:
    best = best_of(known)
    if best.is_exact or not len(referee.varying):
        return []
    found, trends = [], [best]
    if is_first:
        planes = _planes(referee)
        found, trends = [*planes, *_with_input(referee, known)], [best, referee.mean(), planes[0]]
        if len(best.columns) <= 1:
            column = (best.columns or planes[0].columns)[0]
            fit = referee.noise_of(best)
            for weights in [referee.rows.weights, *([] if fit.noise.is_plain else [fit.weights])]:
                found += usual_shapes(referee, column, weights)
    found += with_jumps(referee, list(dict.fromkeys(trends)), settings.operators)
    if "sin" in searchable(settings.operators):
        found += [
            wavy for trend in dict.fromkeys(trends) for wavy in with_waves(referee, trend, best.nats, rng)
        ]
    return [candidate for candidate in found if _is_allowed(candidate.program, settings)]


def _planes(referee: Referee) -> list[Candidate]:
    """Linear formulas, of one more column at a time: the one that follows the residuals' ranks best."""
    rows, planes = referee.rows, [referee.mean()]
    ranks = rankdata(rows.x[:, referee.varying], axis=0)
    ranks -= ranks.mean(axis=0)
    ranks /= np.linalg.norm(ranks, axis=0)
    terms: Program = ()
    for _ in range(min(len(referee.varying), _MOST_PLANE_COLUMNS)):
        residuals = rankdata(rows.y - referee.predict(planes[-1].program))
        k = int(np.abs((residuals * referee.data.evidence) @ ranks).argmax())
        ranks[:, k] = 0
        terms += (
            Token("variable", int(referee.varying[k])),
            Token("scale", value=0.0),
            *[Token("add")] * bool(terms),
        )
        planes.append(
            referee.appraise(referee.tuned([(*terms, Token("shift"))], rows.weights)[0][0], refits=3)
        )
        if not planes[-1].nats < planes[-2].nats:
            break
    return planes[1:]


def _with_input(referee: Referee, known: Sequence[Candidate]) -> list[Candidate]:
    """The best formula, plus the input that follows its residuals best, as a rare flag does."""
    best = best_of(known)
    if not best.columns:
        return []
    x, residuals = referee.rows.x[:, referee.varying], referee.rows.y - referee.predict(best.program)
    x = (x - x[0]) / np.abs(x - x[0]).max(axis=0)
    x -= x.mean(axis=0)
    pulls = residuals * referee.data.evidence / (np.abs(residuals).max() or 1)
    column = int(referee.varying[np.abs(pulls @ x / np.linalg.norm(x, axis=0)).argmax()])
    longer = (*best.program, Token("variable", column), Token("scale", value=0.0), Token("add"))
    if len(longer) > native.MAX_TUNED_TOKENS:
        return []
    return [referee.appraise(referee.tuned([longer], referee.rows.weights)[0][0], refits=2)]


def _is_allowed(program: Program, settings: SearchSettings) -> bool:
    fits = size_of(program) <= settings.max_size and len(program) <= native.MAX_TUNED_TOKENS
    return fits and native.allows(searchable(settings.operators), program)
