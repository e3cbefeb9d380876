"""Formulas as the source of a NumPy function."""

import keyword
import re
from collections.abc import Sequence

from ..native import Program
from ..native.operators import TABLE
from ..native.programs import expanded
from .infix import is_plain, write_python
from .readings import Reading


def to_python(program: Program, readings: Sequence[Reading]) -> str:
    """`readings` has one for each variable."""
    program = expanded(program)
    used = {token.column: readings[token.column] for token in program if token.op == "variable"}
    is_bare = {k: reading == Reading(reading.column, "value") for k, reading in used.items()}
    modules = {"np": "numpy as np"} | ({} if all(is_bare.values()) else {"pd": "pandas as pd"})
    modules |= {"scipy": "scipy.special"} if any("scipy." in TABLE[t.op].numpy for t in program) else {}
    reserved = {"__debug__", *modules, *["str"] * ("pd" in modules)}
    columns = list(dict.fromkeys(reading.column for reading in readings))
    taken = {*reserved, *columns}

    def unused(name: str) -> str:
        name = re.sub(r"^(?=\d|$)|\W", "_", name, flags=re.ASCII)
        while name in taken or keyword.iskeyword(name):
            name += "_"
        taken.add(name)
        return name

    arguments = {name: name if is_plain(name) and name not in reserved else unused(name) for name in columns}
    lines = [
        f"# {argument} is the column {name!a}" for name, argument in arguments.items() if argument != name
    ]
    variables = [""] * len(readings)
    for k, reading in sorted(used.items()):
        argument = arguments[reading.column]
        variables[k] = argument if is_bare[k] else unused(f"{argument}_{reading.function}")
        source = f"np.asarray({argument}, dtype=np.float64)" if is_bare[k] else reading.to_python(argument)
        lines.append(f"{variables[k]} = {source}")
    body = write_python(program, variables)
    lines.append(
        f"return {body}"
        if used
        else f"return np.full(np.shape({arguments[columns[0]]}), {body}, dtype=np.float64)"
    )
    head = "".join(f"import {module}\n" for module in modules.values())
    return f"{head}\n\ndef formula({', '.join(arguments.values())}):\n" + "".join(
        f"    {line}\n" for line in lines
    )
