"""The estimator that fits the constants of a given formula."""

import warnings
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np

from .. import parameters
from ..data import Table, narrowed
from ..formula import Formula, Reading, column_name
from ..learners.forms import FormLearner, FormModel, Specification
from ..statistics.noise import LOSSES, Noise
from .constants import HasConstants
from .regressor import OneFormulaRegressor


class FormulaRegressor(HasConstants, OneFormulaRegressor[FormModel]):
    """Fits the constants of a formula, without starting values, and gives their standard errors.

    Parameters
    ----------
    formula : str or SymPy expression
        Any name in it that is not a column is a constant, apart from `pi`, and the `e` of `e**x`.
    start : dict of str to float, optional
        For any of the constants. The optimum that it leads to is kept, unless another is clearly better.
    bounds : dict of str to (low, high), optional
        None leaves an end open. Equal ends fix a constant.
    per : dict of str to str, optional
        For a constant, a column: it gets a value for each of its labels, and their median for a new one.
    loss : {"squared_error", "relative", "robust", "auto"}, default="squared_error"
        The noise to assume, as for `RubbyRegressor`.
    absolute_weights : bool, default=False
        Whether `sample_weight` is one over each row's known variance. If not, residuals set the errors' size.
    random_state : int or None, default=42
        The seed, or None for a fresh one.
    nan_policy : {"raise", "omit"}, default="raise"
        "omit" leaves out rows with non-finite values in the columns in use, and predicts NaN for them.
    """

    def __init__(
        self,
        formula: Any,
        start: Mapping[str, float] | None = None,
        bounds: Mapping[str, tuple[float | None, float | None]] | None = None,
        per: Mapping[str, str] | None = None,
        loss: str = "squared_error",
        absolute_weights: bool = False,
        random_state: int | None = 42,
        nan_policy: str = "raise",
    ) -> None:
        self.formula = formula
        self.start = start
        self.bounds = bounds
        self.per = per
        self.loss = loss
        self.absolute_weights = absolute_weights
        self.random_state = random_state
        self.nan_policy = nan_policy

    def _specification(self) -> Specification:
        start, bounds, per = (
            parameters.mapping(name, getattr(self, name)) for name in ("start", "bounds", "per")
        )
        start = {name: parameters.number(f"start[{name!r}]", value) for name, value in start.items()}
        bounds = {name: parameters.interval(f"bounds[{name!r}]", value) for name, value in bounds.items()}
        for name in start.keys() & bounds.keys():
            if not bounds[name][0] <= start[name] <= bounds[name][1]:
                raise ValueError(f"start[{name!r}] is {start[name]:g}, outside its bounds {bounds[name]}.")
        if self.formula is None:
            raise ValueError("A formula is needed, such as 'a*x + b'.")
        return Specification(
            self.formula, start, bounds, {name: column_name(each) for name, each in per.items()}
        )

    def _learner(self) -> FormLearner:
        parameters.one_of("nan_policy", self.nan_policy, ("raise", "omit"))
        is_absolute = parameters.flag("absolute_weights", self.absolute_weights)
        # Known error bars leave no noise to fit.
        loss = parameters.one_of(
            "With absolute_weights, loss" if is_absolute else "loss",
            self.loss,
            ("squared_error",) if is_absolute else LOSSES,
        )
        return FormLearner(self._specification(), loss, is_absolute, parameters.seed(self.random_state))

    def _inputs_among(self, columns: Sequence[str], others: Collection[str] = ()) -> list[str]:
        given = self._specification()
        form = given.read(columns)
        if hidden := [name for name in form.constants if name in others and name not in given.start]:
            raise ValueError(
                f"The formula uses {hidden[0]!r}, which is in the data, but is no input column "
                "of X. Make it a column or, if it is a constant, rename it or give it a start."
            )
        return [name for k, name in enumerate(columns) if k in form.used or name in given.per.values()]

    def _open(self, X: Any, y: Any, sample_weight: Any, groups: Any = None, **options: Any) -> Table:
        if "fitted" not in options:
            if self.absolute_weights and sample_weight is None:
                raise ValueError("absolute_weights needs sample_weight: one over each row's variance.")
            X = narrowed(X, y, self._inputs_among)
        return super()._open(X, y, sample_weight, groups, **options)

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        super().fit(X, y, sample_weight, groups)
        for single in self.estimators_.values():
            if unknown := list(single.constants_.query("std_error == inf").index):
                warnings.warn(f"The data does not determine {', '.join(unknown[:10])}.", stacklevel=2)
        return self

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.regressor_tags.poor_score = True
        return tags

    def _own_lines(self) -> list[str]:
        return [f"y = {self.form_}", *self._constant_lines()]

    @property
    def _form_model(self) -> FormModel:
        return self._fit.model

    @property
    def formula_(self) -> Formula:
        """With numbers for the constants. One that has a value for each label reads as `Vm[state]`."""
        model, encoder = self._fit.model, self._fit.encoder
        layout, exported = model.layout, self._exported(model.formula)
        if not layout.per:
            return exported
        readings = [*encoder.readings, *[encoder.readings[0]] * len(layout.firsts)]
        for each in layout.per:
            for k in each.constants:
                values = model.values[layout.owners == k]
                table = tuple(zip(each.texts, values.tolist(), strict=True))
                column, name = encoder.schema.names[each.column], layout.form.constants[k]
                readings[len(encoder.readings) + k] = Reading(
                    column, "lookup", name, float(np.median(values)), table=table
                )
        return replace(exported, names=tuple(each.name for each in readings), readings=tuple(readings))

    @property
    def noise_(self) -> Noise:
        """The noise that the fit assumes."""
        return self._fit.model.noise
