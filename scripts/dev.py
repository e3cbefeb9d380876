"""Sets up `.venv` and runs one job in it."""

import argparse
import os
import subprocess
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BIN = "Scripts/python.exe" if os.name == "nt" else "bin/python"
PYTEST = ("-m", "pytest", "-n", "2", "--dist", "loadgroup")
PLATFORMS = ("linux-x86_64", "linux-aarch64", "darwin-x86_64", "darwin-aarch64", "windows-x86_64")
EMULATED = (
    ("x86_64-linux", "baseline", "qemu-x86_64 -cpu qemu64"),
    ("x86_64-linux", "avx2", "qemu-x86_64 -cpu Haswell"),
    ("aarch64-linux", "baseline", "qemu-aarch64 -cpu cortex-a72"),
)


def run(*command: str | Path, **variables: str) -> None:
    if status := subprocess.run(command, cwd=ROOT, env=os.environ | variables).returncode:
        raise SystemExit(status)


def environment(*requirements: str, name: str = ".venv") -> Path:
    python = ROOT / name / BIN
    if not python.exists():
        venv.create(ROOT / name, with_pip=True)
    run(python, "-m", "pip", "install", "--quiet", *requirements)
    return python


def demo() -> None:
    """Fit and predict on lazily generated rows."""
    run(environment("-e", "."), "examples/larger_than_memory.py")


def test() -> None:
    """The Python and Zig tests."""
    python = environment("-e", ".[test]")
    run(python, "-m", "ziglang", "build", "test", "--summary", "all")
    run(python, *PYTEST)


def lint() -> None:
    """ruff, mypy, zig fmt and the layers of imports."""
    python = environment("-e", ".[test]")
    for command in ("ruff check", "ruff format --check", "mypy", "ziglang fmt --check build.zig native"):
        run(python, "-m", *command.split())
    run(python.with_name("lint-imports"), "--no-cache")


def docs() -> None:
    """The manual and the API reference, as HTML in dist/docs."""
    run(environment("-e", ".[docs]"), "-m", "sphinx", "--fail-on-warning", "--quiet", "docs", "dist/docs")


def oldest() -> None:
    """The Python tests, on the oldest versions that pyproject.toml allows."""
    python = environment("uv", name=".venv-oldest")
    run(python, "-m", "uv", "pip", "install", "--quiet", "--resolution", "lowest-direct", "-e", ".[all,test]")
    run(python, *PYTEST)


def emulate() -> None:
    """The Zig tests on other processors. Needs qemu-user."""
    python = environment("-e", ".[test]")
    for target, level, emulator in EMULATED:
        run(python, "-m", "ziglang", "build", "test-binary", f"-Dtarget={target}", f"-Dlevel={level}")
        run(*emulator.split(), "zig-out/bin/test")


def wheels() -> None:
    """A wheel for every platform, and an sdist, in dist/."""
    python = environment("build")
    run(python, "-m", "build", "--sdist")
    for platform in PLATFORMS:
        run(python, "-m", "build", "--wheel", BLACKRUBBY_TARGET=platform)


if __name__ == "__main__":
    jobs = {job.__name__: job for job in (demo, test, lint, docs, oldest, emulate, wheels)}
    listing = "\n".join(f"{name:8} {job.__doc__}" for name, job in jobs.items())
    parser = argparse.ArgumentParser(
        description=__doc__, epilog=listing, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("job", choices=jobs)
    jobs[parser.parse_args().job]()
