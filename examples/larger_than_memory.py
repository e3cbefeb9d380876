"""Fits rows that never exist all at once, on Dask's local threads. Pass a row count to go larger."""

import sys

import dask.array as da

from blackrubby_dask import BlackRubbyRegressor


def generate(rows, seed):
    rng = da.random.default_rng(seed)
    X = rng.uniform(0.5, 3, (rows, 6), chunks=(100_000, -1))
    law = 4 * X[:, 0] * X[:, 1] / (1 + X[:, 2] ** 2)
    no_formula = da.floor(2 * X[:, 3]) % 2
    return X, law + no_formula + 0.1 * rng.standard_normal(rows, chunks=100_000)


model = BlackRubbyRegressor().fit(*generate(int(sys.argv[1]) if sys.argv[1:] else 300_000, seed=0))
print(model)

X_new, y_new = generate(200_000, seed=1)
lower, upper = model.predict_interval(X_new, alpha=0.1)
print(f"fitted in {model.fit_seconds_:.1f} s; held-out R² {model.score(X_new, y_new):.4f}")
print(f"{((lower <= y_new) & (y_new <= upper)).mean().compute():.1%} of new rows lie in their 90% intervals")
