"""The command `predict`."""

from argparse import Namespace
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import dask
import fsspec
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

from .. import parameters
from ..catalogue import load
from ..estimators.regressor import Regressor
from ..execution import concurrency, limit_jobs, progress
from ..storage import replacing
from ..uncertainty.result import BootstrapResult
from .delimited import DATA, KIND
from .paths import identity
from .session import check_output, cluster
from .sources import KEPT, Source


def run(options: Namespace) -> None:
    model = load(options.model)
    if isinstance(model, BootstrapResult):
        raise ValueError(f"{options.model} holds a bootstrap result; predict takes a fitted model.")
    model.set_params(nan_policy=options.nan_policy or model.nan_policy)
    alpha = None if options.interval is None else 1 - parameters.fraction("--interval", options.interval)
    if alpha is not None and alpha >= 0.75:
        raise ValueError(
            f"--interval is the share of rows to cover. For {alpha:.0%}, give --interval {alpha:g}."
        )
    suffix = Path(options.out).suffix.lower()
    if suffix not in (".csv", ".parquet"):
        raise ValueError(f"--out must end in .csv or .parquet, got {options.out}.")
    names = list(model._fit.schema.names)
    source = Source(options.data, names, options.encoding, options.decimal)
    check_output(options.out, source.identities | {identity(*fsspec.url_to_fs(options.model))})
    kept = source.columns(options.keep)
    if clash := {"prediction", "lower", "upper"} & set(kept):
        raise ValueError(f"--keep {clash.pop()} would clash with an output column. Rename it in the data.")
    rows = missing = 0
    with cluster(options.scheduler), replacing(options.out) as file, progress.reporting():
        writer = None
        for table in _predictions(
            source.frame(names, kept, keeps_empty_rows=True), model, kept, alpha, suffix == ".csv"
        ):
            if writer is None:
                writer, schema = (
                    (pyarrow.csv.CSVWriter if suffix == ".csv" else pyarrow.parquet.ParquetWriter)(
                        file, table.schema
                    ),
                    table.schema,
                )
            writer.write_table(table.cast(schema))
            rows += len(table)
            missing += table["prediction"].is_null(nan_is_null=True).to_numpy().sum()
        assert writer is not None
        writer.close()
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
    x = part.loc[part[KIND] == DATA, list(model._fit.schema.names)]
    columns = {name: part[KEPT + name] for name in kept}
    if is_csv:
        columns = {_inert(pd.Series([name]))[0]: _inert(column) for name, column in columns.items()}
    with limit_jobs(1):
        columns["prediction"] = model.predict(x)
        if alpha is not None:
            columns["lower"], columns["upper"] = model.predict_interval(x, alpha)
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
