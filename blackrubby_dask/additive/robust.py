"""Stagewise fitting under any loss: structure from a large sample, then coefficients from all the rows."""

import operator
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..data import Block, Rows, Table, raise_if_cancelled
from ..native import Array, Programs
from . import compression
from .boosting import Schedule, Stage
from .coefficient_refit import least_squares
from .library import CONSTANT, Basis, pack
from .losses import Loss
from .model import Additive, Term, combine, to_formula
from .newton import Objective, checked_gradient, robust_scale
from .selection import Choice, Selector

_MOST_PASSES = 8


class _State(NamedTuple):
    terms: Sequence[Term]
    intercept: float
    coefficients: list[float]
    predictions: Array


class Booster:
    def __init__(
        self, rows: Rows, library: Sequence[Basis], objective: Objective, selector: Selector
    ) -> None:
        self.rows, self.objective, self.selector = rows, objective, selector
        self.data = compression.of_rows(rows, library)
        self.values = pack(self.data.library).evaluate(rows.x)
        self.shares = rows.weights / rows.weights.sum()
        # Coordinates in which any vector over the rows can stand beside the compressed columns.
        norms = np.linalg.norm(self.data.columns, axis=0)
        norms[norms == 0] = 1
        self.projector = np.linalg.pinv((self.data.columns / norms).T, rcond=1e-11) / norms
        self.data = self.data._replace(
            columns=np.asfortranarray(np.vstack([self.data.columns, np.zeros(len(norms))]))
        )

    def choose(self, target: Array, fixed: Sequence[int]) -> tuple[Choice, Term]:
        inside = self.projector @ ((target * self.shares) @ self.values)
        compressed = np.append(inside, np.sqrt(max(self.shares @ target**2 - inside @ inside, 0)))
        # The subtraction above is good to about 1e-7 only.
        data = self.data._replace(target=compressed, rounding=1e-13)
        choice = self.selector.choose(data, compressed, data.columns[:, fixed] if fixed else None)
        used = self.data.columns[:, [*fixed, *choice.indices]]
        residual = compressed - used @ least_squares(used, compressed)
        return choice, Term.of(choice, self.data, compressed, residual)

    def states(self, schedule: Schedule) -> Iterator[_State]:
        start = self.objective.loss.initial_prediction(_in_proportion(self.rows).y)
        state = _State((), float(start), [], np.full(len(self.shares), float(start)))
        yield state
        groups: list[list[int]] = []
        for _ in range(schedule.stages):
            raise_if_cancelled()
            scale = robust_scale(self.rows.y - state.predictions)
            if scale <= 10 * self.objective.resolution:
                return
            loss = self.objective.loss_at(scale)
            earlier = [0, *(k for group in groups for k in group)] if schedule.refits else []
            choice, term = self.choose(self._newton_target(loss, state.predictions, scale), earlier)
            following = (
                self._refit(state, groups, choice, term)
                if schedule.refits
                else self._step(state, choice, term, loss, schedule)
            )
            if following is None:
                return
            state = following
            yield state

    def _newton_target(self, loss: Loss, predictions: Array, scale: float) -> Array:
        """The gradient, in the units of y."""
        curvature = self.objective.curvatures(loss, predictions, scale).mean()
        return checked_gradient(loss, self.rows.y, predictions) / curvature

    def _step(
        self, state: _State, choice: Choice, term: Term, loss: Loss, schedule: Schedule
    ) -> _State | None:
        direction = self.values[:, choice.indices] @ choice.coefficients
        slope = float(self.objective.pull(loss, state.predictions) @ direction)
        if not slope > 0:
            return None
        weight = schedule.learning_rate * self.objective.line_search(
            loss, state.predictions, direction, slope, 0.02
        )
        return _State(
            (*state.terms, term),
            state.intercept,
            [*state.coefficients, weight],
            state.predictions + weight * direction,
        )

    def _refit(self, state: _State, groups: list[list[int]], choice: Choice, term: Term) -> _State | None:
        """Adds the chosen basis functions, and fits every coefficient under the loss."""
        earlier = [0, *(k for group in groups for k in group)]
        fresh: list[int] = []
        predictions = state.predictions
        for attempt in range(3):
            proposed = choice.indices.tolist()
            if set(proposed) == set(fresh) or not proposed:
                break
            fresh = proposed
            columns = self.values[:, earlier + fresh]
            basis = _orthonormal(columns)[0]
            predictions = self.objective.minimize(basis, basis @ (predictions @ basis))
            coefficients = least_squares(basis.T @ columns, predictions @ basis)
            scale = robust_scale(self.rows.y - predictions)
            if attempt < 2:
                # A gradient far from the optimum is a distorted picture, so choose again from here.
                own = columns[:, len(earlier) :] @ coefficients[len(earlier) :]
                noise = self._newton_target(self.objective.loss_at(scale), predictions, scale)
                choice, term = self.choose(own + noise, earlier)
        if not fresh:
            return None
        groups.append(fresh)
        parts = np.split(coefficients[1:], np.cumsum([len(group) for group in groups[:-1]], dtype=int))
        terms = [
            replace(old, bases=tuple(self.data.library[k] for k in group), coefficients=part)
            for old, group, part in zip((*state.terms, term), groups, parts, strict=True)
        ]
        return _State(terms, float(coefficients[0]), [1.0] * len(terms), predictions)


def _orthonormal(columns: Array) -> tuple[Array, Array]:
    """An orthonormal basis of the columns, and the matrix that maps them to it."""
    norms = np.sqrt(np.einsum("ij,ij->j", columns, columns))
    _, sizes, directions = np.linalg.svd(np.linalg.qr(columns / norms, mode="r"), full_matrices=False)
    kept = sizes > 1e-12 * sizes[0]
    transform = directions[kept].T / sizes[kept] / norms[:, None]
    return columns @ transform, transform


def _in_proportion(rows: Rows) -> Rows:
    """Rows repeated in proportion to their weights, for the parts of a `Loss` that take none."""
    if np.ptp(rows.weights) == 0:
        return rows
    count = max(len(rows.y), 4096)
    return rows.take(
        np.searchsorted(np.cumsum(rows.weights), (np.arange(count) + 0.5) / count * rows.weights.sum())
    )


def stages(
    booster: Booster, schedule: Schedule, validation: Rows | None, names: tuple[str, ...]
) -> list[Stage]:
    states = list(booster.states(schedule))
    # One loss for all stages, or a relative Huber loss could not compare them.
    loss = booster.objective.loss_at(robust_scale(booster.rows.y - states[-1].predictions))
    training, held = _in_proportion(booster.rows), validation and _in_proportion(validation)
    result = []
    for terms, intercept, coefficients, _ in states:
        formula = to_formula(combine(intercept, zip(terms, coefficients, strict=True)), names)
        losses = [float(loss.loss(part.y, formula.evaluate(part.x))) for part in (training, held) if part]
        result.append(Stage(terms, intercept, coefficients, losses[0], losses[1] if held else None))
    return result


def refit_on_all_rows(model: Additive, table: Table, rows: Rows, objective: Objective) -> Additive:
    """Newton's method, with each gradient from a pass and the curvature from the sample."""
    totals = model.totals()
    programs, coefficients = pack(totals), np.array(list(totals.values()))
    values = programs.evaluate(rows.x)
    scale = robust_scale(rows.y - values @ coefficients)
    if scale <= 10 * objective.resolution:
        return model
    loss, (basis, transform) = objective.loss_at(scale), _orthonormal(values)
    hessian = (
        (basis.T * objective.curvatures(loss, values @ coefficients, scale)) @ basis / rows.weights.sum()
    )
    size = np.inf
    for _ in range(_MOST_PASSES):
        sums = table.reduce(
            "refit",
            _gradient,
            operator.add,
            programs,
            coefficients,
            loss,
            task_rows=2**18 if len(table) > 2**19 else None,
        )
        step = np.linalg.solve(hessian, sums[:-1] @ transform / sums[-1])
        if not np.linalg.norm(step) < size:
            break
        size, coefficients = float(np.linalg.norm(step)), coefficients + transform @ step
        if size < scale * (len(step) * len(rows.y) / len(table)) ** 0.5:
            break
    refitted = dict(zip(totals, coefficients.tolist(), strict=True))
    terms = [replace(term, coefficients=np.array([refitted[b] for b in term.bases])) for term in model.terms]
    return replace(model, intercept=refitted[CONSTANT], terms=terms)


def _gradient(blocks: Iterable[Block], programs: Programs, coefficients: Array, loss: Loss) -> Array:
    """The weighted gradient by each coefficient, then the total weight."""
    sums = np.zeros(len(coefficients) + 1)
    for block in filter(len, blocks):
        values = programs.evaluate(block.x)
        weights = block.row_weights
        sums += np.append(
            (checked_gradient(loss, block.y, values @ coefficients) * weights) @ values, weights.sum()
        )
    return sums


def not_finite(table: Table, bases: Iterable[Basis]) -> set[Basis]:
    """Those that fail on some row. Polynomials cannot leave their domain, so they need no pass."""
    risky = [basis for basis in bases if not basis.is_polynomial]
    if not risky:
        return set()
    finite = table.reduce("check", _finite, operator.and_, pack(risky))
    return {basis for basis, is_finite in zip(risky, finite, strict=True) if not is_finite}


def _finite(blocks: Iterable[Block], programs: Programs) -> Array:
    finite = np.ones(len(programs), bool)
    for block in filter(len, blocks):
        finite &= compression.usable(programs.evaluate(block.x))
    return finite
