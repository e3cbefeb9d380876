"""Runs the examples, and each page's Python blocks and commands."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PAGES = [
    page
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    if "```python" in page.read_text("utf-8")
]


def run(*arguments, folder):
    result = subprocess.run([sys.executable, *arguments], cwd=folder, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return result.stdout


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_page_runs(page, tmp_path):
    text = page.read_text("utf-8")
    run("-c", "\n".join(re.findall(r"```python\n(.*?)```", text, re.DOTALL)), folder=tmp_path)
    for command in re.findall(r"^blackrubby-dask (.*)$", text, re.MULTILINE):
        run("-m", "blackrubby_dask", *shlex.split(command), folder=tmp_path)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("larger_than_memory", "R² 0.99"),
        ("pharmacokinetics", "ke[12]"),
        ("recover_a_law", "sqrt("),
        ("bootstrap_parquet", "100%  sun"),
    ],
)
def test_an_example_runs(name, expected, tmp_path):
    assert expected in run(str(ROOT / "examples" / f"{name}.py"), folder=tmp_path)
