"""Boosting under any convex loss, and the Newton steps that refit its coefficients on all the rows."""

import operator
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from ...data import Rows, Table
from ...native import Array, Programs
from . import compression
from .basis import CONSTANT, Basis, pack
from .boosting import Schedule, Stage, boost
from .least_squares import least_squares
from .losses import Loss
from .model import AdditiveModel, Term, combine, to_formula
from .newton import Objective, checked_gradient, robust_scale
from .selection import Choice, Selector

# Newton's method needs two or three as a rule.
_MOST_PASSES = 8
# A gradient far from the optimum is a distorted picture, so a stage chooses again, up to this many times.
_MOST_CHOICES = 3
# A step that is never refitted must be nearly exact: its slope shrinks to this share.
_STEP_SLACK = 0.02
# Enough repeats to carry the weights to within a percent or two.
_PROPORTIONAL_ROWS = 4096
# A gradient is cheap, so its tasks are large.
_TASK_ROWS = 2**18


class RobustBooster:
    def __init__(
        self,
        rows: Rows,
        library: Sequence[Basis],
        objective: Objective,
        selector: Selector,
        schedule: Schedule,
    ) -> None:
        self.rows, self.objective, self.selector, self.schedule = rows, objective, selector, schedule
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
        start = float(objective.loss.initial_prediction(_in_proportion(rows).y))
        self._stage, self.predictions = Stage((), start, []), np.full(len(rows), start)
        self._bases: list[list[int]] = []
        """Each term's columns of the library, if coefficients are refitted."""

    def stage(self) -> Stage:
        return self._stage

    def choose(self, target: Array, fixed: Sequence[int]) -> tuple[Choice, Term]:
        inside = self.projector @ ((target * self.shares) @ self.values)
        compressed = np.append(inside, np.sqrt(max(self.shares @ target**2 - inside @ inside, 0)))
        # The subtraction above is good to about 1e-7 only.
        data = self.data._replace(target=compressed, rounding=1e-13)
        choice = self.selector.choose(data, compressed, data.columns[:, fixed] if fixed else None)
        used = self.data.columns[:, [*fixed, *choice.indices]]
        residual = compressed - used @ least_squares(used, compressed)
        return choice, Term.of(choice, self.data, compressed, residual)

    def add_term(self) -> bool:
        scale = robust_scale(self.rows.y - self.predictions)
        if self.objective.is_exact(scale):
            return False
        loss = self.objective.loss_at(scale)
        earlier = [0, *(k for group in self._bases for k in group)] if self.schedule.refits else []
        choice, term = self.choose(self._newton_target(loss, self.predictions, scale), earlier)
        return self._refit(earlier, choice, term) if self.schedule.refits else self._step(choice, term, loss)

    def _newton_target(self, loss: Loss, predictions: Array, scale: float) -> Array:
        """The gradient, in the units of y."""
        curvature = self.objective.curvatures(loss, predictions, scale).mean()
        return checked_gradient(loss, self.rows.y, predictions) / curvature

    def _step(self, choice: Choice, term: Term, loss: Loss) -> bool:
        direction = self.values[:, choice.indices] @ choice.coefficients
        slope = float(self.objective.pull(loss, self.predictions) @ direction)
        if not slope > 0:
            return False
        weight = self.schedule.learning_rate * self.objective.line_search(
            loss, self.predictions, direction, slope, _STEP_SLACK
        )
        terms, intercept, coefficients = self._stage[:3]
        self._stage = Stage((*terms, term), intercept, [*coefficients, weight])
        self.predictions = self.predictions + weight * direction
        return True

    def _refit(self, earlier: list[int], choice: Choice, term: Term) -> bool:
        """Adds the chosen basis functions, and fits every coefficient under the loss."""
        groups = self._bases
        fresh: list[int] = []
        predictions = self.predictions
        for attempt in range(_MOST_CHOICES):
            proposed = choice.indices.tolist()
            if set(proposed) == set(fresh) or not proposed:
                break
            fresh = proposed
            columns = self.values[:, earlier + fresh]
            basis = _orthonormal(columns)[0]
            predictions = self.objective.minimize(basis, basis @ (predictions @ basis))
            coefficients = least_squares(basis.T @ columns, predictions @ basis)
            scale = robust_scale(self.rows.y - predictions)
            if attempt < _MOST_CHOICES - 1:
                own = columns[:, len(earlier) :] @ coefficients[len(earlier) :]
                noise = self._newton_target(self.objective.loss_at(scale), predictions, scale)
                choice, term = self.choose(own + noise, earlier)
        if not fresh:
            return False
        groups.append(fresh)
        parts = np.split(coefficients[1:], np.cumsum([len(group) for group in groups[:-1]], dtype=int))
        terms = [
            replace(old, bases=tuple(self.data.library[k] for k in group), coefficients=part)
            for old, group, part in zip((*self._stage.terms, term), groups, parts, strict=True)
        ]
        self._stage, self.predictions = Stage(terms, float(coefficients[0]), [1.0] * len(terms)), predictions
        return True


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
    count = max(len(rows), _PROPORTIONAL_ROWS)
    return rows.take(
        np.searchsorted(np.cumsum(rows.weights), (np.arange(count) + 0.5) / count * rows.weights.sum())
    )


def stagewise(booster: RobustBooster, validation: Rows | None, names: tuple[str, ...]) -> AdditiveModel:
    stages = list(boost(booster, booster.schedule.stages))
    # One loss for all stages, or a relative Huber loss could not compare them.
    loss = booster.objective.loss_at(robust_scale(booster.rows.y - booster.predictions))
    parts = [_in_proportion(rows) for rows in (booster.rows, validation) if rows is not None]

    def scored(stage: Stage) -> Stage:
        formula = to_formula(
            combine(stage.intercept, zip(stage.terms, stage.coefficients, strict=True)), names
        )
        training, *held = (float(loss.loss(part.y, formula.evaluate(part.x))) for part in parts)
        return stage._replace(train_loss=training, validation_loss=held[0] if held else None)

    return booster.schedule.best_of(map(scored, stages), names)


def refit_on_all_rows(model: AdditiveModel, table: Table, rows: Rows, objective: Objective) -> AdditiveModel:
    """Newton's method, with each gradient from a pass and the curvature from the sample."""
    totals = model.totals()
    programs, coefficients = pack(totals), np.array(list(totals.values()))
    values = programs.evaluate(rows.x)
    scale = robust_scale(rows.y - values @ coefficients)
    if objective.is_exact(scale):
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
            task_rows=_TASK_ROWS if len(table) > 2 * _TASK_ROWS else None,
        )
        step = np.linalg.solve(hessian, sums[:-1] @ transform / sums[-1])
        if not np.linalg.norm(step) < size:
            break
        size, coefficients = float(np.linalg.norm(step)), coefficients + transform @ step
        if size < scale * (len(step) * len(rows) / len(table)) ** 0.5:
            break
    refitted = dict(zip(totals, coefficients.tolist(), strict=True))
    terms = [replace(term, coefficients=np.array([refitted[b] for b in term.bases])) for term in model.terms]
    return replace(model, intercept=refitted[CONSTANT], terms=terms)


def _gradient(blocks: Iterable[Rows], programs: Programs, coefficients: Array, loss: Loss) -> Array:
    """The weighted gradient by each coefficient, then the total weight."""
    sums = np.zeros(len(coefficients) + 1)
    for block in filter(len, blocks):
        values = programs.evaluate(block.x)
        weights = block.weights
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


def _finite(blocks: Iterable[Rows], programs: Programs) -> Array:
    finite = np.ones(len(programs), bool)
    for block in filter(len, blocks):
        finite &= compression.usable(programs.evaluate(block.x))
    return finite
