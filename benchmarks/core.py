"""BlackRubbyRegressor against the original."""

import argparse
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest import mock

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
from common import (
    friedman,
    friedman_rows,
    header,
    peak_memory,
    race,
    real_table,
    relative_error,
    row,
    seconds,
)
from distributed import Client

from blackrubby_dask import BlackRubbyRegressor

PLAIN = {"alpha": 1e-3, "bandwidth": 4.0, "use_symbolic": False}
CHUNK = 100_000


def speed(rows: int) -> None:
    from blackrubby import BlackRubbyRegressor as Original

    X, y = friedman_rows(rows)
    lazy = da.from_array(X, (CHUNK, -1), name=False), da.from_array(y, CHUNK, name=False)
    model, original = BlackRubbyRegressor(**PLAIN), Original(solve_rows=0, **PLAIN)
    ours = seconds(lambda: model.fit(*lazy))
    race(f"Fit {rows:,} rows; the original", ours, seconds(lambda: original.fit(X, y)), "18×")
    new = friedman_rows(200_000, seed=1)[0]
    race(
        "Predict 200,000 rows; the original",
        seconds(lambda: model.predict(new), 5),
        seconds(lambda: original.predict(new)),
        "30×",
    )

    X, y = friedman_rows(10_000)
    model, original = BlackRubbyRegressor(), Original()
    race(
        "Default fit, 10,000 rows; the original",
        seconds(lambda: model.fit(X, y), 3),
        seconds(lambda: original.fit(X, y), 3),
        "2×",
    )
    row("Its excess test MSE", *(f"{excess(fitted):.4f}" for fitted in (model, original)), "", "no higher")


def excess(model) -> float:
    X, truth = friedman_rows(20_000, noise=0, seed=1)
    return float(np.mean((model.predict(X) - truth) ** 2))


def accuracy() -> None:
    for noise in (1.0, 0.0):
        for name, parameters in (("plain", PLAIN), ("learned", {"use_symbolic": False})):
            X, y = friedman_rows(50_000, noise)
            X_test, y_test = friedman_rows(20_000, noise, seed=1)
            errors = [relative_error(BlackRubbyRegressor(**parameters).fit(X, y).predict(X_test), y_test)]
            with mock.patch("blackrubby_dask.learners.ridge.kernel.judging.could_round", return_value=False):
                errors.append(
                    relative_error(BlackRubbyRegressor(**parameters).fit(X, y).predict(X_test), y_test)
                )
            what = f"Test error, {name} kernel, noise {noise:g}; our float64 path"
            row(what, *(f"{error:.5f}" for error in errors), f"{errors[0] / errors[1] - 1:+.2%}", "within 1%")

    X = np.random.default_rng(7).uniform(-1, 1, size=(512, 3))
    y = np.sin(X[:, 0] * X[:, 1]) + 0.2 * X[:, 2]
    score = (
        BlackRubbyRegressor(expansion_dim=256, random_state=7).fit(X[:400], y[:400]).score(X[400:], y[400:])
    )
    row("1 - R² of sin(x0 x1) + 0.2 x2, 400 rows", f"{1 - score:.1e}", "", "", "under 1e-7")
    small, large = (
        excess(BlackRubbyRegressor(use_symbolic=False).fit(*friedman_rows(n))) for n in (10_000, 200_000)
    )
    row(
        "Excess MSE without formulas, 200,000 rows; ours at 10,000",
        f"{large:.4f}",
        f"{small:.4f}",
        f"{large / small:.2f}×",
        "under 0.5×",
    )


def on_a_cluster(folder: Path) -> None:
    X, y, X_test, y_test = real_table(folder, "protein")
    with TemporaryDirectory() as path, Client(n_workers=2, threads_per_worker=1, dashboard_address=None):
        dd.from_pandas(pd.DataFrame(X).add_prefix("x").assign(y=y), npartitions=8).to_parquet(path)
        frame = dd.read_parquet(path)
        model = BlackRubbyRegressor().fit(frame.drop(columns="y"), frame["y"])
    error = relative_error(model.predict(X_test), y_test)
    row("Test error on protein, from Parquet on two workers", f"{error:.3f}", "", "", "under 0.755")


def peak_megabytes(rows: int) -> None:
    rng = da.random.default_rng(0)
    X = rng.random((rows, 10), chunks=(CHUNK, -1))
    BlackRubbyRegressor(**PLAIN).fit(X, friedman(X) + rng.standard_normal(rows, chunks=CHUNK))
    print(peak_memory())


def memory(rows: int) -> None:
    small, large = (
        float(subprocess.check_output([sys.executable, __file__, "--peak", str(n)]))
        for n in (2 * rows, 20 * rows)
    )
    row(
        f"Peak memory, {20 * rows:,} rows; ours at {2 * rows:,}",
        f"{large:.0f} MB",
        f"{small:.0f} MB",
        f"{large / small - 1:+.0%}",
        "under 1 GB, +30%",
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, nargs="?", help="the folder that holds uci/")
    parser.add_argument("--rows", type=int, default=2_000_000)
    parser.add_argument("--peak", type=int, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.peak:
        peak_megabytes(arguments.peak)
    else:
        header("What; against", "Ours", "Other", "Ratio", "Target")
        # First: a child's peak starts from its parent's.
        memory(arguments.rows)
        speed(arguments.rows)
        accuracy()
        if arguments.data:
            on_a_cluster(arguments.data)
