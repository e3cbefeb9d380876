"""The command line reads every row of every file, or says what it left out."""

import os
import subprocess
import sys
import zipfile
from pathlib import Path

import fsspec
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from fsspec.implementations.memory import MemoryFileSystem

from blackrubby_dask import load
from blackrubby_dask.cli import delimited, main

FRAME = pd.DataFrame(np.random.default_rng(0).uniform(1, 9, (40, 2)).round(3), columns=["a", "b"]).eval(
    "y = 2 * a - b"
)
CLEAN = FRAME.to_csv(index=False)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("clean.csv").write_text(CLEAN)


def fit(*arguments):
    options = ["--target", "y", "--estimator", "stagewise", "--holdout", "0", "--out", "m.json"]
    assert main(["fit", *arguments, *options]) == 0
    return load("m.json")


def predict(*arguments):
    assert main(["predict", "m.json", *arguments, "--out", "p.csv"]) == 0
    return pd.read_csv("p.csv")


@pytest.mark.parametrize("options", [[], ["--nan-policy", "omit"], ["--interval", "0.9"]], ids=str)
def test_an_empty_row_keeps_its_place(capsys, options):
    fit("clean.csv")
    FRAME[:5].mask(np.arange(5)[:, None] + np.zeros(3) == 2)[["a", "b"]].to_csv("new.csv", index=False)
    np.testing.assert_allclose(
        predict("new.csv", *options)["prediction"], FRAME.y[:5].mask(FRAME.index[:5] == 2)
    )
    assert "5 predictions" in (printed := capsys.readouterr().out) and "1 of them are missing" in printed


def test_archives_and_compressed_files_are_read_whole(capsys):
    with zipfile.ZipFile("both.zip", "w") as archive:
        for name in ("a.csv", "inner/b.csv", "README.md"):
            archive.writestr(name, CLEAN)
    assert fit("both.zip").n_samples_ == 80 and "README.md" in capsys.readouterr().err
    assert fit("zip://a.csv::both.zip").n_samples_ == 40

    Path("parts").mkdir()
    with pa.output_stream("parts/a.csv.zst") as stream:
        stream.write(CLEAN.encode())
    for name in ("b.csv.gz", "c.CSV", "d.csv.xz", "e.csv.zip", "f.txt"):
        FRAME.to_csv(f"parts/{name}", index=False)
    FRAME.to_parquet("parts/g.parquet.gzip", compression="gzip")
    assert fit("parts").n_samples_ == 240 and "f.txt" in capsys.readouterr().err


class Hosted(MemoryFileSystem):
    """Like SFTP, it keeps the host out of its paths."""

    protocol = "hosted"

    def __init__(self, host, **options):
        assert host == "127.0.0.1"
        super().__init__(**options)

    @classmethod
    def _strip_protocol(cls, path):
        return fsspec.utils.infer_storage_options(path)["path"]

    @staticmethod
    def _get_kwargs_from_urls(path):
        return {"host": fsspec.utils.infer_storage_options(path).get("host")}


def test_a_url_keeps_its_host():
    fsspec.register_implementation("hosted", Hosted, clobber=True)
    Hosted("127.0.0.1").pipe_file("/hosted.csv", CLEAN.encode())
    assert fit("hosted://127.0.0.1/hosted.csv").n_samples_ == 40


@pytest.mark.parametrize(
    ("label", "footer"),
    [("Total", FRAME.sum()), ("Average:", FRAME.mean()), ("", FRAME.sum()), ("Yhteensä", FRAME.sum())],
)
def test_a_row_of_totals_is_left_out_with_a_note(capsys, label, footer):
    table = pd.concat([FRAME, footer.to_frame(label).T])
    table.to_csv("totals.csv")
    assert fit("totals.csv").n_samples_ == 40 and "totals" in capsys.readouterr().err
    assert predict("totals.csv")["prediction"].isna().tolist() == [False] * 40 + [True]


def test_thousands_of_columns():
    pd.concat(
        [pd.DataFrame(np.random.default_rng(0).random((40, 7000))).add_prefix("c"), FRAME], axis=1
    ).to_csv("wide.csv", index=False)
    assert fit("wide.csv", "--columns", "a", "b").score(FRAME, FRAME.y) == pytest.approx(1)


@pytest.mark.parametrize("block_bytes", [37, 200, 10**6])
def test_kept_text_is_unchanged_wherever_blocks_end(monkeypatch, block_bytes):
    fit("clean.csv")
    notes = ['one\n\n1,2,3,"four"\n,,\n', " padded", 'a 5" pipe', "größer"] * 10
    Path("notes.csv").write_text(
        FRAME.assign(note=notes).to_csv(index=False).replace('"a 5"" pipe"', 'a 5" pipe'), "utf-8"
    )
    monkeypatch.setattr(delimited, "_BLOCK_BYTES", block_bytes)
    result = predict("notes.csv", "--keep", "note")
    assert result["note"].tolist() == notes
    np.testing.assert_allclose(result["prediction"], FRAME.y, atol=1e-9)


def test_an_ascii_locale():
    FRAME.rename(columns={"y": "größe"}).to_csv("data.csv", index=False)
    command = ["fit", "data.csv", "--target", "größe", "--estimator", "stagewise", "--out", "m.json"]
    locale = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    assert b"Saved" in subprocess.check_output(
        [sys.executable, "-m", "blackrubby_dask", *command], env=os.environ | locale
    )


def test_several_footers_go_and_rows_that_only_look_like_one_stay():
    footers = pd.DataFrame([FRAME.sum(), FRAME.mean().round(2)]).assign(note=["Total 2023", "Average"])
    pd.concat([FRAME, footers]).to_csv("totals.csv", index=False)
    assert fit("totals.csv", "--drop", "note").n_samples_ == 40
    Path("new.csv").write_text("quality,a,b\nGood,1,1\nPoor,2,1\nAverage,3,1\n")
    np.testing.assert_allclose(predict("new.csv")["prediction"], [1, 3, 5])


def test_typed_rows_of_unequal_length(capsys):
    fit("clean.csv")
    Path("new.csv").write_text('a, b, note\n1, 1, "x, y",\n,\n \n2,1\n3,-nan,\n')
    np.testing.assert_allclose(
        predict("new.csv", "--nan-policy", "omit")["prediction"], [1, np.nan, 3, np.nan]
    )
    Path("new.csv").write_text('a,b,note\n1,1,"six\n2,1,ok\n')
    assert main(["predict", "m.json", "new.csv", "--out", "p.csv"]) == 1
    assert "never closes" in capsys.readouterr().err


@pytest.mark.skipif(os.name != "posix", reason="needs links")
def test_a_linked_folder_is_named(capsys):
    for name in ("parts", "elsewhere"):
        Path(name).mkdir()
        Path(name, "a.csv").write_text(CLEAN)
    Path("parts/more").symlink_to("../elsewhere")
    assert fit("parts").n_samples_ == 80 or "more" in capsys.readouterr().err


def test_unclear_dates_in_parquet_text_and_stray_folders_are_named(capsys):
    frame = pd.DataFrame({"day": pd.date_range("2020-01-01", periods=12), "y": np.arange(12.0)})
    frame.to_parquet("clean.parquet")
    frame.assign(day=frame.day.dt.strftime("%d/%m/%Y")).to_parquet("text.parquet")
    assert main(["fit", "clean.parquet", "--target", "y", "--estimator", "symbolic", "--out", "m.json"]) == 0
    assert main(["predict", "m.json", "text.parquet", "--out", "p.csv"]) != 0
    assert "--dates" in capsys.readouterr().err
    for size in ("1", "2", "3", "big"):
        Path(f"parts/size={size}").mkdir(parents=True)
        frame.to_parquet(f"parts/size={size}/0.parquet")
    assert main(["fit", "parts", "--target", "y", "--estimator", "symbolic", "--out", "m.json"]) != 0
    assert "'big'" in capsys.readouterr().err


@pytest.mark.parametrize("options", [(), ("--dates", "month-first")])
@pytest.mark.parametrize("spelling", ["%d %B %Y", "%d-%b-%y", "%b %d, %Y", "%d %b %Y %H:%M"])
def test_dates_that_name_their_month(spelling, options):
    days = pd.date_range("2012-04-05", periods=20, freq="3D")
    pd.DataFrame({"day": days.strftime(spelling), "y": np.arange(20)}).to_csv("t.csv", index=False)
    model = fit("t.csv", *options)
    np.testing.assert_allclose(model.predict(pd.DataFrame({"day": days})), np.arange(20), atol=1e-8)
