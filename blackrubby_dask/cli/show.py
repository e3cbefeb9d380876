"""The command `show`."""

from argparse import Namespace
from typing import Any

from ..catalogue import load
from ..estimators.blackrubby import BlackRubbyRegressor
from ..estimators.rubby import RubbyRegressor
from ..uncertainty.result import BootstrapResult


def run(options: Namespace) -> None:
    print(describe(load(options.model)))


def describe(model: Any) -> str:
    if isinstance(model, BootstrapResult):
        return repr(model)
    return model._by_target(_describe_one)


def _describe_one(model: Any) -> str:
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
