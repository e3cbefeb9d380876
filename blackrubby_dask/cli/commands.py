"""What each command does."""

import ast
import os
from argparse import Namespace
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any

import dask
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

from .. import parameters
from ..catalogue import ESTIMATORS, load
from ..estimators.blackrubby import BlackRubbyRegressor
from ..estimators.regressor import Regressor
from ..estimators.rubby import RubbyRegressor
from ..execution import concurrency, limit_jobs, progress
from ..storage import replacing
from ..uncertainty.result import BootstrapResult
from .names import fold
from .sources import DRAW, Source, location

# Smaller data is parsed once and kept, instead of once in every pass.
_IN_MEMORY_BYTES = 2**27


def _cluster(address: str | None) -> AbstractContextManager[Any]:
    if address is None:
        return nullcontext()
    try:
        from distributed import Client
    except ImportError:
        raise ImportError("--scheduler needs `distributed`: install this package with that extra.") from None
    return Client(address, timeout=10)


def _estimator(options: Namespace) -> Regressor:
    estimator = ESTIMATORS[options.estimator](nan_policy=options.nan_policy or "raise")
    for setting in options.param:
        name, equals, text = setting.partition("=")
        if not equals or name not in estimator.get_params():
            raise ValueError(
                f"--param {setting}: expected NAME=VALUE, with NAME among "
                f"{', '.join(estimator.get_params())}."
            )
        try:
            value = ast.literal_eval(
                {"true": "True", "false": "False", "none": "None"}.get(text.lower(), text)
            )
        except (ValueError, SyntaxError):
            value = text
        estimator.set_params(**{name: value})
    estimator._learner()
    return estimator


def _columns(source: Source, given: Sequence[str]) -> list[str]:
    """Names stand apart, or in one list with commas."""
    known = set(map(fold, source.names))
    return list(
        dict.fromkeys(
            source.find(name)
            for item in given
            for name in ([item] if fold(item) in known else item.split(","))
        )
    )


def _check_output(out: str, inputs: Sequence[str]) -> None:
    """Before the work, not after it."""
    if os.path.realpath(location(out)) in {os.path.realpath(location(path)) for path in inputs}:
        raise ValueError(f"--out {out} is also an input, and would be overwritten. Choose another name.")
    if "://" not in out and not Path(location(out)).parent.is_dir():
        raise FileNotFoundError(f"The folder for --out {out} does not exist.")


def fit(options: Namespace) -> None:
    estimator = _estimator(options)
    holdout = options.holdout and parameters.fraction("--holdout", options.holdout)
    source = Source(options.data, [options.target, *options.columns], options.encoding, options.decimal)
    _check_output(options.out, list(source.urls))
    target, weight = source.find(options.target), options.weight and source.find(options.weight)
    excluded = {target, weight, *_columns(source, options.drop)}
    inputs = [name for name in _columns(source, options.columns) or source.names if name not in excluded]
    if not inputs:
        raise ValueError(f"No columns are left to predict {target!r} from.")
    with _cluster(options.scheduler):
        frame = source.frame([*inputs, target, *([weight] if weight else [])])
        if source.size <= _IN_MEMORY_BYTES:
            frame = frame.compute()
        weights, is_held = frame[weight] if weight else 1.0, frame[DRAW] < holdout
        cells = frame.map_partitions(np.isfinite) if dask.is_dask_collection(frame) else np.isfinite(frame)
        is_finite = cells.all(axis=1)
        # The fit never looks at the held rows, so they are checked here, before the work.
        broken, held = dask.compute((~cells).sum(), (is_held & is_finite & (weights > 0)).sum())
        if broken.any() and estimator.nan_policy == "raise":
            raise ValueError(
                f"Column {broken.idxmax()!r} has {broken.max():,} non-finite values (empty, NaN or "
                "infinite). Fill them in, or add --nan-policy omit to leave such rows out."
            )
        estimator.fit(frame[inputs], frame[target], ~(is_held & is_finite) * weights)
        score = ""
        if held > 1:
            r2 = estimator.score(frame[inputs], frame[target], is_held * weights)
            score = f"Held-out R²: {r2:.4f}, on {held:,} rows that the fit did not see\n"
    estimator.save(options.out)
    print(f"{_describe(estimator)}\n{score}Saved to {options.out}")


def predict(options: Namespace) -> None:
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
    _check_output(options.out, [*source.urls, options.model])
    kept = _columns(source, options.keep)
    if clash := {"prediction", "lower", "upper"} & set(kept):
        raise ValueError(f"--keep {clash.pop()} would clash with an output column. Rename it in the data.")
    rows = 0
    with _cluster(options.scheduler), replacing(options.out) as file, progress.reporting():
        writer = None
        for table in _predictions(source.frame(names, kept), model, kept, alpha, suffix == ".csv"):
            if writer is None:
                writer, schema = (
                    (pyarrow.csv.CSVWriter if suffix == ".csv" else pyarrow.parquet.ParquetWriter)(
                        file, table.schema
                    ),
                    table.schema,
                )
            writer.write_table(table.cast(schema))
            rows += len(table)
        assert writer is not None
        writer.close()
    print(f"Wrote {rows:,} predictions to {options.out}")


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
    x = part[list(model._fit.schema.names)]
    columns = {name: part[DRAW + name] for name in kept}
    if is_csv:
        columns = {_inert(pd.Series([name]))[0]: _inert(column) for name, column in columns.items()}
    with limit_jobs(1):
        columns["prediction"] = model.predict(x)
        if alpha is not None:
            columns["lower"], columns["upper"] = model.predict_interval(x, alpha)
    return pa.table({name: pa.array(column, from_pandas=True) for name, column in columns.items()})


def _inert(column: pd.Series) -> pd.Series:
    """An apostrophe keeps a spreadsheet from running text as a formula."""
    if pd.api.types.is_numeric_dtype(column):
        return column
    text = column.astype("string")
    is_risky = text.str.match(r"[=+\-@\t\r]", na=False) & ~text.str.fullmatch(
        r"[-+]?[\d.,]+([eE][-+]?\d+)?", na=False
    )
    return text.mask(is_risky, "'" + text)


def show(options: Namespace) -> None:
    print(_describe(load(options.model)))


def _describe(model: Any) -> str:
    if isinstance(model, BootstrapResult):
        return repr(model)
    lines = [
        model.summary()
        if isinstance(model, BlackRubbyRegressor)
        else f"{type(model).__name__}: {model.n_samples_:,} rows\n  y = {model.formula_}"
    ]
    if isinstance(model, RubbyRegressor):
        lines += [
            f"  {'*' if row.chosen else ' '} size {row.size:2}  loss {row.loss:.2e}  {row.formula.to_text(5)}"
            for row in model.pareto_front_.itertuples()
        ]
    lines.append(f"  inputs: {', '.join(model._fit.schema.names)}")
    return "\n".join(
        lines + [f"  left out {model.n_omitted_:,} rows with missing values"] * bool(model.n_omitted_)
    )
