"""FormulaRegressor beside SciPy's curve_fit; its intervals' coverage; and what units are worth."""

import json
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import sympy
from common import header, peak_memory, row, run_parts, seconds
from scipy.optimize import curve_fit

from blackrubby_dask import FormulaRegressor, RubbyRegressor

DECAY = "a*exp(-b*x0) + c*x0/(d + x0) + g"


def as_function(text: str, columns, constants):
    symbols = {name: sympy.Symbol(name) for name in [*columns, *constants]}
    function = sympy.lambdify(list(symbols.values()), sympy.sympify(text, symbols))
    return lambda X, *values: function(*X.T, *values)


def curves(data: Path) -> None:
    results = []
    for curve in json.loads((data / "curves.json").read_text()).values():
        X, y, expected = pd.DataFrame(curve["X"]), np.array(curve["y"]), pd.Series(curve["value"])
        function = as_function(curve["formula"], X, expected.index)
        least = np.sum((function(X.to_numpy(), *expected) - y) ** 2) * 1.0001 + 1e-22
        model = FormulaRegressor(curve["formula"])
        taken = seconds(partial(model.fit, X, y))
        try:
            theirs = function(X.to_numpy(), *curve_fit(function, X.to_numpy(), y, np.ones(len(expected)))[0])
        except RuntimeError:
            theirs = np.nan
        found = FormulaRegressor(curve["formula"], curve["start"]).fit(X, y).constants_
        misses = [
            (found[part] / pd.Series(curve[part]) - 1).abs().max() * curve["certified"]
            for part in ("value", "std_error")
        ]
        results.append(
            [*(np.sum((each - y) ** 2) <= least for each in (model.predict(X), theirs)), taken, *misses]
        )
    ours, theirs, times, values, errors = np.transpose(results)
    print(f"Without starting values: {ours.sum():.0f} of {len(ours)}, in at most {times.max():.2f} s.")
    print(f"curve_fit: {theirs.sum():.0f}.")
    print(
        f"From NIST's starts, digits: {-np.log10(values.max()):.1f}; of errors {-np.log10(errors.max()):.1f}."
    )


def many_rows(_: Path) -> None:
    rng, truth = np.random.default_rng(0), [3, 1.5, 2, 4, 0.5]
    x, function = rng.uniform(0, 10, (10**7, 1)), as_function(DECAY, ["x0"], "abcdg")
    y = np.concatenate([function(part, *truth) + rng.normal(0, 0.1, len(part)) for part in np.split(x, 100)])
    before, ours = peak_memory(), seconds(lambda: FormulaRegressor(DECAY).fit(x, y), 3)
    print(f"Five constants on 10 million rows: {ours:.2f} s, and {peak_memory() - before:.0f} MB more.")
    theirs = seconds(lambda: curve_fit(function, x, y, 1.3 * np.array(truth)))
    print(f"curve_fit, started within 30%: {theirs:.1f} s, or {theirs / ours:.1f}× that.")


def coverage(_: Path) -> None:
    header("Rows, groups", "Coverage of Vm", "Of K")
    rng, truth = np.random.default_rng(0), np.array([200, 1.5])
    for rows, count in ((12, 0), (200, 0), (80, 8), (400, 40)):
        covered = []
        for _ in range(1000):
            x, groups = rng.uniform(0.1, 8, rows), np.arange(rows) % count if count else None
            own = truth * (1 + 0.1 * rng.standard_normal((count, 2))[groups]) if count else truth[None]
            y = own[:, 0] * x / (own[:, 1] + x) + rng.normal(0, 8, rows)
            table = FormulaRegressor("Vm*x0/(K + x0)").fit(x, y, groups=groups).constants_
            covered.append((table["lower"] < truth) & (truth < table["upper"]))
        row(f"{rows}, {count or 'none'}", *(f"{share:.1%}" for share in np.mean(covered, axis=0)))


def units(_: Path, seeds: int = 2) -> None:
    """A law is missed unless it is small, and within 5% on nine in ten rows of a wider range."""
    misses = {"without": [], "with": []}
    for law in pd.read_csv(Path(__file__).with_name("unit_laws.csv")).itertuples():
        known = {f"x{k}": unit for k, unit in enumerate(law.units.split(";"))}
        function = as_function(law.formula, known, [])
        size = sum(1 for _ in sympy.preorder_traversal(sympy.sympify(law.formula)))
        for seed in range(seeds):
            rng = np.random.default_rng([seed, law.Index])
            X, new = rng.uniform(1, 5, (15, len(known))), rng.uniform(0.7, 7, (500, len(known)))
            y = function(X) * (1 + 0.03 * rng.standard_normal(15))
            for name, given in (
                ("without", {}),
                ("with", {"units": known, "target_units": law.target_units}),
            ):
                model = RubbyRegressor(random_state=seed, **given).fit(X, y)
                is_close = np.mean(np.abs(model.predict(new) / function(new) - 1) < 0.05) >= 0.9
                misses[name] += [] if is_close and model.formula_.size <= 2 * size + 6 else [law.name]
    for name, laws in misses.items():
        print(f"Missed {name} units: {len(laws)} of {20 * seeds}: {', '.join(laws)}.")


if __name__ == "__main__":
    run_parts(__doc__, "curves.json", many_rows, curves, coverage, units)
