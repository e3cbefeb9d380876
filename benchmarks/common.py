"""What the benchmarks share: data, timing and the results table."""

import argparse
import resource
import time
import warnings
from collections.abc import Callable
from pathlib import Path

import numpy as np


def friedman(X):
    """Friedman #1 without its noise, for NumPy or Dask arrays."""
    return 10 * np.sin(np.pi * X[:, 0] * X[:, 1]) + 20 * (X[:, 2] - 0.5) ** 2 + 10 * X[:, 3] + 5 * X[:, 4]


def friedman_rows(count: int, noise: float = 1.0, seed: int = 0) -> tuple[np.ndarray, np.ndarray]:
    rng = np.random.default_rng(seed)
    X = rng.random((count, 10))
    return X, friedman(X) + noise * rng.standard_normal(count)


def real_table(folder: Path, name: str, seed: int = 0) -> tuple[np.ndarray, ...]:
    """Training inputs and targets, then test inputs and targets: an 80/20 split."""
    table = np.loadtxt(folder / "uci" / name / "data.csv.gz", delimiter=",")
    train, test = np.split(
        table[np.random.default_rng(seed).permutation(len(table))], [int(0.8 * len(table))]
    )
    return train[:, :-1], train[:, -1], test[:, :-1], test[:, -1]


def relative_error(predicted: np.ndarray, y: np.ndarray) -> float:
    return float(np.sqrt(np.mean((np.asarray(predicted) - y) ** 2)) / y.std())


def seconds(work: Callable[[], object], repeats: int = 1) -> float:
    """The median of `repeats` runs."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return float(np.median(times))


def peak_memory() -> float:
    """This process's, in megabytes, on Linux."""
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e6


def header(*titles: str) -> None:
    row(*titles)
    print("|---" * len(titles) + "|")


def row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def race(what: str, ours: float, theirs: float, target: str) -> None:
    row(what, f"{ours:.3g} s", f"{theirs:.3g} s", f"{theirs / ours:.1f}× faster", target)


def run_parts(description: str, needed: str, *functions: Callable[[Path], None]) -> None:
    """All of them, or the one that --only names, on the folder that holds the file `needed`."""
    parts = {part.__name__: part for part in functions}
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=Path, help=f"the folder that holds {needed}")
    parser.add_argument("--only", choices=parts)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    for name in [options.only] if options.only else parts:
        parts[name](options.data)
