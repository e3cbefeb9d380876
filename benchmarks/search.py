"""The formula search against Operon: laws recovered, the evaluator's speed, and scaling over workers."""

import argparse
import multiprocessing
from dataclasses import replace
from functools import partial
from pathlib import Path

import laws
import numpy as np
from common import friedman_rows, header, row, seconds
from distributed import Client

from blackrubby_dask import RubbyRegressor, native
from blackrubby_dask.formula import parse
from blackrubby_dask.formula.tree import fold

OPERON_SYMBOLS = "add,sub,mul,div,square,sqrt,exp,log,sin,cos,tanh,pow,constant,variable"


class Without(RubbyRegressor):
    technique = ""

    def _settings(self):
        return replace(super()._settings(), techniques=set(native.TECHNIQUES) - {self.technique})


def ours(law: laws.Law, noise: float, limit: float = 2.0, technique: str = "", seed: int = 0) -> bool:
    X, y, X_test, y_test = law.data(noise, seed)
    model = Without(limit, n_jobs=1, random_state=seed)
    model.technique = technique
    return law.is_recovered(model.fit(X, y).to_sympy(), X_test, y_test, noise)


def operon(law: laws.Law, noise: float) -> bool:
    """It is spared the size limit."""
    from pyoperon.sklearn import SymbolicRegressor

    X, y, X_test, y_test = law.data(noise)
    budget = {"generations": 10**6, "max_evaluations": 10**9, "max_time": 2, "optimizer_iterations": 5}
    model = SymbolicRegressor(allowed_symbols=OPERON_SYMBOLS, n_threads=1, random_state=0, **budget)
    return laws.is_accurate(model.fit(X, y).predict(X_test), y_test, noise)


def recovered(attempt, chosen: list[laws.Law], processes: int) -> np.ndarray:
    with multiprocessing.Pool(processes) as pool:
        return np.array(pool.map(attempt, chosen, chunksize=1))


def recovery(known: list[laws.Law], processes: int) -> None:
    is_feynman = np.array([law.name.startswith("feynman") for law in known])

    def shares(attempt, **options) -> str:
        found = recovered(partial(attempt, **options), known, processes)
        return f"{found[is_feynman].mean():.0%}, {found[~is_feynman].mean():.0%}"

    header("Recovered on one core: Feynman laws, others", "Ours", "Operon", "Target")
    row("2 s, no noise", shares(ours, noise=0), shares(operon, noise=0), "80%, 70%")
    row("2 s, 1% noise", shares(ours, noise=0.01), shares(operon, noise=0.01), "70%, 65%")
    row("0.2 s, no noise", shares(ours, noise=0, limit=0.2), "", "the best peer's at 2 s")
    row("0.2 s, 1% noise", shares(ours, noise=0.01, limit=0.2), "", "the best peer's at 2 s")
    aside = laws.read(Path(__file__).with_name("own_laws.csv"))
    found = [f"{recovered(partial(ours, noise=noise), aside, processes).mean():.0%}" for noise in (0, 0.01)]
    row(f"2 s, {len(aside)} laws kept aside: no noise, 1% noise", ", ".join(found), "", "")


def ablation(known: list[laws.Law], processes: int, seeds: int) -> None:
    """Only the laws that a brief search misses can tell the techniques apart."""
    known = known + laws.read(Path(__file__).with_name("hard_laws.csv"))
    is_easy = recovered(partial(ours, noise=0, limit=0.15, seed=99), known, processes)
    hard = [law for law, easy in zip(known, is_easy, strict=True) if not easy]

    def shares(technique: str) -> np.ndarray:
        """For each law, the share of seeds that recover it."""
        attempts = (partial(ours, noise=0, technique=technique, seed=seed) for seed in range(seeds))
        return np.mean([recovered(attempt, hard, processes) for attempt in attempts], axis=0)

    header("Without", f"Recovered in 2 s: {len(hard)} hard laws, {seeds} seeds", "Change ± standard error")
    full = shares("")
    row("(nothing)", f"{full.mean():.1%}", "")
    for technique in native.TECHNIQUES:
        found = shares(technique)
        # The laws are fixed, so only the seeds add variance.
        error = np.sqrt((full * (1 - full) + found * (1 - found)).sum() / (seeds - 1)) / len(hard)
        row(technique, f"{found.mean():.1%}", f"{100 * (found - full).mean():+.1f} ± {100 * error:.1f}")


def operon_text(program: native.Program) -> str:
    """Fully bracketed, with Operon's own quick operators for squares and roots."""

    def apply(op: str, *operands: str) -> str:
        if op == "pow" and operands[1] in ("2.0", "0.5"):
            return f"{'square' if operands[1] == '2.0' else 'sqrt'}({operands[0]})"
        signs = {"add": " + ", "sub": " - ", "mul": " * ", "div": " / ", "pow": " ^ "}
        return (
            f"(0 - {operands[0]})"
            if op == "neg"
            else f"({signs[op].join(operands)})"
            if op in signs
            else f"{op}({operands[0]})"
        )

    return fold(
        program, lambda column: f"X{column + 1}", partial(np.format_float_positional, trim="0"), apply
    )


def throughput(known: list[laws.Law]) -> None:
    """The laws, in float32, on one thread, from column-major data."""
    import pyoperon

    names = [f"x{j}" for j in range(10)]
    formulas = [parse(law.formula, names) for law in known]
    formulas = [
        formula for formula in formulas if np.isfinite(formula(np.linspace(0.2, 0.9, 10)[None])).all()
    ]
    header("Evaluator, million values a second", "Ours", "Operon", "Ratio", "Target")
    for rows in (64, 1000, 100_000):
        X = np.asfortranarray(np.random.default_rng(0).uniform(0.2, 0.9, (rows, 10)), np.float32)
        dataset = pyoperon.Dataset(X)
        variables = {variable.Name: variable.Hash for variable in dataset.Variables}
        trees = [pyoperon.InfixParser.Parse(operon_text(formula.program), variables) for formula in formulas]
        for tree, formula in zip(trees, formulas, strict=True):
            np.testing.assert_allclose(
                np.nanmedian(pyoperon.Evaluate(tree, dataset, pyoperon.Range(0, rows)) / formula(X)), 1, 1e-3
            )
        programs = [formula.program for formula in formulas]
        copies = max(1, 10_000 // rows)
        trees, packed = trees * copies, native.Programs.pack(programs * copies)
        out = np.empty(len(trees) * rows, np.float32)
        theirs = seconds(partial(pyoperon.EvaluateTrees, trees, dataset, pyoperon.Range(0, rows), out, 1), 9)
        mine = seconds(partial(packed.evaluate, X, np.float32, out.reshape(-1, rows).T), 9)
        rates = (f"{len(out) / time / 1e6:.0f}" for time in (mine, theirs))
        row(f"{len(programs)} laws, {rows:,} rows", *rates, f"{theirs / mine:.1f}×", "1.5×")


def scaling() -> None:
    X, y = friedman_rows(1000)
    rates = []
    for workers in (1, 2):
        with Client(n_workers=workers, threads_per_worker=1, dashboard_address=None):
            RubbyRegressor(1.0).fit(X, y)
            model = RubbyRegressor(8.0).fit(X, y)
        rates.append(model.n_candidates_ / model.fit_seconds_)
    header("Candidates a second", "Two workers", "One worker", "Ratio", "Target")
    row("Friedman #1, 8 s", f"{rates[1]:,.0f}", f"{rates[0]:,.0f}", f"{rates[1] / rates[0]:.2f}×", "1.8×")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds laws.csv")
    parser.add_argument(
        "--processes", type=int, default=2, help="laws tried at once; at most one for each core"
    )
    parser.add_argument(
        "--ablation", type=int, metavar="SEEDS", help="only switch off each technique in turn"
    )
    arguments = parser.parse_args()
    all_laws = laws.read(arguments.data / "laws.csv")
    if arguments.ablation:
        ablation(all_laws, arguments.processes, arguments.ablation)
    else:
        recovery(all_laws, arguments.processes)
        throughput(all_laws)
        scaling()
