"""The bootstrap, for any learner."""

import operator
import warnings
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from ..data import Buckets, Encoder, Rows, Table
from ..learners.learner import ChosenFormula, Learner, Refit, Refits, Reweightings, refit_each
from ..native import Array
from ..statistics.bands import FormulaEnsemble
from ..statistics.draws import Draws
from .result import BootstrapResult

# So many that drawing buckets cannot be told from drawing rows.
_BUCKETS = 2**14
# 16 MB. Small data travels to a task for each resample; large data stays put, and each fit spreads over it.
_SMALL_TABLE_CELLS = 2**21
_MOST_TASKS = 64


def resample(learner: Learner[Any], table: Table, draws: Draws) -> Refits | Reweightings:
    resamples = learner.resample(table, draws) or _refit_each(learner, table, draws)
    if isinstance(resamples, Refits) and resamples.failures:
        cause = Counter(resamples.failures).most_common(1)[0][0]
        if not resamples.models:
            raise RuntimeError(f"All {draws.count} bootstrap fits failed. The commonest cause: {cause}")
        warnings.warn(
            f"{len(resamples.failures)} of {draws.count} bootstrap fits failed. The commonest cause: {cause}",
            stacklevel=6,
        )
    return resamples


def _refit_each(learner: Learner[ChosenFormula], table: Table, draws: Draws) -> Refits:
    buckets = draws.buckets(table, _BUCKETS)
    occupied = table.reduce("buckets", _occupied, operator.or_, buckets)
    if not occupied.any():
        raise ValueError("No rows are left to fit: all are non-finite or have a sample_weight of zero.")
    is_small = len(table) * len(table.schema.names) <= _SMALL_TABLE_CELLS
    table = table.gathered() if is_small else table
    fit = partial(_refit, learner, learner.constants(table), table, buckets)
    return refit_each(fit, draws, occupied, per_task=1 + draws.count // _MOST_TASKS if is_small else None)


def _occupied(blocks: Iterable[Rows], buckets: Buckets) -> Array:
    occupied = np.zeros(buckets.count, bool)
    for block in blocks:
        occupied[buckets.of(block)] = True
    return occupied


def _refit(
    learner: Learner[ChosenFormula],
    constants: Callable[[Table], dict[str, float]] | None,
    table: Table,
    buckets: Buckets,
    counts: Array,
) -> Refit:
    drawn = table.resampled(buckets, counts)
    model = learner.learn(drawn).model
    return model, constants(drawn) if constants else model.named_coefficients()


def summarize(resamples: Refits | Reweightings, encoder: Encoder, nan_policy: str) -> BootstrapResult:
    if isinstance(resamples, Reweightings):
        return BootstrapResult(
            encoder, nan_policy, resamples.ensemble, {}, {}, resamples.coefficients, (), resamples.units
        )
    formulas = tuple(model.formula for model in resamples.models)
    parts = resamples.coefficients
    terms = _shares([model.term_names() for model in resamples.models])
    columns = _shares(
        [encoder.exported(formula).variables for formula in formulas], encoder.exported(formulas[0]).columns
    )
    coefficients = {name: np.array([part.get(name, 0.0) for part in parts]) for name in _shares(parts)}
    return BootstrapResult(
        encoder,
        nan_policy,
        FormulaEnsemble(formulas),
        terms,
        columns,
        coefficients,
        resamples.failures,
        resamples.units,
    )


def _shares(
    choices: Sequence[Iterable[str] | Mapping[str, float]], always: Iterable[str] = ()
) -> dict[str, float]:
    counts = Counter(dict.fromkeys(always, 0))
    counts.update(name for chosen in choices for name in dict.fromkeys(chosen))
    return {name: count / len(choices) for name, count in counts.most_common()}
