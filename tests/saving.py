"""A small model of each kind that can be saved. Run this to write the files of the current format."""

from pathlib import Path

import numpy as np
import pandas as pd
import sympy
from helpers import QUICK, quick_fused, quick_rubby, wavy

from blackrubby_dask import BootstrapResult, FormulaRegressor, bootstrap
from blackrubby_dask.additive import QuantileLoss, StagewiseSymbolicRegressor
from blackrubby_dask.storage.records import FORMAT_VERSION

SAVED = Path(__file__).parent / "saved"
X, y = wavy(60)
FRAME = pd.DataFrame(X, columns=["a", "b c", "d"])
RICH = FRAME.assign(
    site=[f"s{k % 15}" for k in range(60)], day=pd.date_range("2024", periods=60, freq="29h", tz="CET")
)
RICH_TARGET = y + np.arange(60) % 15 + np.arange(60) / 10


def patched():
    inputs = np.random.default_rng(0).random((2500, 1))
    frame = pd.DataFrame(inputs * 4 - 2, columns=["a"])
    return quick_fused(bandwidth=0, use_symbolic=False, patch_megabytes=0.02).fit(
        frame, np.sin(300 * inputs[:, 0])
    )


def skewed():
    inputs, target = wavy(300, noise=0.3)
    return pd.DataFrame(inputs, columns=FRAME.columns), np.exp(target + (inputs[:, 1] > 0))


KINDS = {name: lambda make=make: make().fit(FRAME, y) for name, make in QUICK.items()} | {
    "learned": lambda: quick_fused(bandwidth=0).fit(FRAME, y),
    "seeded": lambda: quick_rubby(initial_formulas=[sympy.Symbol("a") ** 2], operators={"*", "+"}).fit(
        FRAME, y
    ),
    "labelled": lambda: quick_fused().fit(RICH, RICH_TARGET),
    "targets": lambda: StagewiseSymbolicRegressor().fit(RICH, pd.DataFrame({"u": y, "v": RICH_TARGET})),
    "patched": patched,
    "blended": lambda: quick_fused(bandwidth=0, use_symbolic=False).fit(*skewed()),
    "form": lambda: FormulaRegressor("k*sin(w*a) + m", per={"m": "site"}).fit(RICH, RICH_TARGET),
    "units": lambda: quick_rubby(units={"a": "m"}, operators=["*", {"soft": "x/sqrt(1 + x**2)"}]).fit(
        FRAME, y
    ),
    "bootstrap_form": lambda: bootstrap(FormulaRegressor("k*sin(w*a)"), FRAME, y, 3, 0),
    "quantile": lambda: StagewiseSymbolicRegressor(loss=QuantileLoss(0.7)).fit(FRAME, y),
    "bootstrap_fused": lambda: bootstrap(quick_fused(), FRAME, y, 3, 0),
    "bootstrap_stagewise": lambda: bootstrap(StagewiseSymbolicRegressor(), FRAME, y, 3, 0),
}


def outputs(model):
    if isinstance(model, BootstrapResult):
        return np.array(list(model.predict(FRAME[:5]).values()))
    return np.array([model.predict(RICH[:5]), *model.predict_interval(RICH[:5])]).reshape(3, -1)


if __name__ == "__main__":
    folder = SAVED / f"v{FORMAT_VERSION}"
    folder.mkdir(exist_ok=True)
    for kind, make in KINDS.items():
        model = make()
        model.save(folder / f"{kind}.json")
        np.savetxt(folder / f"{kind}.txt", outputs(model))
