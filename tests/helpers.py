"""Data and quick estimators for the tests."""

from functools import partial

import numpy as np

from blackrubby_dask import BlackRubbyRegressor, RubbyRegressor, SymbolicRegressor
from blackrubby_dask.additive import (
    BackfittingSymbolicRegressor,
    RecursiveSymbolicRegressor,
    StagewiseSymbolicRegressor,
)


def wavy(rows, columns=3, noise=0.05, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.uniform(-1, 1, (rows, columns))
    return X, np.sin(2 * X[:, 0]) + X[:, 1] * X[:, -1] + noise * rng.standard_normal(rows)


def quick_fused(**parameters):
    defaults = {
        "expansion_dim": 32,
        "sym_generations": 6,
        "sym_population": 48,
        "select_dim": 16,
        "bandwidth": 1.5,
    }
    return BlackRubbyRegressor(**defaults | parameters)


def quick_rubby(**parameters):
    return RubbyRegressor(**{"generations": 10, "population": 64, "n_islands": 2} | parameters)


QUICK = {
    "fused": quick_fused,
    "rubby": quick_rubby,
    "sparse": partial(SymbolicRegressor, include_transcendental=False),
    "stagewise": StagewiseSymbolicRegressor,
    "huber": partial(StagewiseSymbolicRegressor, loss="huber"),
    "backfitting": BackfittingSymbolicRegressor,
    "recursive": partial(RecursiveSymbolicRegressor, n_expansions=1),
}


def refuse_to_compute(*arguments, **options):
    raise AssertionError("A lazy result was computed.")
