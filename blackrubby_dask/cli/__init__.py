"""The command line. Parsing imports nothing heavy, so that `--help` is quick."""

import argparse
import io
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import Any, NoReturn

from ..version import __version__

ESTIMATORS = ("blackrubby", "rubby", "formula", "symbolic", "stagewise", "backfitting", "recursive")
_DATA = "a CSV or Parquet file, a folder of them, or a quoted glob"


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"blackrubby-dask: error: {message}. See {self.prog} --help.\n")


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="blackrubby-dask",
        description="Regression with formulas and a Fourier kernel, on data of any size.",
    )
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(dest="command", required=True)
    names: dict[str, Any] = {"nargs": "+", "action": "extend", "default": [], "metavar": "COLUMN"}

    fit = commands.add_parser("fit", help="fit a model, report its held-out score, and save it")
    fit.add_argument("data", nargs="+", metavar="DATA", help=_DATA)
    fit.add_argument("--out", required=True, metavar="MODEL", help="the JSON file to write")
    fit.add_argument("--estimator", choices=ESTIMATORS, help=f"default: {ESTIMATORS[0]}")
    fit.add_argument("--formula", metavar="TEXT", help="fit the constants of this formula")
    fit.add_argument(
        "--param",
        action="append",
        default=[],
        metavar="NAME=VALUE",
        help="an estimator parameter; repeatable",
    )
    fit.add_argument("--columns", help="the inputs; default: all other columns", **names)
    fit.add_argument("--drop", help="columns to leave out", **names)
    fit.add_argument("--labels", help="columns of numbers that are labels, such as postal codes", **names)
    fit.add_argument("--groups", metavar="COLUMN", help="a column that labels rows which belong together")
    fit.add_argument(
        "--holdout",
        type=float,
        metavar="SHARE",
        help="rows kept for the score; 0 fits all; default: 0.1, or 0 with --formula",
    )
    fit.add_argument(
        "--holdout-by", metavar="COLUMN", help="keep the last rows along this column, not random ones"
    )

    score = commands.add_parser("score", help="report a model's errors and coverage on other data")
    score.add_argument("model", metavar="MODEL")
    score.add_argument("data", nargs="+", metavar="DATA", help=_DATA)
    for command in (fit, score):
        command.add_argument(
            "--target",
            required=True,
            action="append",
            metavar="COLUMN",
            help="a column to predict; repeatable",
        )
        command.add_argument("--weight", metavar="COLUMN", help="a column of row weights")

    predict = commands.add_parser("predict", help="write a prediction for each row")
    predict.add_argument("model", metavar="MODEL")
    predict.add_argument("data", nargs="+", metavar="DATA", help=_DATA)
    predict.add_argument(
        "--out", required=True, metavar="PATH", help="a .csv or .parquet file, or a new folder/"
    )
    predict.add_argument(
        "--interval",
        type=float,
        metavar="LEVEL",
        help="add the bounds that hold this share of new rows, such as 0.9",
    )
    predict.add_argument("--keep", help="columns to copy to the output", **names)

    for command in (fit, predict, score):
        command.add_argument(
            "--nan-policy", choices=("learn", "raise", "omit"), help="what to do about missing values"
        )
        command.add_argument(
            "--scheduler", metavar="ADDRESS", help="a Dask scheduler; default: local threads"
        )
        command.add_argument(
            "--decimal", choices=(".", ","), metavar="MARK", help="the decimal mark of a CSV file, . or ,"
        )
        command.add_argument("--dates", choices=("day-first", "month-first"), help="how to read 01/02/2024")
        command.add_argument("--encoding", default="utf-8-sig", help="of a CSV file; default: UTF-8")

    commands.add_parser("show", help="describe a saved model").add_argument("model", metavar="MODEL")
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A terminal that cannot show a letter is no reason to fail.
        sys.stdout.reconfigure(errors="backslashreplace")
    options = _parser().parse_args(arguments)
    try:
        import_module(f".{options.command}", __name__).run(options)
    except KeyboardInterrupt:
        print("blackrubby-dask: interrupted", file=sys.stderr)
        return 130
    except Exception as error:
        message = " ".join(str(error).split()).replace('set nan_policy="omit"', "add --nan-policy omit")
        print(f"blackrubby-dask: error: {message or type(error).__name__}", file=sys.stderr)
        return 1
    return 0
