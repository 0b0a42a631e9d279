import io
import pickle

import numpy as np
import pytest
import scipy.sparse

import boostcore
from boostcore import Dataset
from boostcore.data.dataset_file import FORMAT, VERSION
from boostcore.storage.archive import Archive, pack

RNG = np.random.default_rng(0)
SPARSE = scipy.sparse.random_array((200, 4), density=0.2, rng=RNG).toarray() + np.eye(4)[0]
SIGNAL = SPARSE.sum(axis=1) > 1.3


@pytest.mark.parametrize(
    "labels",
    [["a", "b"], [b"a", b"b"], [False, True], [2**60, 2**60 + 1], [0.5, 1.5], np.array([3, 9], "M8[D]"), ["x", 7]],
)
def test_a_loaded_dataset_trains_the_same_model(labels, tmp_path):
    y = np.array(labels, object if labels[0] == "x" else None)[SIGNAL * 1]
    data = Dataset(scipy.sparse.csr_array(SPARSE), y, sample_weight=np.arange(200) % 5, offset=SPARSE[:, 1])
    data.save(tmp_path / "data")
    models = [
        pickle.dumps(boostcore.train(each.subset(range(150)), loss="log_loss", n_estimators=3))
        for each in (data, Dataset.load(tmp_path / "data"), pickle.loads(pickle.dumps(data)))
    ]
    assert models[0] == models[1] == models[2]


@pytest.fixture
def path(tmp_path):
    weights, y = np.arange(200) % 5, np.array(["a", "b"])[SIGNAL * 1]
    data = Dataset(scipy.sparse.csr_array(SPARSE), y, sample_weight=weights, offset=0.5, query_id=weights)
    data.save(tmp_path / "data")
    return tmp_path / "data"


def test_a_cut_or_altered_file_and_a_model_are_errors(path):
    whole = path.read_bytes()
    for content in [*(whole[: len(whole) * tenth // 10] for tenth in range(10)), whole.replace(b"x1", b"y1")]:
        path.write_bytes(content)
        with pytest.raises(ValueError, match=r"data is not a usable boostcore dataset: (.*cut short|its checksum)"):
            Dataset.load(path)
    boostcore.train(Dataset(SPARSE, SIGNAL), loss="log_loss", n_estimators=1).save(path)
    with pytest.raises(ValueError, match="it holds a boostcore model"):
        Dataset.load(path)


TYPES = {
    "target": "i8",
    "thresholds": "f8",
    "starts": "i8",
    "rows": "i4",
    "weights": "f8",
    "offsets": "f8",
    "queries": "i8",
}


@pytest.mark.parametrize(
    ("part", "value", "message"),
    [
        ("version", 3, "Upgrade"),
        ("max_bins", 2, "thresholds"),
        ("target_type", "O", "target's type"),
        ("target", 2, "target's labels"),
        ("thresholds", 1.0, "thresholds"),
        ("n_thresholds", 255, "number of thresholds"),
        ("column0", 255, "a column's bins"),
        ("starts", 2**40, "sparse columns"),
        ("rows", 160, "a sparse cell"),
        ("bins", 255, "a sparse cell"),
        ("zero_bins", 255, "a sparse cell"),
        ("weights", 0, "the weights"),
        ("offsets", np.inf, "the offsets"),
        ("queries", -1, "the queries"),
        ("has_weight", 1, "have a weight"),
    ],
)
def test_a_right_checksum_does_not_excuse_wrong_contents(path, part, value, message):
    archive = Archive(io.BytesIO(path.read_bytes()), FORMAT, VERSION)
    arrays = {name: archive.array(name, TYPES.get(name, "u1")) for name in archive.header["shapes"]}
    if part in arrays:
        arrays[part][:] = value
    else:
        archive.header[part] = value
    path.write_bytes(pack(archive.header, arrays))
    with pytest.raises(ValueError, match=f"data is not a usable boostcore dataset: .*{message}"):
        Dataset.load(path)


def test_a_subset_of_late_queries_loads():
    data = Dataset(SPARSE, SIGNAL, query_id=np.arange(200) // 2).subset(slice(180, None))
    models = [
        boostcore.train(each, loss="lambdarank", n_estimators=2) for each in (data, pickle.loads(pickle.dumps(data)))
    ]
    assert pickle.dumps(models[0]) == pickle.dumps(models[1])
