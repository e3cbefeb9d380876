"""The command `fit`."""

import ast
import time
import warnings
from argparse import Namespace

import numpy as np

from .. import parameters
from ..catalogue import ESTIMATORS
from ..data.kinds import LABEL
from ..estimators.formula import FormulaRegressor
from ..estimators.regressor import Regressor
from ..uncertainty.validation import Split
from .reading import read
from .score import scored
from .session import check_output, cluster
from .sources import Source

_USUAL_HOLDOUT, _FEWEST_HELD_ROWS = 0.1, 2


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


def _columns(
    source: Source, estimator: Regressor, options: Namespace, taken: list[str | None]
) -> dict[str, str]:
    """The inputs, and their kinds."""
    excluded = {*taken, *source.columns(options.drop), *(() if options.columns else source.constant_folders)}
    inputs = [name for name in source.columns(options.columns) or source.names if name not in excluded]
    if isinstance(estimator, FormulaRegressor):
        inputs = estimator._inputs_among(inputs, [name for name in excluded if name])
    if not inputs:
        raise ValueError(f"No columns are left to predict {taken[0]!r} from.")
    labels = source.columns(options.labels)
    return {name: LABEL if name in labels else source.kind(name) for name in inputs}


def run(options: Namespace) -> None:
    estimator = _estimator(options)
    is_form = isinstance(estimator, FormulaRegressor)
    # Constants are wanted from every row.
    holdout = (
        (0 if is_form and not options.holdout_by else _USUAL_HOLDOUT)
        if options.holdout is None
        else options.holdout
    )
    holdout = holdout and parameters.fraction("--holdout", holdout)
    source = Source(
        options.data, [*options.target, *options.columns], options.encoding, options.decimal, options.dates
    )
    check_output(options.out, source.identities)
    targets = list(map(source.find, options.target))
    weight, group, order = (
        name and source.find(name) for name in (options.weight, options.groups, options.holdout_by)
    )
    # A formula may give each group its own constant.
    inputs = _columns(source, estimator, options, [*targets, weight, None if is_form else group])
    with cluster(options.scheduler), warnings.catch_warnings():
        # The report counts them.
        warnings.filterwarnings("ignore", ".* rows have no target")
        data = read(source, inputs, targets, weight, estimator.nan_policy, group, order)
        started, report = time.monotonic(), ""
        with estimator._working():
            table = estimator._open(*data[:4], order=data.order)
            is_split = holdout and (order or holdout * len(table) >= _FEWEST_HELD_ROWS)
            split = Split.of(table, np.array([1 - holdout]), 0) if is_split else None
        estimator._fit_table(
            table.filtered(split.keeping([0])) if split else table, estimator._learner(), started
        )
        if split:
            how = {
                "rows": "random rows, each with its copies",
                "groups": f"whole groups of {group!r}",
                "order": f"the last along {order!r}",
            }
            report = scored(
                estimator,
                table.filtered(split.keeping([1])),
                "Held-out",
                f" that the fit did not see: {how[split.kind]}",
            )
    estimator.save(options.out)
    print(f"{estimator}\n{report}Saved to {options.out}")
