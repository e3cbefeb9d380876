"""The bootstrap's cost and accuracy, and the coverage of prediction intervals."""

import argparse
from collections import Counter
from pathlib import Path

import dask.array as da
import numpy as np
from additive import problem
from common import friedman, friedman_rows, header, race, real_table, row, seconds

from blackrubby_dask import BlackRubbyRegressor, RubbyRegressor, SymbolicRegressor, bootstrap
from blackrubby_dask.additive import StagewiseSymbolicRegressor, bootstrap_additive


def speed() -> None:
    import jaxsr.additive as peer

    X, y = problem(5000, 5, 0)
    peer.StagewiseSymbolicRegressor(5).fit(X, y)
    theirs = seconds(lambda: peer.bootstrap_additive(peer.StagewiseSymbolicRegressor(5), X, y, 20, 0))
    race(
        "20 resamples of 5,000 × 5; jaxsr",
        seconds(lambda: bootstrap_additive(StagewiseSymbolicRegressor(5), X, y, 20, 0), 5),
        theirs,
        "100×",
    )
    cost(
        "Stagewise, 1,000 resamples of 10 million rows",
        StagewiseSymbolicRegressor(5),
        problem(10**7, 5, 0),
        1000,
        5,
    )
    cost("BlackRubby, 200 resamples of 1 million rows", BlackRubbyRegressor(), friedman_rows(10**6), 200, 2)


def cost(what: str, model, data: tuple[np.ndarray, np.ndarray], count: int, most: int) -> None:
    X, y = (da.from_array(part, (500_000, -1)[: part.ndim], name=False) for part in data)
    fit, resamples = seconds(lambda: model.fit(X, y)), seconds(lambda: bootstrap(model, X, y, count, 0))
    row(
        f"{what}; one fit",
        f"{resamples:.3g} s",
        f"{fit:.3g} s",
        f"{resamples / fit:.2f}× one fit",
        f"at most {most}×",
    )


def simulate(rows: int, kind: str, seed: int) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
    rng = np.random.default_rng(seed)
    X, noise, groups = rng.uniform(-1, 1, (rows, 3)), rng.standard_normal(rows), None
    if kind == "uneven":
        noise *= 0.2 + 2 * np.abs(X[:, 0])
    if kind == "grouped":
        groups = np.arange(rows) % max(rows // 50, 40)
        X[:, 2] = rng.uniform(-1, 1, rows)[groups]
        noise += rng.standard_normal(rows)[groups]
    return X, 1 + 3 * X[:, 0] + 2 * X[:, 1] ** 2 - 2 * X[:, 2] + 0.3 * noise, groups


def spread() -> None:
    points = np.random.default_rng(0).uniform(-0.9, 0.9, (50, 3))
    models = {
        "BlackRubby": BlackRubbyRegressor(128, alpha=0.1, bandwidth=2.0, use_symbolic=False),
        "sparse": SymbolicRegressor(4, include_transcendental=False, strategy="exhaustive"),
    }
    for name, model in models.items():
        for rows in (200, 20_000):
            ratios = []
            for kind in ("even", "uneven", "grouped"):
                sets = [simulate(rows, kind, seed) for seed in range(100)]
                truth = np.std([model.fit(X, y).predict(points) for X, y, _ in sets], axis=0)
                found = [
                    bootstrap(model, X, y, 200, 0, groups=groups).predict(points)["std"]
                    for X, y, groups in sets[:8]
                ]
                ratios.append(f"{np.mean(found / truth):.2f}")
            row(
                f"`std` over the true spread, {name}, {rows:,} rows: even, uneven, grouped",
                ", ".join(ratios),
                "",
                "",
                "0.8 to 1.2",
            )


def inclusion() -> None:
    X, y = problem(2000, 5, 0)
    y = y + np.random.default_rng(1).standard_normal(2000)
    model = StagewiseSymbolicRegressor(3)
    counts = Counter()
    rng = np.random.default_rng(2)
    for rows in rng.integers(2000, size=(1000, 2000)):
        # Exact copies would count as one row.
        model.fit(X[rows] + 1e-9 * rng.random(X.shape), y[rows])
        counts.update({name for term in model.terms_ for name in term.selected_features_})
    shares = bootstrap(model, X, y, 1000, 0).inclusion_probabilities
    gap = max(abs(shares.get(name, 0) - counts[name] / 1000) for name in {*shares, *counts})
    row(
        "Largest gap in inclusion probability; a plain loop, 1,000 resamples each",
        f"{gap:.3f}",
        "",
        "",
        "sampling error, up to 0.045",
    )


def covered(model, X: np.ndarray, y: np.ndarray, X_test: np.ndarray, y_test: np.ndarray) -> np.ndarray:
    lower, upper = model.fit(X, y).predict_interval(X_test)
    return (lower <= y_test) & (y_test <= upper)


def coverage(folder: Path | None) -> None:
    def noisy(rows: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
        X, y = friedman_rows(rows, seed=seed)
        return X, friedman(X) + (y - friedman(X)) * (0.3 + 2 * X[:, 3])

    for model in (
        BlackRubbyRegressor(),
        BlackRubbyRegressor(use_symbolic=False),
        RubbyRegressor(generations=34),
        StagewiseSymbolicRegressor(),
    ):
        name = " ".join(repr(model).split())
        plan = ((100, 16), (400, 8), (5000, 2))
        shares = [
            np.mean([covered(model, *noisy(rows, seed), *noisy(3000, 99)) for seed in range(seeds)])
            for rows, seeds in plan
        ]
        row(
            f"90% intervals, `{name}`: 100, 400, 5,000 rows",
            ", ".join(f"{share:.1%}" for share in shares),
            "",
            "",
            "88% to 92%",
        )
        if folder and "use_symbolic" not in name:
            pooled = np.concatenate(
                [covered(model, *real_table(folder, path.name)) for path in sorted(folder.glob("uci/*/"))]
            )
            row("The same, pooled over the real tables", f"{pooled.mean():.1%}", "", "", "88% to 92%")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, nargs="?", help="the folder that holds uci/")
    folder = parser.parse_args().data
    header("What; against", "Ours", "Other", "Ratio", "Target")
    speed()
    spread()
    inclusion()
    coverage(folder)
