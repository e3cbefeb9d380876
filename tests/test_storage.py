import copy
import hashlib
import json
import os
import pickle
from unittest import mock

import numpy as np
import pytest
from saving import KINDS, SAVED, outputs

from blackrubby_dask import RubbyRegressor, load


@pytest.mark.parametrize("kind", KINDS)
def test_saving_and_pickling_change_no_bit(kind):
    model = KINDS[kind]()
    model.save("memory://models/model.json")
    for restored in (type(model).load("memory://models/model.json"), pickle.loads(pickle.dumps(model))):
        np.testing.assert_array_equal(outputs(restored), outputs(model))
        assert kind == "seeded" or str(restored) == str(model)


@pytest.mark.parametrize(
    "path", sorted(SAVED.glob("v*/*.json")), ids=lambda path: f"{path.parent.name}-{path.stem}"
)
def test_files_from_every_release_still_open(path):
    """These files are never regenerated. A new format version adds a folder."""
    # Patches are computed in single precision.
    tolerance = 1e-4 if path.stem == "patched" else 1e-9
    np.testing.assert_allclose(
        outputs(load(path)), np.loadtxt(path.with_suffix(".txt")), rtol=tolerance, atol=tolerance
    )


@pytest.mark.parametrize("path", sorted(SAVED.glob("v1/*.json")), ids=lambda path: path.stem)
def test_an_older_file_can_be_described_and_saved_again(path, tmp_path):
    model = load(path)
    model.save(tmp_path / "again.json")
    again = load(tmp_path / "again.json")
    np.testing.assert_array_equal(outputs(again), outputs(model))
    assert str(again) == str(model)


def test_a_failed_save_leaves_the_old_file(tmp_path):
    path = tmp_path / "model.json"
    path.write_text("old")
    with (
        mock.patch("os.fsync", side_effect=OSError("full")),
        pytest.raises(OSError),
    ):
        KINDS["sparse"]().save(path)
    assert path.read_text() == "old" and list(tmp_path.iterdir()) == [path]


def test_damage_newer_versions_and_other_classes_are_named(tmp_path):
    path = tmp_path / "model.json"
    KINDS["sparse"]().save(path)
    text = path.read_text()
    with pytest.raises(ValueError, match="holds a SymbolicRegressor"):
        RubbyRegressor.load(path)
    edits = [
        (text[:-9], "damaged"),
        (text.replace('"rows": 60', '"rows": 61'), "checksum"),
        ("[" * 10**6, "damaged"),
    ]
    for edited, message in [*edits, (text.replace('"format_version": 2', '"format_version": 3'), "newer")]:
        path.write_text(edited)
        with pytest.raises(ValueError, match=message):
            load(path)


@pytest.mark.parametrize("kind", ["learned", "rubby", "stagewise", "bootstrap_fused"])
def test_fuzzed_files_with_a_valid_checksum_load_or_are_refused(rng, tmp_path, kind):
    path, refused = tmp_path / "model.json", 0
    KINDS[kind]().save(path)
    original = json.loads(path.read_text())
    junk = [
        None,
        -1,
        2**62,
        1e300,
        "os.system",
        [],
        {},
        [2**40, 2**40],
        {"type": "estimator"},
        "variable",
        [[]],
    ]
    for _ in range(150):
        document = copy.deepcopy(original)
        parent, key = document, "content"
        while (
            isinstance(parent[key], dict | list) and parent[key] and (key == "content" or rng.random() < 0.9)
        ):
            parent = parent[key]
            key = list(parent if isinstance(parent, dict) else range(len(parent)))[rng.integers(len(parent))]
        parent[key] = junk[rng.integers(len(junk))]
        document["sha256"] = hashlib.sha256(
            json.dumps(document["content"], sort_keys=True).encode()
        ).hexdigest()
        path.write_text(json.dumps(document))
        try:
            load(path)
        except ValueError:
            refused += 1
    assert refused > 30


@pytest.mark.skipif(os.name != "posix", reason="needs modes and links")
def test_saving_keeps_modes_and_links(tmp_path):
    model, folder = KINDS["sparse"](), tmp_path / "run[1]"
    folder.mkdir()
    real, link, twin = (folder / name for name in ("real.json", "link.json", "twin.json"))
    real.touch(0o600)
    link.symlink_to(real)
    model.save(link)
    assert link.is_symlink() and real.stat().st_mode & 0o777 == 0o600 and str(load(real)) == str(model)
    twin.hardlink_to(real)
    KINDS["stagewise"]().save(real)
    assert twin.samefile(real) and len(list(folder.iterdir())) == 3 and load(twin).n_terms_
    model.save("memory://run[1]/m.json")
    assert str(load("memory://run[1]/m.json")) == str(model)
