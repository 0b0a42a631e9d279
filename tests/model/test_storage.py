import datetime
import errno
import io
import os
import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import boostcore
from boostcore.model.stored_trees import STORED_TYPES
from boostcore.storage.archive import Archive, pack

X = {"size": [1.0, 2.0, np.nan, np.inf] * 30, "town": ["Ely", "東京", "Ely", None] * 30}


def fit(labels):
    data = boostcore.Dataset(X, labels[np.arange(120) % 4 % len(labels)])
    return boostcore.train(data, loss="log_loss", n_estimators=2, learning_rate=1, early_stopping=True)


@pytest.fixture
def path(tmp_path):
    fit(np.array([0, 1])).save(tmp_path / "model")
    return tmp_path / "model"


@pytest.mark.parametrize(
    "labels",
    [
        *[np.array([0, 1], dtype) for dtype in ["?", "i1", ">i4", "f2", "g", "O", "M8[ns]", "m8[s]", "S", "T"]],
        np.array([2**64 - 1, 2**64 - 2], np.uint64),
        np.array(["é", "東京", ""]),
        np.array([1, "1", 2.5], object),
        np.array([b"a", b"b"], object),
        np.array([datetime.date(2020, 1, 1), datetime.date(2021, 1, 1)]),
    ],
    ids=lambda labels: str(labels.dtype),
)
def test_a_saved_or_pickled_model_gives_the_same_bits_and_labels(labels, path):
    model = fit(labels)
    model.save(path)
    for again in boostcore.load(path), pickle.loads(pickle.dumps(model)):
        assert_array_equal(again.predict(X), model.predict(X))
        assert again.predict(X, output="label")[: len(labels)].tolist() == labels.tolist()
        assert (again.params, again.history, again.categories) == (model.params, model.history, model.categories)


def test_labels_that_a_file_cannot_hold_are_saved_as_text(path):
    fit(pd.interval_range(0, 2).to_numpy()).save(path)
    assert boostcore.load(path).classes.tolist() == ["(0, 1]", "(1, 2]"]


def test_a_file_cut_or_altered_anywhere_is_an_error(path):
    content = path.read_bytes()
    with open(path, "r+b", buffering=0) as file:
        for at in reversed(range(len(content))):
            file.seek(at)
            file.write(bytes([content[at] ^ 1]) + content[at + 1 :])
            with pytest.raises(ValueError, match=r"altered|cut short"):
                boostcore.load(path)
            file.truncate(at)
            with pytest.raises(ValueError, match="cut short"):
                boostcore.load(path)


@pytest.mark.parametrize(
    ("part", "value", "message"),
    [
        ("version", 3, "version is 3.*Upgrade"),
        ("link", "probit", "newer boostcore"),
        ("link", "softmax", "its link"),
        ("link", "identity", "its link"),
        ("schema", None, "malformed"),
        ("classes", {"type": "i8", "labels": [1, 2, 3]}, "its classes"),
        ("classes", {"type": "U999999999", "labels": ["a", "b"]}, "its classes"),
        ("feature", 2, "a node's feature"),
        ("child_distance", 0, "a node's children"),
        ("child_distance", -(2**31), "a node's children"),
        ("child_distance", 2**31 - 1, "a node's children"),
        ("starts_run", 0, "the runs of rules"),
        ("starts_run", 1, "the node arrays' lengths"),
        ("category_set", 2**31 - 1, "a set of categories"),
        ("grouping", 2**31 - 1, "a grouping of categories"),
        ("tree_starts", -1, "the trees' sizes"),
        ("value", np.nan, "a leaf's value"),
        ("threshold", np.nan, "a threshold"),
    ],
)
def test_a_right_checksum_does_not_excuse_wrong_contents(path, part, value, message):
    archive = Archive(io.BytesIO(path.read_bytes()), "boostcore model", 2)
    arrays = {name: archive.array(name, np.dtype(dtype)) for name, dtype in STORED_TYPES.items()}
    if part in arrays:
        arrays[part][:] = value
    else:
        archive.header[part] = value
    path.write_bytes(pack(archive.header, arrays))
    with pytest.raises(ValueError, match=f"{path.name} is not a usable boostcore model: .*{message}"):
        boostcore.load(path)


def test_a_failed_save_leaves_the_old_file_whole(path, monkeypatch):
    def full_disk(descriptor):
        raise OSError(errno.ENOSPC, "No space left")

    before = path.read_bytes()
    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(OSError, match=f"No space left.*{path.name}"):
        fit(np.array(["a", "b"])).save(path)
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions")
def test_saving_over_a_file_keeps_its_permissions(path):
    path.chmod(0o600)
    boostcore.load(path).save(path)
    assert path.stat().st_mode & 0o777 == 0o600
