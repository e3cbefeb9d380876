"""The command `fit`."""

import ast
import warnings
from argparse import Namespace
from typing import Any

import dask
import numpy as np
import pandas as pd

from .. import parameters
from ..catalogue import ESTIMATORS
from ..data.kinds import LABEL, NUMBER
from ..estimators.formula import FormulaRegressor
from ..estimators.regressor import Regressor
from .delimited import DATA, KIND
from .paths import note
from .session import check_output, cluster
from .sources import DRAW, KEPT, Source

# Smaller data is parsed once and kept, instead of once in every pass.
_IN_MEMORY_BYTES = 2**27


def _estimator(options: Namespace) -> Regressor:
    kind = options.estimator or ("formula" if options.formula else "blackrubby")
    if options.formula and kind != "formula":
        raise ValueError(f"--formula fits that formula, so it cannot go with --estimator {kind}.")
    estimator = FormulaRegressor(options.formula) if kind == "formula" else ESTIMATORS[kind]()
    estimator.set_params(nan_policy=options.nan_policy or estimator.nan_policy)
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


def _by_label(labels: Any) -> Any:
    """A uniform number for each row, which all rows of a label share."""
    if dask.is_dask_collection(labels):
        return labels.map_partitions(_by_label, meta=(None, np.float64))
    return pd.util.hash_pandas_object(labels.astype(str), index=False) / 2.0**64


def _faults(frame: pd.DataFrame, learned: list[str]) -> pd.DataFrame:
    """The cells that are infinite, or missing in a column whose gaps are not learned."""
    faults = frame.isna() & ~frame.columns.isin(learned)
    return faults | np.isinf(frame.select_dtypes(np.float64)).reindex(columns=frame.columns, fill_value=False)


def run(options: Namespace) -> None:
    estimator = _estimator(options)
    holdout = options.holdout and parameters.fraction("--holdout", options.holdout)
    source = Source(
        options.data, [*options.target, *options.columns], options.encoding, options.decimal, options.dates
    )
    check_output(options.out, source.identities)
    targets, weight = list(map(source.find, options.target)), options.weight and source.find(options.weight)
    group = options.groups and source.find(options.groups)
    # A formula may give each group its own constant.
    excluded = {
        *targets,
        weight,
        None if isinstance(estimator, FormulaRegressor) else group,
        *source.columns(options.drop),
    } | (set() if options.columns else source.constant_folders)
    inputs = [name for name in source.columns(options.columns) or source.names if name not in excluded]
    if isinstance(estimator, FormulaRegressor):
        inputs = estimator._inputs_among(inputs, [name for name in excluded if name])
    if not inputs:
        raise ValueError(f"No columns are left to predict {targets[0]!r} from.")
    labels, target = source.columns(options.labels), targets if len(targets) > 1 else targets[0]
    kinds = {name: LABEL if name in labels else source.kind(name) for name in inputs}
    kinds |= dict.fromkeys([*targets, *[weight] * bool(weight)], NUMBER)
    with cluster(options.scheduler), warnings.catch_warnings():
        # The report counts them.
        warnings.filterwarnings("ignore", ".* rows have no target")
        frame = source.frame(kinds, [group] if group else [])
        if source.size <= _IN_MEMORY_BYTES:
            frame = frame.compute()
        groups = frame.pop(KEPT + group) if group else None
        is_data, is_held = (
            frame[KIND] == DATA,
            (frame[DRAW] if groups is None else _by_label(groups)) < holdout,
        )
        weights = frame[weight].where(is_data, 0) if weight else is_data * 1.0
        checked = [name for name, kind in kinds.items() if kind != LABEL]
        learned = [name for name in checked if name != weight] if estimator.nan_policy == "learn" else []
        faults = (frame[checked].map_partitions if dask.is_dask_collection(frame) else frame[checked].pipe)(
            _faults, learned
        )
        is_finite = ~faults.any(axis=1) & frame[targets].notnull().any(axis=1)
        # The fit never looks at the held rows, so they are checked here, before the work.
        broken, held, totals = dask.compute(
            faults[is_data].sum(), (is_held & is_finite & (weights > 0)).sum(), (~is_data).sum()
        )
        if totals:
            note(f"left out {totals:,} rows of totals under a table")
        if broken.any() and estimator.nan_policy != "omit":
            raise ValueError(
                f"Column {broken.idxmax()!r} has {broken.max():,} non-finite values (empty, NaN or "
                "infinite). Fill them in, or add --nan-policy omit to leave such rows out."
            )
        estimator.fit(frame[inputs], frame[target], ~(is_held & is_finite) * weights, groups)
        score = ""
        if held > 1:
            r2 = estimator.score(frame[inputs], frame[target], is_held * weights)
            score = f"Held-out R²: {r2:.4f}, on {held:,} rows that the fit did not see\n"
    estimator.save(options.out)
    print(f"{estimator}\n{score}Saved to {options.out}")
