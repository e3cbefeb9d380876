"""Compares formulas by the length of their description: shape, digits, hazards, and errors."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from ... import native
from ...data import Rows, count_of, units_of, varies
from ...native import Array, Program, Programs, Token
from ...statistics.dependence import shared_noise_nats
from ...statistics.measurements import Measurements
from ...statistics.noise import Noise, NoiseFit, fit_noise
from .outposts import outposts_of
from .prior import is_nested, shape_nats
from .units import BREACH_NATS

# A true pole or a fast wave gains on many rows, and a false one on a row or two, or on what chance gives.
_HAZARD_NATS, _HAZARD_NATS_PER_ROOT_ROW = 10.0, 3.0
# Where doubling a number moves a formula by more than this many times its size, terms are cancelling.
_USUAL_AMPLIFICATION = 30
# The share of rows on which an exact formula errs by under so many times what arithmetic explains.
_EXACT_SHARE, _EXACT_SLACK = 0.9, 1e4
# Noise in proportion to y suggests that its zero is a natural one, which no offset moves.
_ODD_OFFSET_NATS = 3.0
_FEW_CONSTANTS = 5
_EPSILON = float(np.finfo(float).eps)


class Candidate(NamedTuple):
    program: Program
    misfit: float
    complexity: float
    """Both in nats."""
    noise: Noise
    is_exact: bool
    is_hazardous: bool
    shape_nats: float
    """The part of `complexity` that no fitting changes."""

    @property
    def nats(self) -> float:
        return self.misfit + self.complexity

    @property
    def is_final(self) -> bool:
        """Exact, and plain enough not to be a detour to a shorter form. Else the search goes on."""
        return self.is_exact and self.constants <= _FEW_CONSTANTS and not is_nested(self.program)

    @property
    def constants(self) -> int:
        return sum(token.is_tunable for token in self.program)

    @property
    def columns(self) -> list[int]:
        return sorted({token.column for token in self.program if token.op == "variable"})


def loss_floor(y: Array) -> float:
    """The normalised squared error that rounding alone explains."""
    magnitude = np.abs(y).max()
    variance = np.var(y / magnitude) if magnitude else 0.0
    return float(min(1e-24 + 1e-30 / variance, 1)) if variance else 1.0


def hazard_nats(rows: float) -> float:
    return _HAZARD_NATS + _HAZARD_NATS_PER_ROOT_ROW * rows**0.5


def best_of(candidates: Iterable[Candidate]) -> Candidate:
    return min(candidates, key=lambda candidate: candidate.nats)


def front_of(candidates: Iterable[Candidate]) -> list[Candidate]:
    """Those that fit better than all simpler ones, simplest first."""
    front: list[Candidate] = []
    for candidate in sorted(candidates, key=lambda c: (c.complexity, c.misfit, c.program)):
        if candidate.misfit < (front[-1].misfit if front else math.inf):
            front.append(candidate)
    return front


@dataclass(frozen=True)
class Referee:
    rows: Rows
    loss: str
    data: Measurements
    outposts: tuple[Array, Array, Array]
    varying: Array
    """The columns that are not constant."""
    exact_error: float
    """The root mean square below which residuals are rounding."""
    units: Array | None
    distinct_rows: float
    """How many numbers it would take to fit anything."""
    exponents: Array | None
    """Of the dimensions of the columns and y, if they have units."""

    @classmethod
    def of(cls, rows: Rows, loss: str, exponents: Array | None = None) -> Self:
        rows = replace(rows, x=np.asfortranarray(rows.x))
        data, size = Measurements.of(rows), np.abs(rows.y).max()
        exact_error = loss_floor(rows.y) ** 0.5 * size * (np.std(rows.y / (size or 1)) or _EPSILON)
        outposts = outposts_of(rows.take(data.evidence >= min(0.5, data.evidence.max())))
        units = units_of(rows)
        distinct = min(data.count, count_of(units if rows.groups is None else None, len(rows)))
        varying = np.flatnonzero(varies(native.ranges(rows.x)))
        return cls(rows, loss, data, outposts, varying, exact_error, units, distinct, exponents)

    @property
    def hazard_nats(self) -> float:
        return hazard_nats(self.distinct_rows)

    def mean(self) -> Candidate:
        """The constant formula, which is always valid."""
        y = self.rows.y
        program = (Token("constant", value=float(y[0] + np.average(y - y[0], weights=self.rows.weights))),)
        # Under skewed noise, rivals that sit at its middle must not win for that alone.
        return best_of([self.appraise(program), self.appraise((Token("constant", value=np.median(y)),), 2)])

    def predict(self, program: Program) -> Array:
        return Programs.pack([program]).evaluate(self.rows.x)[:, 0]

    def noise_of(self, candidate: Candidate) -> NoiseFit:
        return fit_noise(
            self.data, self.predict(candidate.program), self.data.floors, candidate.constants, self.loss
        )

    def tuned(self, programs: Iterable[Program], weights: Array) -> tuple[list[Program], Array]:
        """The programs with their numbers fitted, and their losses."""
        packed = Programs.pack(programs)
        losses = packed.tune((self.rows.x, self.rows.y, weights))
        return packed.unpack(), losses

    def appraise(self, program: Program, refits: int = 0, most_shape_nats: float = math.inf) -> Candidate:
        """With `refits`, the numbers are fitted again under the noise, for as long as that helps."""
        shape = min(shape_nats(program, max(len(self.varying), 1)), most_shape_nats)
        best, fit = self._describe(program, shape)
        for _ in range(refits):
            if fit is None or best.is_exact or not best.constants:
                break
            candidate, fit = self._describe(self.tuned([best.program], fit.weights)[0][0], shape)
            gain, best = best.nats - candidate.nats, best_of([best, candidate])
            if not gain > 1:
                break
        return best

    def _describe(self, program: Program, shape: float) -> tuple[Candidate, NoiseFit | None]:
        data, packed = self.data, Programs.pack([program])
        numbers = [token.value for token in program if token.is_tunable]
        columns = packed.differentiate(self.rows.x)
        prediction, effects = columns[:, 0], columns[:, 1:]
        invalid = Candidate(program, math.inf, math.inf, Noise(math.inf), False, True, shape), None
        with np.errstate(all="ignore"):
            residuals = np.abs(data.y - prediction)
            # With no row to spare, a formula would fit anything.
            if not np.isfinite(residuals @ residuals) or len(numbers) > max(self.distinct_rows - 2, 1):
                return invalid
            effects *= numbers
            effects[~np.isfinite(effects)] = 0
            is_exact = self._is_exact(residuals)
            # A formula cannot be credited with fitting its own rounding error.
            floors = (
                data.floors if is_exact else np.maximum(data.floors, _EPSILON * np.abs(effects).sum(axis=1))
            )
            fit = fit_noise(
                data,
                data.y if is_exact else prediction,
                floors,
                len(numbers),
                "squared_error" if is_exact else self.loss,
            )
            factors = np.sqrt(fit.trust) / fit.sizes
            digits = _digit_nats(effects * factors[:, None], float(np.linalg.norm(data.y * factors)))
            if self.units is not None:
                scores, least = (data.y - prediction) * factors, floors * factors
                fit = fit._replace(nats=fit.nats + shared_noise_nats(scores, least, self.units))
        if not math.isfinite(fit.nats + digits):
            return invalid
        is_hazardous = bool(packed.hazards(self.rows.arrays, self.outposts)[0])
        has_odd_offset = program[-1].op == "shift" and fit.noise.power == 1
        complexity = shape + digits + is_hazardous * self.hazard_nats + has_odd_offset * _ODD_OFFSET_NATS
        if self.exponents is not None:
            complexity += BREACH_NATS * int(packed.breaches(self.exponents)[0])
        # Hurvich and Tsai's correction: few rows leave the noise's size, and so every gain, uncertain.
        complexity += len(numbers) * (len(numbers) + 1) / max(self.distinct_rows - len(numbers) - 1, 1)
        return Candidate(program, fit.nats, complexity, fit.noise, is_exact, is_hazardous, shape), fit

    def _is_exact(self, residuals: Array) -> bool:
        is_small = np.average(residuals**2, weights=self.rows.weights) ** 0.5 <= self.exact_error
        # The largest values must not hide the errors on all the others.
        return bool(is_small and np.mean(residuals <= _EXACT_SLACK * self.data.floors) >= _EXACT_SHARE)


def _digit_nats(effects: Array, signal: float) -> float:
    """The digits that the numbers need, by Laplace's approximation, if each is known beforehand to its size.

    `effects` are the derivatives by the numbers' logarithms, and `signal` the norm of y, both over the noise.
    """
    if not effects.size or not np.isfinite(effects).all():
        return math.inf if effects.size else 0.0
    strengths = np.linalg.svd(effects, compute_uv=False)
    cancelling = math.log(max(strengths[0] / (_USUAL_AMPLIFICATION * signal or math.inf), 1))
    # A number that is a small correction must also say how small.
    magnitudes = np.log1p(np.log(np.maximum(signal / np.maximum(np.linalg.norm(effects, axis=0), 1), 1)))
    return float(np.log(np.hypot(1, strengths)).sum() + magnitudes.sum()) + cancelling
