"""The best plain kernel, by exact leave-one-out over bandwidths and α at a reduced width."""

from functools import partial
from typing import NamedTuple

import numpy as np

from ....data import Rows
from ....execution import run_each
from ..features import Kernel, plain_kernel
from ..leave_one_out import Judge
from ..problem import Problem
from ..solvers import SpectralRidge, on_rows

# Times the typical distance between rows: from rough to nearly linear.
_BANDWIDTHS = 2.0 ** np.arange(-2, 4)
# The one-input grid reaches far higher frequencies than a Gaussian kernel of the same bandwidth.
_GRID_WIDENING = 4
# From interpolation to the mean.
_ALPHAS_PER_ROW = 10.0 ** np.arange(-12, 2)


class Screened(NamedTuple):
    bandwidth: float
    alpha: float
    error: float
    score: float


def kernel_at(problem: Problem, bandwidth: float, pairs: int) -> Kernel:
    settings = problem.settings
    return plain_kernel(pairs, problem.sample.x.shape[1], bandwidth, settings.max_frequency, settings.seed)


def screen(problem: Problem) -> Screened:
    # With a slope for each of many columns, only few rows make every α cheap.
    is_wide = problem.focus is not None
    count = (
        min(problem.settings.select_rows, SpectralRidge.LARGEST) if is_wide else problem.settings.select_rows
    )
    rows = problem.distinct.take(slice(count))
    given = problem.settings.bandwidth
    columns = rows.x.shape[1]
    grid = _BANDWIDTHS * (columns**0.5 if columns > 1 else _GRID_WIDENING)
    calls = [partial(_try, problem, rows, bandwidth) for bandwidth in ([given] if given else grid.tolist())]
    return min(run_each("screen", calls, local=True), key=lambda screened: screened.score)


def _try(problem: Problem, rows: Rows, bandwidth: float) -> Screened:
    kernel = kernel_at(problem, bandwidth, min(problem.settings.select_pairs, problem.settings.pairs))
    heaviest = rows.weights.max()
    ridge = on_rows(problem.design.with_kernel(kernel), rows.weighted(rows.weights / heaviest), slice(None))
    judge = Judge.of(problem, ridge, np.full(len(rows), 1 / ridge.total_weight))
    trial = judge.best(_ALPHAS_PER_ROW * ridge.total_weight)
    return Screened(bandwidth, trial.alpha * heaviest, trial.error, trial.score)
