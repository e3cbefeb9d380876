"""Each method of each estimator, through each container and the command line."""

import argparse
import contextlib
import io
import subprocess
import sys
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import xarray as xr
from common import header, row, seconds

from blackrubby_dask import BlackRubbyRegressor, cli, load
from blackrubby_dask.catalogue import ESTIMATORS
from blackrubby_dask.cli.sources import Source

CHUNK = 250_000
HELP = "-m", "blackrubby_dask", "--help"
FORM = "a*exp(b*x0) + c"
MAKERS = ESTIMATORS | {"formula": partial(ESTIMATORS["formula"], FORM)}


def containers(rows: int, columns: int) -> dict[str, tuple]:
    rng = np.random.default_rng(3)
    X = rng.gamma(4, 0.5, (rows, columns))
    y = (
        np.abs(X[:, 0] - 2) * np.log(X[:, -1])
        + np.floor(X[:, columns // 2]) % 2
        + 0.2 * rng.standard_normal(rows)
    )
    frame = pd.DataFrame(X).add_prefix("x").assign(y=y)
    lazy = dd.from_pandas(frame, chunksize=CHUNK)
    grid = xr.Dataset(
        {
            name: (
                ("i", "j"),
                da.from_array(frame[name].to_numpy().reshape(-1, 100), (CHUNK // 100, 100), name=False),
            )
            for name in frame
        }
    )
    return {
        "NumPy": (X, y),
        "pandas": (frame.drop(columns="y"), frame["y"]),
        "dask.array": (da.from_array(X, (CHUNK, -1), name=False), da.from_array(y, CHUNK, name=False)),
        "dask.dataframe": (lazy.drop(columns="y"), lazy["y"]),
        "xarray": (grid.drop_vars("y"), grid["y"]),
    }


def command(*arguments: object) -> float:
    with contextlib.redirect_stdout(io.StringIO()):
        return seconds(lambda: cli.main([str(argument) for argument in arguments]) and sys.exit(1))


def write(data: dict[str, tuple], folder: str) -> Path:
    path = Path(folder, "data.parquet")
    data["pandas"][0].assign(y=data["pandas"][1]).to_parquet(path, row_group_size=CHUNK)
    return path


def span(times: dict[str, float]) -> str:
    slowest = max(times, key=times.get)
    return (
        f"{1e3 * min(times.values()):,.1f} – {1e3 * times[slowest]:,.1f} ({slowest})"
        if len(times) > 1
        else f"{1e3 * times[slowest]:,.0f}"
    )


def matrix(rows: int, columns: int, folder: str) -> None:
    data = containers(rows, columns)
    path, saved = write(data, folder), Path(folder, "model.json")
    row(
        f"**{rows:,} × {columns}**",
        f"reading Parquet: {1e3 * seconds(partial(pd.read_parquet, path), 3):,.1f}",
        "",
        "",
        "",
    )
    for name, make in MAKERS.items():
        times = {method: {} for method in ("fit", "predict", "predict_interval", "score")}
        fit = "fit", path, "--target", "y", "--estimator", name, "--holdout", 0, "--out", saved
        times["fit"]["command"] = command(*fit, *("--formula", FORM) * (name == "formula"))
        times["predict"]["command"] = command("predict", saved, path, "--out", Path(folder, "out.parquet"))
        # The command reads only a formula's own columns, so its model would refuse a wider array.
        model = make().fit(*data["NumPy"]) if name == "formula" else load(saved)
        for container, (X, y) in data.items():
            # The long fits are the same work through every container: see the throughput table.
            if times["fit"]["command"] < 5:
                times["fit"][container] = seconds(partial(make().fit, X, y))
            times["score"][container] = seconds(partial(model.score, X, y))
            for method in ("predict", "predict_interval"):
                times[method][container] = seconds(partial(computed, getattr(model, method), X))
        row(name, *map(span, times.values()))


def computed(method, X) -> None:
    dask.compute(method(X))


def throughput(folder: str) -> None:
    data, times = containers(10**6, 10), {}
    for container in ("dask.array", "dask.dataframe", "xarray"):
        model = BlackRubbyRegressor()
        times[container] = (
            seconds(partial(model.fit, *data[container])),
            seconds(partial(computed, model.predict, data[container][0]), 3),
        )
    path, saved = write(data, folder), Path(folder, "model.json")
    reading = seconds(
        lambda: (
            Source([str(path)], [], "utf-8", None).frame(dict.fromkeys(data["pandas"][0], "number")).compute()
        ),
        3,
    )
    fit = command("fit", path, "--target", "y", "--holdout", 0, "--out", saved)
    predict = np.median(
        [command("predict", saved, path, "--out", Path(folder, "out.parquet")) for _ in range(3)]
    )
    times["command, less reading"] = fit - reading, predict - reading
    header("BlackRubby, 1,000,000 × 10: share of `dask.array`'s throughput", "fit", "predict", "Target")
    for container, pair in times.items():
        row(
            container,
            *(
                f"{base / time:.0%} ({time:.2f} s)"
                for base, time in zip(times["dask.array"], pair, strict=True)
            ),
            "80%",
        )

    header("Latency", "Ours", "Target")
    X, y = (part[:2000] for part in data["NumPy"])
    slowest = max(seconds(partial(make().fit(X, y).predict, X[:1]), 500) for make in MAKERS.values())
    row("`predict` on one NumPy row, slowest estimator", f"{1e3 * slowest:.2f} ms", "0.2 ms")
    wide = containers(1000, 200)["xarray"]
    grid, model = wide[0].compute(), MAKERS["symbolic"]().fit(*wide)
    row(
        "`predict` on a `Dataset` of 200 variables",
        f"{seconds(partial(model.predict, grid), 9):.3f} s",
        "0.05 s",
    )
    row("The same, lazy, until it returns", f"{seconds(partial(model.predict, wide[0]), 9):.3f} s", "0.05 s")
    row(
        "`--help`",
        f"{seconds(partial(subprocess.check_output, [sys.executable, *HELP]), 5):.2f} s",
        "0.5 s",
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--large", type=int, default=10**7, help="the rows of the largest case")
    large = parser.parse_args().large
    with TemporaryDirectory() as scratch:
        throughput(scratch)
        header("Milliseconds, fastest – slowest interface", "fit", "predict", "predict_interval", "score")
        for shape in [(100, 10), (10_000, 10), (10_000, 1), (10_000, 200), (large, 10)]:
            matrix(*shape, scratch)
