"""What the commands that read data share: the cluster, and a check on the output."""

from argparse import Namespace
from collections.abc import Collection
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any

import fsspec

from ..catalogue import load
from ..estimators.regressor import Regressor
from .paths import identity


def cluster(address: str | None) -> AbstractContextManager[Any]:
    if address is None:
        return nullcontext()
    try:
        from distributed import Client
    except ImportError:
        raise ImportError("--scheduler needs `distributed`: install this package with that extra.") from None
    return Client(address, timeout=10)


def check_output(out: str, inputs: Collection[str]) -> None:
    """Before the work, not after it."""
    filesystem, path = fsspec.url_to_fs(out)
    if identity(filesystem, path) in inputs:
        raise ValueError(f"--out {out} is also an input, and would be overwritten. Choose another name.")
    if "://" not in out and not Path(path).parent.is_dir():
        raise FileNotFoundError(f"The folder for --out {out} does not exist.")


def fitted_model(options: Namespace) -> Regressor:
    model = load(options.model)
    if not isinstance(model, Regressor):
        raise ValueError(f"{options.model} holds a bootstrap result; {options.command} takes a fitted model.")
    return model.set_params(nan_policy=options.nan_policy or model.nan_policy)


def kinds_of(model: Regressor) -> dict[str, str]:
    """Those of its inputs."""
    return dict(zip(model._schema.names, model._schema.all_kinds, strict=True))
