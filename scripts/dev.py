"""Sets up `.venv` and runs one job in it: python scripts/dev.py JOB"""

import argparse
import os
import subprocess
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PYTHON = ROOT / ".venv" / ("Scripts/python.exe" if os.name == "nt" else "bin/python")

# For each job, the extras that it needs and its commands.
JOBS = {
    "demo": ("", ["examples/larger_than_memory.py"]),
    "test": ("[test]", ["-m pytest -n 2 --dist loadgroup", "-m ziglang build test --summary all"]),
    "lint": (
        "[test]",
        ["-m ruff check", "-m ruff format --check", "-m mypy", "-m ziglang fmt --check build.zig native"],
    ),
}


def run(*arguments: str) -> None:
    if status := subprocess.run([PYTHON, *arguments], cwd=ROOT).returncode:
        raise SystemExit(status)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("job", choices=JOBS)
    extras, commands = JOBS[parser.parse_args().job]
    if not PYTHON.exists():
        venv.create(ROOT / ".venv", with_pip=True)
    run("-m", "pip", "install", "--quiet", "--editable", f".{extras}")
    for command in commands:
        run(*command.split())
