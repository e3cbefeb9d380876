"""Recovers the relativistic energy of a moving mass from a noisy Dask frame, on a local cluster."""

import dask.array as da
import dask.dataframe as dd
from distributed import Client

from blackrubby_dask import RubbyRegressor

if __name__ == "__main__":
    with Client(n_workers=2, threads_per_worker=1, dashboard_address=None):
        rng = da.random.default_rng(0)
        inputs = rng.uniform(0, 1, (200_000, 3), chunks=(50_000, -1)) * [4, 1, 7] + [1, 1, 3]
        frame = dd.from_dask_array(inputs, columns=["m", "v", "c"])
        energy = (frame.m * frame.c**2 / (1 - frame.v**2 / frame.c**2) ** 0.5).to_dask_array(lengths=True)
        model = RubbyRegressor(generations=68).fit(
            frame, energy + 0.3 * rng.standard_normal(200_000, chunks=50_000)
        )

    print(model.pareto_front_.to_string(formatters={"formula": lambda formula: formula.to_text(digits=4)}))
    print("\nE =", model.to_sympy())
