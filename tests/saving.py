"""A small model of each kind that can be saved. Run this to write the files of the current format."""

from pathlib import Path

import numpy as np
import pandas as pd
import sympy
from helpers import QUICK, quick_fused, quick_rubby, wavy

from blackrubby_dask import BootstrapResult, bootstrap
from blackrubby_dask.additive import QuantileLoss, StagewiseSymbolicRegressor
from blackrubby_dask.storage.records import FORMAT_VERSION

SAVED = Path(__file__).parent / "saved"
X, y = wavy(60)
FRAME = pd.DataFrame(X, columns=["a", "b c", "d"])
KINDS = {name: lambda make=make: make().fit(FRAME, y) for name, make in QUICK.items()} | {
    "learned": lambda: quick_fused(bandwidth=0).fit(FRAME, y),
    "seeded": lambda: quick_rubby(initial_formulas=[sympy.Symbol("a") ** 2], operators={"*", "+"}).fit(
        FRAME, y
    ),
    "quantile": lambda: StagewiseSymbolicRegressor(loss=QuantileLoss(0.7)).fit(FRAME, y),
    "bootstrap_fused": lambda: bootstrap(quick_fused(), FRAME, y, 3, 0),
    "bootstrap_stagewise": lambda: bootstrap(StagewiseSymbolicRegressor(), FRAME, y, 3, 0),
}


def outputs(model):
    if isinstance(model, BootstrapResult):
        return np.array(list(model.predict(FRAME[:5]).values()))
    return np.array([model.predict(FRAME[:5]), *model.predict_interval(FRAME[:5])])


if __name__ == "__main__":
    folder = SAVED / f"v{FORMAT_VERSION}"
    folder.mkdir()
    for kind, make in KINDS.items():
        model = make()
        model.save(folder / f"{kind}.json")
        np.savetxt(folder / f"{kind}.txt", outputs(model))
