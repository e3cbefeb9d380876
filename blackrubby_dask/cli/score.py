"""The command `score`."""

from argparse import Namespace

from ..data import Table, for_each_target
from ..estimators.regressor import Regressor
from ..uncertainty.validation import assess
from .reading import read
from .session import cluster, fitted_model, kinds_of
from .sources import Source


def run(options: Namespace) -> None:
    model = fitted_model(options)
    inputs = kinds_of(model)
    source = Source(
        options.data, [*options.target, *inputs], options.encoding, options.decimal, options.dates
    )
    # The model's own spelling, as targets are matched by name.
    known = {name.casefold(): name for name in model._fits.targets.names}
    targets = [known.get(name.casefold(), name) for name in options.target]
    with cluster(options.scheduler):
        data = read(source, inputs, targets, options.weight, model.nan_policy)
        with model._working():
            table = model._open(*data[:3], fitted=model._expected)
        print(scored(model, table, "Test"), end="")


def scored(model: Regressor, table: Table, title: str, remark: str = "") -> str:
    """Two lines for each target."""
    with model._working():
        fits = model._fits_for(table)
        results = for_each_target(table, lambda one: assess(one, fits[one.reader.target]))
    return "".join(
        f"{title} R²{' of ' + name if name else ''}: {each['r2']:.4f}, on {each['rows']:,} rows{remark}\n"
        f"  RMSE {each['rmse']:.4g}, mean absolute error {each['mae']:.4g}, "
        f"{each['coverage']:.1%} inside their 90% intervals\n"
        for name, each in zip(table.targets.names, results, strict=True)
    )
