import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from helpers import wavy

from blackrubby_dask import load
from blackrubby_dask.cli import delimited, main

X, y = wavy(300)
FRAME = pd.DataFrame(X, columns=["Size", "b c", "d"]).assign(price=y).round(5)
CLEAN = FRAME.to_csv(index=False)
FIT = ["--target", "price", "--estimator", "stagewise", "--holdout", "0", "--out", "model.json"]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "clean.csv").write_text(CLEAN)
    return tmp_path


def fitted(*data):
    assert main(["fit", *data, *FIT]) == 0
    return load("model.json").predict(X)


SAVED_AS = {
    "semicolons": FRAME.to_csv(index=False, sep=";", decimal=","),
    "tabs": FRAME.to_csv(index=False, sep="\t"),
    "windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "title": "Prices, by size,,\n\nprice,,,\n" + CLEAN,
    "empty rows": CLEAN.replace("\n", "\n\n,,,\n", 5),
    "capitals": CLEAN.replace("price", " PRICE "),
    "row numbers": FRAME.to_csv(),
    "trailing separator": CLEAN.replace("\n", ",\n"),
}


@pytest.mark.parametrize("variant", SAVED_AS)
def test_files_as_people_save_them(folder, variant):
    (folder / "data.csv").write_bytes(SAVED_AS[variant].encode())
    np.testing.assert_array_equal(fitted("data.csv"), fitted("clean.csv"))


@pytest.mark.xdist_group("cluster")
def test_folders_globs_blocks_and_clusters(folder, monkeypatch, cluster):
    expected = fitted("clean.csv")
    (folder / "parts").mkdir()
    for number in range(12):
        FRAME[25 * number : 25 * number + 25].to_parquet(f"parts/part.{number}.parquet")
    monkeypatch.setattr("blackrubby_dask.cli.reading._IN_MEMORY_BYTES", 0)
    for data in (["parts"], ["parts/*.parquet", "--scheduler", cluster.scheduler_address]):
        np.testing.assert_allclose(fitted(*data), expected, atol=1e-9)
    monkeypatch.setattr(delimited, "_BLOCK_BYTES", 1000)
    np.testing.assert_allclose(fitted("clean.csv"), expected, atol=1e-9)


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_fit_show_and_predict(capsys, suffix):
    assert (
        main(
            [
                "fit",
                "clean.csv",
                "--target",
                "price",
                "--out",
                "m.json",
                "--estimator",
                "rubby",
                "--param",
                "generations=10",
            ]
        )
        == 0
    )
    assert float(capsys.readouterr().out.split("R²: ")[1].split(",")[0]) > 0.95
    assert main(["show", "m.json"]) == 0
    assert str(load("m.json").formula_) in capsys.readouterr().out

    ids = ["=1+1", "007", "-5"]
    FRAME[:3].assign(id=ids, d=[0.1, None, 0.2]).iloc[:, ::-1].rename(columns=str.upper).to_csv(
        "new.csv", index=False
    )
    assert (
        main(f"predict m.json new.csv --out p.{suffix} --interval 0.8 --keep id --nan-policy omit".split())
        == 0
    )
    result = pd.read_csv("p.csv", dtype={"ID": str}) if suffix == "csv" else pd.read_parquet("p.parquet")
    model, new = load("m.json").set_params(nan_policy="omit"), FRAME[:3].assign(d=[0.1, None, 0.2])
    np.testing.assert_allclose(
        result[["prediction", "lower", "upper"]].T, [model.predict(new), *model.predict_interval(new, 0.2)]
    )
    assert result["ID"].tolist() == ["'" * (suffix == "csv") + ids[0], *ids[1:]]


@pytest.mark.parametrize(
    ("content", "arguments", "message"),
    [
        (FRAME.to_csv(), ["--target", "prise"], "Did you mean 'price'"),
        (FRAME.assign(rent="$1 200").to_csv(index=False), [], "--drop 'rent'"),
        (CLEAN + "1,,2,3\n", ["--holdout", "0.999"], "--nan-policy omit"),
        (CLEAN + "1,2,3,4,5\n", [], "does not fit its header"),
        ("a;price\n1,234;2\n", [], "--decimal"),
        ("a,a,price\n1,2,3\n", [], "2 columns named 'a'"),
        ("", [], "is empty"),
        (CLEAN, ["--out", "data.csv"], "would be overwritten"),
        (CLEAN, ["--param", "depth=3"], "n_terms"),
    ],
    ids=range(9),
)
def test_errors_are_one_line_that_leads_on(folder, capsys, content, arguments, message):
    (folder / "data.csv").write_text(content)
    assert main(["fit", "data.csv", *FIT, *arguments]) == 1
    error = capsys.readouterr().err
    assert message in error and error.count("\n") == 1 and (folder / "data.csv").read_text() == content


def test_help_imports_nothing_heavy():
    result = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "blackrubby_dask", "--help"],
        capture_output=True,
        text=True,
    )
    assert "predict" in result.stdout and "numpy" not in result.stderr


def test_a_row_of_missing_values_keeps_its_place_and_backups_are_not_data(folder):
    (folder / "parts").mkdir()
    for name in ("a.csv", "a.csv.bak"):
        (folder / "parts" / name).write_text(CLEAN)
    np.testing.assert_array_equal(fitted("parts"), fitted("clean.csv"))
    (folder / "new.csv").write_text("Size,b c,d\nNA,NA,NA\n,,\n1,1,1\n")
    assert (
        main(["predict", "model.json", "new.csv", "--out", "p.csv", "--nan-policy", "omit", "--keep", "d"])
        == 0
    )
    assert pd.read_csv("p.csv")["prediction"].isna().tolist() == [True, True, False]
