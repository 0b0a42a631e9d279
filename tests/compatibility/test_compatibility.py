"""Every later version must open the files of the earlier ones, and keep their public names."""

import json
import shutil

import numpy as np
import pytest
from numpy.testing import assert_allclose

import boostcore
from tests.compatibility.__main__ import add_files
from tests.compatibility.examples import HERE, MAKERS, READERS, results
from tests.compatibility.interface import PINNED, describe_call, describe_interface
from tests.compatibility.tables import SMALL, wide_table


@pytest.mark.parametrize("record", sorted(HERE.glob("*/*.json")), ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_a_file_of_any_version_gives_its_recorded_results(record):
    path = record.with_suffix("")
    found = results(path.name, READERS[path.suffix](path))
    for key, expected in json.loads(record.read_text()).items():
        if isinstance(found[key], np.ndarray):
            assert_allclose(found[key], expected, rtol=1e-12, atol=1e-14, err_msg=key, strict=True)
        elif key == "fitted":
            assert set(found[key]) >= set(expected)
        else:
            assert found[key] == expected, key


def test_a_checkpoint_of_the_first_format_resumes_on_its_own_data_alone(tmp_path):
    path = shutil.copy(HERE / "0.1.0" / "unfinished.checkpoint", tmp_path)
    (X, y), earlier = wide_table(), boostcore.load(path)
    params = SMALL | {"loss": "squared_error", "n_estimators": 8, "checkpoint_path": path}
    with pytest.raises(ValueError, match="of a fit on other data"):
        boostcore.train(boostcore.Dataset(X, y + 1), **params)
    resumed = boostcore.train(boostcore.Dataset(X, y), **params)
    assert (earlier.n_rounds, resumed.n_rounds) == (3, 8)
    assert_allclose(resumed.predict(X, n_rounds=3), earlier.predict(X), rtol=1e-15)
    assert np.std(resumed.predict(X) - y) < np.std(earlier.predict(X) - y) / 2


def test_this_version_has_a_file_of_each_kind():
    recorded = {path.stem for path in (HERE / boostcore.__version__).glob("*.json")}
    assert recorded == set(MAKERS), "Run: python -m tests.compatibility"


def test_recording_adds_what_is_missing_and_overwrites_nothing(tmp_path):
    folder = shutil.copytree(HERE / boostcore.__version__, tmp_path / "version")
    (folder / "tree.model").unlink()
    (folder / "forest.model").write_bytes(b"old")
    add_files(folder)
    assert boostcore.load(folder / "tree.model").n_rounds == 1
    assert (folder / "forest.model").read_bytes() == b"old"


def test_the_public_names_and_signatures_are_the_recorded_ones():
    recorded, present = set(PINNED.read_text().splitlines()), set(describe_interface())
    assert sorted(recorded - present) == [], "A program written for an earlier version may use these."
    assert sorted(present - recorded) == [], "If these are meant to be public, run: python -m tests.compatibility"


@pytest.mark.parametrize(
    ("later", "is_compatible"),
    [
        (lambda X, y=None, *, depth=3, added=1: 0, True),
        (lambda X, y=None, *, depth=4: 0, False),
        (lambda X, y=None, *, levels=3: 0, False),
        (lambda X, y=None, *, depth=3, required: 0, False),
        (lambda X, *, y=None, depth=3: 0, False),
    ],
)
def test_only_an_optional_keyword_may_be_added_to_a_signature(later, is_compatible):
    earlier = set(describe_call("fit", lambda X, y=None, *, depth=3: 0))
    assert (earlier <= set(describe_call("fit", later))) == is_compatible
