"""Data larger than the workers' memory, growth with size, leaks, and a projection to a large cluster."""

import argparse
import time
import tracemalloc
from collections import defaultdict
from functools import partial
from tempfile import TemporaryDirectory

import dask.array as da
import dask.dataframe as dd
import psutil
from common import friedman, friedman_rows, header, row, seconds
from dask.callbacks import Callback
from dask.task_spec import Task
from distributed import Client, get_task_stream

from blackrubby_dask import BlackRubbyRegressor, RubbyRegressor, bootstrap
from blackrubby_dask.additive import StagewiseSymbolicRegressor

PLAIN = {"alpha": 1e-3, "bandwidth": 4.0, "use_symbolic": False}
LOCAL = {"threads_per_worker": 1, "dashboard_address": None}


def generated(rows: int, columns: int = 10, chunk: int = 100_000) -> tuple[da.Array, da.Array]:
    rng = da.random.default_rng(0)
    X = rng.random((rows, columns), chunks=(chunk, -1))
    # No formula and no smooth kernel holds the last term, so every stage runs.
    return X, friedman(X) + 3 * (da.floor(9 * X[:, 0] + 7 * X[:, 1] ** 2) % 2) + rng.standard_normal(
        rows, chunks=chunk
    )


def write(folder: str, rows: int, columns: int, chunk: int) -> tuple[dd.DataFrame, dd.Series]:
    X, y = generated(rows, columns, chunk)
    names = [f"v{j}" for j in range(columns)]
    dd.from_dask_array(da.hstack([X, y[:, None]]).rechunk({1: -1}), [*names, "y"]).to_parquet(
        folder, compression=None, use_dictionary=False
    )
    frame = dd.read_parquet(folder)
    return frame[names], frame["y"]


def larger_than_memory() -> None:
    with TemporaryDirectory() as folder:
        X, y = write(folder, 18_000_000, 40, 60_000)
        with Client(n_workers=2, memory_limit="700MB", **LOCAL) as client:
            workers, model = set(client.nthreads()), BlackRubbyRegressor(256)
            times = [
                seconds(partial(work, X, y))
                for work in (
                    model.fit,
                    partial(bootstrap, model),
                    lambda X, y: model.predict(X).mean().compute(),
                )
            ]
            restarts = len(set(client.nthreads()) - workers)
    header(
        "5.9 GB of Parquet on two workers of 0.7 GB, 256 pairs",
        "fit",
        "bootstrap",
        "predict",
        "Restarts",
        "Centres",
    )
    row(
        "18,000,000 × 40",
        *(f"{time:.0f} s" for time in times),
        restarts,
        f"{model._fit.model.patches.centres:,}",
    )


def growth() -> None:
    header("Growth: rows × columns, partitions", "Estimator", "Time", "Peak allocation", "Tasks")
    for model in (BlackRubbyRegressor(256, **PLAIN), StagewiseSymbolicRegressor()):
        for rows, columns, partitions in [
            (10**6, 5, 20),
            (10**7, 5, 200),
            (10**6, 5, 200),
            (10**6, 5, 2000),
            (10**6, 50, 20),
        ]:
            data, tasks = generated(rows, columns, rows // partitions), []
            with Callback(pretask=lambda key, *_, tasks=tasks: tasks.append(key)):
                elapsed = seconds(partial(model.fit, *data))
            tracemalloc.start()
            model.fit(*data)
            peak = tracemalloc.get_traced_memory()[1] / 1e6
            tracemalloc.stop()
            row(
                f"{rows:,} × {columns}, {partitions:,}",
                type(model).__name__,
                f"{elapsed:.2f} s",
                f"{peak:.0f} MB",
                f"{len(tasks):,}",
            )


def leaks() -> None:
    X, y = friedman_rows(600)
    models = (
        BlackRubbyRegressor(8, 0, 2.0, sym_population=8, sym_generations=1),
        RubbyRegressor(generations=1, population=8, n_islands=1),
        StagewiseSymbolicRegressor(loss="huber"),
    )
    sizes = []
    for rounds in (100, 700):
        for model in models * rounds:
            model.fit(X, y).predict(X)
        sizes.append(psutil.Process().memory_info().rss / 1e6)
    header("Leaks", "Resident memory before", "After")
    row("2,100 fits, after 300", *(f"{size:.0f} MB" for size in sizes))


def workers_and_projection() -> None:
    rows, partitions, times = 10_000_000, 40, []
    with TemporaryDirectory() as folder:
        X, y = write(folder, rows, 10, rows // partitions)
        for count in (1, 2):
            with Client(n_workers=count, **LOCAL) as client:
                BlackRubbyRegressor(16, **PLAIN).fit(X, y)
                with get_task_stream() as stream:
                    times.append(seconds(partial(BlackRubbyRegressor().fit, X, y)))
                started = time.perf_counter()
                client.get(
                    {("idle", i): Task(("idle", i), int) for i in range(5000)},
                    [("idle", i) for i in range(5000)],
                )
                per_task = (time.perf_counter() - started) / 5000
    header("Workers", "One", "Two", "Ratio", "Target")
    row(
        f"Fit {rows:,} × 10 from Parquet",
        *(f"{time:.1f} s" for time in times),
        f"{times[0] / times[1]:.2f}×",
        "1.8×",
    )

    spent: dict[str, float] = defaultdict(float)
    for task in stream.data:
        phase = str(task["key"][0]).rpartition("-")[0]
        spent[phase] += sum(
            span["stop"] - span["start"] for span in task["startstops"] if span["action"] == "compute"
        )
    # Cells hold at most 134 million rows, so fitting them does not grow beyond. The rest is for each row.
    cells, searching = spent.pop("patches-fit") / rows, spent.pop("search")
    per_row, per_file = sum(spent.values()) / rows, len(stream.data) / partitions
    header(
        "Projection: 10 billion rows in 10,000 files", "Passes", "Cells", "Scheduling", "Moving Gram matrices"
    )
    for count in (100, 1000):
        # Each file's triangle of 17 MB crosses a 1 Gbit/s link. There are about 400 cells.
        parts = (
            per_row * 1e10 / count,
            cells * 2**27 / min(count, 400),
            per_task * 10_000 * per_file,
            10_000 * 17e6 / count / 1.25e8,
        )
        row(f"{count:,} workers of one core", *(f"{part:,.0f} s" for part in parts))
    print(
        f"Measured: {1e6 * per_row:.1f} µs a row in passes and {1e6 * cells:.1f} in cells, "
        f"{searching:.1f} s of search, "
        f"{1e3 * per_task:.2f} ms a task, {per_file:.0f} tasks a file."
    )


if __name__ == "__main__":
    parts = {part.__name__: part for part in (larger_than_memory, growth, leaks, workers_and_projection)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=parts)
    only = parser.parse_args().only
    for name in [only] if only else parts:
        parts[name]()
