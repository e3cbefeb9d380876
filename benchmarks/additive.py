"""The additive models against jaxsr: warm times, and test errors averaged over seeds."""

import subprocess
import sys
import warnings

import dask.array as da
import numpy as np
from common import header, peak_memory, row, seconds

from blackrubby_dask import additive

SEEDS = 3
CASES = {
    "Stagewise": lambda m: m.StagewiseSymbolicRegressor(5),
    "Backfitting": lambda m: m.BackfittingSymbolicRegressor(3, 3),
    "Recursive": lambda m: m.RecursiveSymbolicRegressor(),
    "greedy_backward": lambda m: m.StagewiseSymbolicRegressor(3, strategy="greedy_backward"),
    "exhaustive": lambda m: m.StagewiseSymbolicRegressor(3, max_complexity=2, strategy="exhaustive"),
    "lasso_path": lambda m: m.StagewiseSymbolicRegressor(3, strategy="lasso_path"),
    "absolute_error": lambda m: m.StagewiseSymbolicRegressor(5, loss="absolute_error"),
    "huber": lambda m: m.StagewiseSymbolicRegressor(5, loss="huber"),
    "quantile": lambda m: m.StagewiseSymbolicRegressor(5, loss="quantile"),
}


def target(X):
    return 2 * X[:, 0] + 0.5 * X[:, 1] ** 2 - X[:, 0] * X[:, 2] + np.sin(2 * X[:, -1])


def problem(rows: int, columns: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    rng = np.random.default_rng(seed)
    X = rng.uniform(-2, 2, (rows, columns))
    return X, target(X) + 0.3 * rng.standard_normal(rows)


def measure(module, case: str, rows: int, columns: int) -> tuple[float, float]:
    """The best time and the mean test RMSE over the seeds. The first fit also warms up."""
    times, errors = [], []
    X_test, y_test = problem(20_000, columns, 99)
    for seed in range(SEEDS):
        model, data = CASES[case](module), problem(rows, columns, seed)
        times.append(seconds(lambda: model.fit(*data)))  # noqa: B023  (called at once)
        errors.append(np.sqrt(np.mean((np.asarray(model.predict(X_test)) - y_test) ** 2)))
    return min(times[1:]), float(np.mean(errors))


def compare(case: str, rows: int, columns: int, goal: str) -> None:
    import jaxsr.additive

    ours, our_error = measure(additive, case, rows, columns)
    # jaxsr would fit some 30,000 subsets for each stage, one at a time; its smallest lasso takes 45 s.
    is_endless = columns > 5 and case in ("greedy_backward", "exhaustive")
    if is_endless or (case == "lasso_path" and rows * columns > 3000):
        row(case, f"{rows:,} × {columns}", f"{1e3 * ours:.1f} ms", "not run", "", "", goal)
        return
    theirs, their_error = measure(jaxsr.additive, case, rows, columns)
    times = f"{1e3 * ours:.1f} ms", f"{1e3 * theirs:.0f} ms", f"{theirs / ours:.0f}×"
    row(case, f"{rows:,} × {columns}", *times, f"{our_error / their_error:.3f}×", goal)


def peak_megabytes() -> None:
    rng = da.random.default_rng(0)
    X = rng.uniform(-2, 2, (10**8, 5), chunks=(500_000, -1))
    model = additive.StagewiseSymbolicRegressor(5).fit(
        X, target(X) + 0.3 * rng.standard_normal(10**8, chunks=500_000)
    )
    print(f"{peak_memory():.0f} MB in {model.fit_seconds_:.0f} s")


if __name__ == "__main__":
    if sys.argv[1:] == ["--peak"]:
        peak_megabytes()
        raise SystemExit
    warnings.simplefilter("ignore")
    header("Case", "Data", "Ours", "jaxsr", "Faster", "Our test error over its", "Target")
    peak = subprocess.check_output([sys.executable, __file__, "--peak"], text=True).strip()
    row("Stagewise, lazily generated", "100,000,000 × 5", peak, "", "", "", "under 1 GB")
    compare("Stagewise", 100_000, 5, "50×")
    for name in CASES:
        for shape in [(1000, 3), (1000, 20), (100_000, 3), (100_000, 20)]:
            compare(name, *shape, "20×")
