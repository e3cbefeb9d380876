"""Formulas from measured data: physical laws under noise, outliers and few rows, and real curves."""

import argparse
import json
import multiprocessing
import warnings
import zlib
from functools import partial
from pathlib import Path

import laws
import numpy as np
import sympy
from common import header, row
from scipy.optimize import curve_fit

from blackrubby_dask import RubbyRegressor

# Rows, relative noise, the share of outliers, and the relative error that counts as recovered.
CONDITIONS = {
    "exact": (1000, 0, 0, 1e-6),
    "with 1% relative noise": (1000, 0.01, 0, 0.005),
    "with 3% outliers too": (1000, 0.01, 0.03, 0.005),
    "on 30 rows": (30, 0.01, 0, 0.02),
}
# Semi-major axes in astronomical units and periods in days, of Mercury to Saturn, as Kepler had them.
KEPLER = [0.389, 0.724, 1, 1.524, 5.2, 9.51], [87.77, 224.7, 365.25, 686.95, 4332.62, 10759.2]


def draw(law: laws.Law, count: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    columns = []
    for kind, low, high, signs in (spec.split(":") for spec in law.ranges.split()):
        low, high, size = float(low), float(high), 20 * count
        values = (
            np.exp(rng.uniform(np.log(low), np.log(high), size))
            if kind == "log"
            else rng.uniform(low, high, size)
        )
        columns.append(
            (np.floor(values) if kind == "whole" else values)
            * rng.choice([int(sign + "1") for sign in signs], size)
        )
    X = np.column_stack(columns)
    y = laws.evaluate(sympy.sympify(law.formula), X)
    kept = np.flatnonzero((np.abs(y) > 1.2e-38) & (np.abs(y) < 3.4e38))[:count]
    return X[kept], y[kept]


def recover(law: laws.Law, condition: str, seed: int, limit: float = 2.0) -> tuple[bool, str]:
    count, noise, outliers, tolerance = CONDITIONS[condition]
    rng = np.random.default_rng([zlib.crc32(law.name.encode()), seed])
    (X, y), (X_test, y_test) = draw(law, count, rng), draw(law, 2000, rng)
    y = y * (1 + noise * rng.standard_normal(len(y)))
    swapped = rng.choice(len(y), round(outliers * len(y)), replace=False)
    y[swapped] = y[np.roll(swapped, 1)]
    model = RubbyRegressor(limit, n_jobs=1, random_state=seed).fit(X, y)
    is_accurate = np.mean(np.abs(model.predict(X_test) / y_test - 1) < tolerance) >= 0.9
    return is_accurate and law.is_small(model.to_sympy()), f"{model.formula_.to_text(4)}   [{model.noise_}]"


def curve(item: tuple[str, dict]) -> dict:
    """Five-fold mean absolute errors, of the search and of the known form. Extreme rows always train."""
    name, known = item
    X, y = np.column_stack(list(known["X"].values())), np.array(known["y"])
    symbols = {text: sympy.Symbol(text) for text in [*known["X"], *known["value"]]}
    form = sympy.lambdify(list(symbols.values()), sympy.sympify(known["formula"], symbols))
    free = np.setdiff1d(np.arange(len(y)), [*X.argmin(axis=0), *X.argmax(axis=0)])
    ours = theirs = covered = 0.0
    for held in filter(len, np.array_split(np.random.default_rng(0).permutation(free), 5)):
        train = np.setdiff1d(np.arange(len(y)), held)
        model = RubbyRegressor(n_jobs=1).fit(X[train], y[train])
        constants = curve_fit(
            lambda X, *c: form(*X.T, *c), X[train], y[train], list(known["value"].values()), maxfev=50_000
        )[0]
        lower, upper = model.predict_interval(X[held])
        ours += np.abs(model.predict(X[held]) - y[held]).sum()
        theirs += np.abs(form(*X[held].T, *constants) - y[held]).sum()
        covered += np.sum((lower <= y[held]) & (y[held] <= upper)) / len(free)
    model, ordered = RubbyRegressor(n_jobs=1).fit(X, y), X[np.lexsort(X.T[::-1])]
    path = (ordered[:-1, None] + np.linspace(0, 1, 200)[:, None] * np.diff(ordered, axis=0)[:, None]).reshape(
        -1, X.shape[1]
    )
    values = model.predict(path)
    is_wild = not (np.abs(values - (y.max() + y.min()) / 2) <= np.ptp(y)).all()
    return {
        "name": name,
        "ratio": ours / theirs,
        "wild": is_wild,
        "covered": covered,
        "model": model,
        "X": X,
        "y": y,
        "path": path,
    }


def draw_curves(results: list[dict], file: Path) -> None:
    from matplotlib import pyplot

    figure, panels = pyplot.subplots(5, 4, figsize=(18, 15), layout="constrained")
    for ax, result in zip(panels.flat, results, strict=False):
        model, X, path = result["model"], result["X"], result["path"]
        ax.plot(X[:, 0], result["y"], "o", markersize=3)
        inputs, style = (path, "-") if X.shape[1] == 1 else (X, "+")
        ax.plot(inputs[:, 0], model.predict(inputs), style)
        ax.set_title(
            f"{result['name']}: {result['ratio']:.2f}\n{model.formula_.to_text(3)}", fontsize=9, wrap=True
        )
    figure.savefig(file, dpi=90)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds physical_laws.csv and curves.json")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--plot", type=Path, help="a picture of the curves with their formulas")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    sets = [
        laws.read(path)
        for path in (options.data / "physical_laws.csv", Path(__file__).with_name("own_physical_laws.csv"))
    ]
    observed = [
        item for item in json.loads((options.data / "curves.json").read_text()).items() if item[1]["observed"]
    ]
    header("What", "Result", "Laws kept aside")
    with multiprocessing.Pool(2) as pool:
        for condition in CONDITIONS:
            found = (
                pool.map(partial(recover, condition=condition, seed=options.seed), each, chunksize=1)
                for each in sets
            )
            row(
                f"Physical laws in 2 s: {condition}",
                *(f"{np.mean([is_found for is_found, _ in each]):.0%}" for each in found),
            )
        results = pool.map(curve, observed, chunksize=1)
    row(
        "Real curves: error over the known form's",
        f"{np.exp(np.mean([np.log(r['ratio']) for r in results])):.2f}",
        "",
    )
    row("Real curves that are wild", f"{sum(r['wild'] for r in results)} of {len(results)}", "")
    row("Real curves: coverage of 90% intervals", f"{np.mean([r['covered'] for r in results]):.0%}", "")
    row("Kepler's six planets", RubbyRegressor().fit(*KEPLER).formula_, "")
    if options.plot:
        draw_curves(results, options.plot)


if __name__ == "__main__":
    main()
