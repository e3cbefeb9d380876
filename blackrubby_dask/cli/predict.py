"""The command `predict`."""

from argparse import Namespace
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import dask
import fsspec
import numpy as np
import pandas as pd
import pyarrow as pa

from .. import parameters
from ..estimators.regressor import Regressor
from ..execution import concurrency, limit_jobs, progress
from .delimited import DATA, KIND
from .outputs import writer
from .paths import identity
from .session import check_output, cluster, fitted_model, kinds_of
from .sources import KEPT, Source

_PARTS = ("prediction", "lower", "upper")
# An interval that misses so many rows comes from giving alpha in place of the level.
_MISTAKEN_ALPHA = 0.75


def _outputs(model: Regressor, part: str) -> list[str]:
    return [f"{part}_{name}" for name in model.estimators_] if model._fits.targets.is_table else [part]


def run(options: Namespace) -> None:
    model = fitted_model(options)
    alpha = None if options.interval is None else 1 - parameters.fraction("--interval", options.interval)
    if alpha is not None and alpha >= _MISTAKEN_ALPHA:
        raise ValueError(
            f"--interval is the share of rows to cover. For {alpha:.0%}, give --interval {alpha:g}."
        )
    suffix = "/" if options.out.endswith("/") else Path(options.out).suffix.lower()
    if suffix not in (".csv", ".parquet", "/"):
        raise ValueError(f"--out must end in .csv or .parquet, or in / for a folder, got {options.out}.")
    kinds = kinds_of(model)
    source = Source(options.data, list(kinds), options.encoding, options.decimal, options.dates)
    if suffix != "/":
        check_output(options.out, source.identities | {identity(*fsspec.url_to_fs(options.model))})
    kept = source.columns(options.keep)
    if clash := {name for part in _PARTS for name in _outputs(model, part)} & set(kept):
        raise ValueError(f"--keep {clash.pop()} would clash with an output column. Rename it in the data.")
    rows = missing = 0
    with cluster(options.scheduler), writer(options.out, suffix) as write, progress.reporting():
        frame = source.frame(kinds, kept, keeps_empty_rows=True)
        for table in _predictions(frame, model, kept, alpha, suffix == ".csv"):
            write(table)
            rows += len(table)
            missing += table[len(kept)].is_null(nan_is_null=True).to_numpy().sum()
    print(
        f"Wrote {rows:,} predictions to {options.out}"
        + f"; {missing:,} of them are missing, for empty rows, totals or gaps" * bool(missing)
    )


def _predictions(
    frame: Any, model: Regressor, kept: Sequence[str], alpha: float | None, is_csv: bool
) -> Iterator[pa.Table]:
    """A few partitions at a time, in order."""
    parts, step = frame.to_delayed(), 4 * concurrency()
    shared = dask.delayed(model, traverse=False)
    bar = progress.begin("predict", len(parts))
    for start in range(0, len(parts), step):
        tables = dask.compute(
            *[
                dask.delayed(_predict_part)(part, shared, kept, alpha, is_csv)
                for part in parts[start : start + step]
            ]
        )
        if bar is not None:
            bar.update(len(tables))
        yield from tables


def _predict_part(
    part: pd.DataFrame, model: Regressor, kept: Sequence[str], alpha: float | None, is_csv: bool
) -> pa.Table:
    x = part.loc[part[KIND] == DATA, list(model._schema.names)]
    columns = {name: part[KEPT + name] for name in kept}
    if is_csv:
        columns = {_inert(pd.Series([name]))[0]: _inert(column) for name, column in columns.items()}
    with limit_jobs(1):
        results = [model.predict(x), *(() if alpha is None else model.predict_interval(x, alpha))]
    for name, result in zip(_PARTS, results, strict=False):
        columns |= pd.DataFrame(np.asarray(result), x.index, _outputs(model, name)).items()
    # Alone on its line, an empty cell would be a blank line, which readers skip. There it is written as NaN.
    is_nan_null = len(columns) > 1 or not is_csv
    filled = {name: column.reindex(part.index) for name, column in columns.items()}
    return pa.table({name: pa.array(column, from_pandas=is_nan_null) for name, column in filled.items()})


def _inert(column: pd.Series) -> pd.Series:
    """An apostrophe keeps a spreadsheet from running text as a formula."""
    if pd.api.types.is_numeric_dtype(column):
        return column
    text = column.astype("string")
    is_risky = text.str.match(r"[=+\-@\t\r]", na=False) & ~text.str.fullmatch(
        r"[-+]?[\d.,]+([eE][-+]?\d+)?", na=False
    )
    return text.mask(is_risky, "'" + text)
