"""Large data beside LightGBM and beside Dask + BLAS; and how error, time and memory grow with the rows."""

import argparse
import os
import subprocess
import sys
import time
import warnings
from pathlib import Path

import dask
import dask.array as da
import frames
import numpy as np
import pandas as pd
from common import friedman_rows, header, peak_memory, relative_error, row, seconds
from core import CHUNK, PLAIN
from threadpoolctl import threadpool_limits

from blackrubby_dask import BlackRubbyRegressor

ROWS, TEST_ROWS = 2_200_000, 200_000


def air_time() -> tuple[pd.DataFrame, pd.Series]:
    X = frames.load("nycflights13/flights").astype({"flight": "category"}).dropna(subset="air_time")
    return X.drop(columns=["year", "dep_time", "dep_delay", "arr_time", "arr_delay", "air_time"]), X[
        "air_time"
    ]


def births() -> tuple[pd.DataFrame, pd.Series]:
    table = frames.load("mosaicData/Birthdays")
    return table[["state"]].assign(date=pd.to_datetime(table["date"])), table["births"]


def altitude() -> tuple[pd.DataFrame, pd.Series]:
    """Random cells of the global grid of altitudes that pvlib ships."""
    import h5py
    import pvlib

    with h5py.File(Path(pvlib.__file__).parent / "data" / "Altitude.h5") as file:
        grid = file["Altitude"][:]
    known = np.argwhere(grid != 255)
    cells = known[np.random.default_rng(0).choice(len(known), ROWS, replace=False)]
    return pd.DataFrame(cells, columns=["lat", "lon"], dtype=float), pd.Series(grid[tuple(cells.T)])


def teacher(rng: np.random.Generator):
    """A random network of 12 inputs and two hidden layers."""
    first, second = rng.normal(size=(12, 48)) * 1.2 / 12**0.5, rng.normal(size=(48, 24)) * 2 / 48**0.5
    offsets, last = rng.normal(size=48) / 2, rng.normal(size=24)
    return lambda X: np.sin(np.tanh(X @ first + offsets) @ second) @ last


def network() -> tuple[pd.DataFrame, pd.Series]:
    rng = np.random.default_rng(0)
    X = rng.normal(size=(ROWS, 12))
    y = teacher(rng)(X)
    return pd.DataFrame(X).add_prefix("x"), pd.Series(y + 0.02 * y.std() * rng.normal(size=ROWS))


def timed(work, *arguments):
    started = time.perf_counter()
    return work(*arguments), time.perf_counter() - started


def against_lightgbm() -> None:
    header(
        "Error; seconds to fit, to predict", "Ours", "LightGBM", "Our coverage", "Ours on a tenth of the rows"
    )
    results = []
    for load in (air_time, births, altitude, network):
        X, y = load()
        order = np.random.default_rng(0).permutation(len(y))
        X, y, cut = X.iloc[order], y.iloc[order].astype(float), len(y) - min(len(y) // 5, TEST_ROWS)
        results.append([])
        for fit, inputs, rows in (
            (BlackRubbyRegressor().fit, X, cut // 10),
            (frames.lightgbm, frames.for_boosters(X), cut),
            (BlackRubbyRegressor().fit, X, cut),
        ):
            model, fitting = timed(fit, inputs[:rows], y[:rows])
            prediction, predicting = timed(model.predict, inputs[cut:])
            results[-1].insert(0, (relative_error(prediction, y[cut:]), fitting, predicting))
        cells = [
            f"{error:.4f}; {fitting:.1f}, {predicting:.2f}" for error, fitting, predicting in results[-1]
        ]
        row(
            load.__name__,
            *cells[:2],
            f"{y[cut:].between(*model.predict_interval(X[cut:])).mean():.1%}",
            cells[2],
        )
    errors, *times = np.transpose(results, (2, 1, 0))
    ratios, (fit, predict) = errors[0] / errors[1], (each[1].sum() / each[0].sum() for each in times)
    print(f"Error over LightGBM's: {np.exp(np.log(ratios).mean()):.2f}, at worst {ratios.max():.2f}.")
    print(f"In all, {fit:.2f}× as fast to fit, and {predict:.1f}× to predict.")


def by_hand(X: np.ndarray, y: np.ndarray, dtype: type) -> np.ndarray:
    frequencies = (np.random.default_rng(0).standard_normal((X.shape[1], 1024)) / 4).astype(dtype)
    mean, spread = X.mean(axis=0), X.std(axis=0)

    def block_gram(X, y):
        gram = 0.0
        for start in range(0, len(y), 4096):
            z = ((X[start : start + 4096] - mean) / spread).astype(dtype)
            F = np.ones((len(z), 2048 + z.shape[1] + 2), dtype)
            phases = z @ frequencies
            np.cos(phases, out=F[:, :1024])
            np.sin(phases, out=F[:, 1024:2048])
            F[:, 2048:-2], F[:, -1] = z, y[start : start + 4096]
            gram = gram + (F.T @ F).astype(np.float64)
        return gram

    with threadpool_limits(1):
        blocks = [
            dask.delayed(block_gram)(X[i : i + CHUNK], y[i : i + CHUNK]) for i in range(0, len(y), CHUNK)
        ]
        gram = dask.delayed(sum)(blocks).compute()
    return np.linalg.solve(gram[:-1, :-1] + 1e-3 * 1024 * np.eye(len(gram) - 1), gram[:-1, -1])


def against_blas() -> None:
    X, y = friedman_rows(2_000_000)
    lazy = da.from_array(X, (CHUNK, -1), name=False), da.from_array(y, CHUNK, name=False)
    ours = seconds(lambda: BlackRubbyRegressor(**PLAIN).fit(*lazy))
    for dtype in (np.float32,) if "BLACKRUBBY_KERNELS" in os.environ else (np.float64, np.float32):
        ratio = seconds(lambda dtype=dtype: by_hand(X, y, dtype)) / ours
        print(f"2 million rows, plain, in {ours:.2f} s: {ratio:.1f}× as fast as BLAS in {dtype.__name__}.")


def lazily_generated() -> None:
    rng, truth = da.random.default_rng(0), teacher(np.random.default_rng(1))
    X = rng.normal(size=(40_000_000, 12), chunks=(CHUNK, -1))
    new = np.random.default_rng(2).normal(size=(50_000, 12))
    y = X.map_blocks(truth, drop_axis=1, dtype=float) + rng.normal(
        0, 0.02 * truth(new).std(), len(X), chunks=CHUNK
    )
    model, fitting = timed(BlackRubbyRegressor().fit, X, y)
    error = relative_error(model.predict(new), truth(new))
    print(f"40 million rows: {fitting:.0f} s, {peak_memory() / 1000:.2f} GB, an error of {error:.3f}.")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (lazily_generated, against_lightgbm, against_blas)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "data", type=Path, nargs="?", help="with it, the frames and tables in that folder too"
    )
    parser.add_argument("--only", choices=parts)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    if options.only:
        sys.exit(parts[options.only]())
    # Each part has its own process, for its peak memory and its choice of kernels.
    here, avx2 = Path(__file__).parent, {"BLACKRUBBY_KERNELS": "avx2", "OPENBLAS_CORETYPE": "Haswell"}
    for name in parts:
        subprocess.run([sys.executable, __file__, "--only", name], check=True)
    print("On AVX2:", flush=True)
    subprocess.run([sys.executable, __file__, "--only", "against_blas"], check=True, env=os.environ | avx2)
    others = (
        [["frames.py", options.data, "--only", "frames"], ["tables.py", options.data]] if options.data else []
    )
    for script, *arguments in [*others, ["scale.py", "--only", "workers_and_projection"]]:
        subprocess.run([sys.executable, here / script, *arguments], check=True)
