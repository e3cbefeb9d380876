"""Test error and fit time on real tables: BlackRubbyRegressor, the original and LightGBM, all untuned."""

import argparse
import warnings
from functools import partial
from pathlib import Path

import lightgbm
import numpy as np
from blackrubby import BlackRubbyRegressor as Original
from common import friedman, friedman_rows, header, real_table, relative_error, row, seconds

from blackrubby_dask import BlackRubbyRegressor


class Boosted(lightgbm.LGBMRegressor):
    def fit(self, X, y):
        split = int(0.85 * len(y))
        stop = lightgbm.early_stopping(50, verbose=False)
        return super().fit(X[:split], y[:split], eval_set=[(X[split:], y[split:])], callbacks=[stop])


def accuracy(folder: Path, seed: int) -> None:
    header("Table", "Training shape", "Ours", "Original", "LightGBM")
    errors = []
    for path in sorted(folder.glob("uci/*/")):
        X, y, X_test, y_test = real_table(folder, path.name, seed)
        models = (
            BlackRubbyRegressor(),
            Original(),
            Boosted(n_estimators=2000, learning_rate=0.05, min_child_samples=10, verbose=-1),
        )
        times = [seconds(partial(model.fit, X, y)) for model in models]
        errors.append([relative_error(model.predict(X_test), y_test) for model in models])
        row(
            path.name,
            f"{len(X):,} × {X.shape[1]}",
            *(f"{e:.3f} ({t:.1f} s)" for e, t in zip(errors[-1], times, strict=True)),
        )
    means = np.exp(np.log(errors).mean(axis=0))
    row("geometric mean", "", *(f"{mean:.3f}" for mean in means))
    row("ours over theirs", "", "", *(f"{means[0] / mean:.2f}×" for mean in means[1:]))
    row("the same, worst table", "", "", *(f"{max(e[0] / e[k] for e in errors):.2f}×" for k in (1, 2)))


def speed() -> None:
    header("Default fit", "Ours", "Original", "Ours over its", "Target")
    for rows, goal in ((100, "1×"), (1000, "1×"), (10_000, "0.5×"), (10**6, "1×")):
        X, smooth = friedman_rows(rows)
        # No formula explains the second target, so every stage of the fit runs.
        for name, y in (
            ("Friedman #1", smooth),
            ("with steps added", smooth + 5 * (np.floor(4 * X[:, 5] * X[:, 6]) % 2)),
        ):
            times = [
                seconds(partial(model.fit, X, y), 3 if rows < 10**6 else 1)
                for model in (BlackRubbyRegressor(), Original())
            ]
            row(
                f"{rows:,} × 10, {name}",
                *(f"{time:.2f} s" for time in times),
                f"{times[0] / times[1]:.2f}×",
                goal,
            )
    X = np.random.default_rng(0).random((6000, 2000))
    y = friedman(X) + np.random.default_rng(1).standard_normal(len(X))
    model = BlackRubbyRegressor()
    taken = seconds(partial(model.fit, X[:5000], y[:5000]))
    error = relative_error(model.predict(X[5000:]), y[5000:])
    print(f"5,000 × 2,000 takes {taken:.1f} s, for an error of {error:.3f}.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds uci/")
    parser.add_argument("--seed", type=int, default=0, help="of the split")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    accuracy(arguments.data, arguments.seed)
    speed()
