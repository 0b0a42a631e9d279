"""Files that each release of XGBoost really wrote, against what that release predicted."""

import functools
import json
import pickle

import numpy as np
import pandas as pd
import pytest

from boostcore.interop import from_xgboost
from boostcore.interop.importers import xgboost_document
from tests.interop import xgboost_examples as examples

RELEASES = sorted(path.name.removesuffix(".tar.xz") for path in examples.FOLDER.iterdir())
WITHOUT_LABELS, DAMAGING, INTACT = "2.1.4", "3.3.0", "3.4.1"


@functools.cache
def files_of(release):
    return examples.read_archive(examples.FOLDER / f"{release}.tar.xz")


def predicted(release, name):
    return json.loads(files_of(release)[f"{name}.predictions"])


def rows_of(name):
    return examples.table(name)[: examples.N_PREDICTED]


def numbered(X):
    return X.assign(town=X["town"].cat.codes.where(X["town"].notna()))


@pytest.fixture
def read(tmp_path):
    def read(release, file, edit=lambda content: content):
        (tmp_path / "model").write_bytes(edit(files_of(release)[file]))
        return pickle.loads(pickle.dumps(from_xgboost(tmp_path / "model")))

    return read


def assert_predicts(model, X, expected):
    response = "label" if model.params["objective"] in ("binary:hinge", "multi:softmax") else "response"
    np.testing.assert_allclose(model.predict(X, output=response), expected["response"], rtol=1e-5, atol=1e-6)
    np.testing.assert_allclose(model.predict(X, output="raw"), expected["raw"], rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize(
    ("release", "file"), [(each, file) for each in RELEASES for file in files_of(each) if "predictions" not in file]
)
def test_a_file_predicts_as_the_release_that_wrote_it(release, file, read):
    name = file.rpartition(".")[0]
    X = numbered(rows_of(name)) if release == WITHOUT_LABELS and name in examples.FRAMES else rows_of(name)
    assert_predicts(read(release, file), X, predicted(release, name))


def test_the_newest_release_that_is_let_in_has_a_file_of_every_kind():
    assert tuple(map(int, RELEASES[-1].split(".")[:2])) == xgboost_document.NEWEST_TESTED
    assert {file.rpartition(".")[0] for file in files_of(RELEASES[-1])} == {*examples.SETTINGS, *examples.FRAMES}


@pytest.mark.parametrize("name", examples.LABELS)
@pytest.mark.parametrize("form", ["json", "ubj"])
def test_labels_of_every_type_are_matched_by_value(name, form, read):
    model, X, labels = read(INTACT, f"{name}.{form}"), rows_of(name), examples.LABELS[name]
    assert model.categories["town"][:-1] == tuple(labels.tolist())
    assert_predicts(model, X.assign(town=X["town"].cat.reorder_categories(labels[::-1])), predicted(INTACT, name))


def test_an_unseen_label_beside_labels_outside_ascii_is_missing(read):
    model = read(INTACT, "accents.ubj")
    assert model.predict_row({"size": 0, "town": "Zürich"}) == model.predict_row({"size": 0, "town": None})


def test_categories_whose_labels_were_not_stored_are_refused(read):
    with pytest.raises(TypeError, match="no usable labels for column 'town'"):
        read(WITHOUT_LABELS, "ascii.json").predict(rows_of("ascii"))


@pytest.mark.parametrize(
    "towns",
    [
        ["東京", "Köln", "x", "Rye", "Ayr🙂"],
        ["Köln", "東京", "x", "Ayr🙂", "Rye"],
        ["Köln", "東京", "x", "Rye"],
        ["Köln", "東京", "x", "Rye", "Wem", "Ayr🙂"],
    ],
)
def test_damaged_labels_need_the_list_of_training(towns, read):
    X = rows_of("accents")
    with pytest.raises(TypeError, match="no usable labels for column 'town'"):
        read(DAMAGING, "accents.json").predict(X.assign(town=X["town"].cat.set_categories(towns)))


def damaged(towns, version):
    """Return an edit that stores these labels as XGBoost did before 3.4."""

    def edit(content):
        document, offsets = json.loads(content), np.cumsum([0, *map(len, towns)]).tolist()
        stored = {"offsets": offsets, "values": list("".join(towns).encode()[: offsets[-1]])}
        document["learner"]["gradient_booster"]["model"]["cats"]["enc"][1] = stored
        return json.dumps(document | {"version": version}).encode()

    return edit


def test_lost_labels_that_could_be_in_either_order_are_refused(read):
    towns = ["京都", "大阪", "奈良", "東京", "横浜"]
    model, X = read(DAMAGING, "accents.json", damaged(towns, [3, 3, 0])), rows_of("accents")
    with pytest.raises(TypeError, match="no usable labels for column 'town'"):
        model.predict(X.assign(town=X["town"].cat.rename_categories(towns)))
    assert_predicts(model, numbered(X), predicted(DAMAGING, "accents"))


@pytest.mark.parametrize("towns", [["Köln", "Ely", "Rye", "Wem", "Looe"], ["Ely", "Rye", "Wem", "Looe", "Köln"]])
def test_damaged_labels_that_a_later_release_saved_again_are_refused(towns, read):
    model = read(DAMAGING, "accents.json", damaged(towns, [3, 4, 1]))
    with pytest.raises(TypeError, match="no usable labels for column 'town'"):
        model.predict(pd.DataFrame({"size": [0], "town": ["Köln"]}))


def test_several_expectiles_are_refused(read):
    with pytest.raises(ValueError, match="several expectiles"):
        read(INTACT, "quantiles.json", lambda content: content.replace(b"reg:quantileerror", b"reg:expectileerror"))


@pytest.mark.parametrize("name", examples.SETTINGS)
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_booster_of_the_installed_release_passes_its_check(name):
    xgboost = pytest.importorskip("xgboost")
    try:
        booster, matrix = examples.train(name)
    except xgboost.core.XGBoostError:
        pytest.skip(f"XGBoost {xgboost.__version__} cannot train it")
    assert_predicts(from_xgboost(booster), rows_of(name), examples.predictions(booster, matrix))
