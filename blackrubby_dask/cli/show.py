"""The command `show`."""

from argparse import Namespace

from ..catalogue import load


def run(options: Namespace) -> None:
    print(load(options.model))
