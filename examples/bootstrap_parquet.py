"""Bootstraps whole stations of a Parquet data set on a local cluster, and plots the bands and the terms."""

from tempfile import TemporaryDirectory

import dask.dataframe as dd
import numpy as np
import pandas as pd
from distributed import Client

from blackrubby_dask import bootstrap, plots
from blackrubby_dask.additive import StagewiseSymbolicRegressor


def write_measurements(folder):
    rng = np.random.default_rng(0)
    station = rng.integers(40, size=200_000)
    frame = pd.DataFrame({"station": station, "height": rng.uniform(0, 2, 40)[station]})
    frame[["sun", "wind"]] = rng.uniform(0, 2, (200_000, 2))
    local_effect = rng.standard_normal(40)[station]
    frame["warmth"] = (
        4 * frame.sun - frame.wind**2 - 3 * frame.height + local_effect + rng.standard_normal(200_000)
    )
    dd.from_pandas(frame, npartitions=8).to_parquet(folder)


if __name__ == "__main__":
    with TemporaryDirectory() as folder, Client(n_workers=2, threads_per_worker=1, dashboard_address=None):
        write_measurements(folder)
        frame = dd.read_parquet(folder)
        X, y = frame[["sun", "wind", "height"]], frame["warmth"]
        model = StagewiseSymbolicRegressor(n_terms=1).fit(X, y)
        result = bootstrap(model, X, y, n_bootstrap=500, random_state=0, groups=frame["station"])
        print(result)
        plots.plot_effects(model, X, y, result).savefig("effects.png")
        plots.plot_inclusion(result).savefig("inclusion.png")
        print("Wrote effects.png and inclusion.png")
