"""A file whose derived features, dates or texts are damaged is refused, or else works."""

import functools
import pickle
import random

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import boostcore
from boostcore import Dataset
from tests.compatibility.examples import saved_bytes
from tests.derived.orders import RECIPES, fit, fit_every_method, orders
from tests.fuzzing.mutations import close_archive, open_archive, spoil_array, spoil_document
from tests.fuzzing.uses import may_refuse

X, Y = orders(250)
WORDS, COUNT, LINEAR, CROSS = (
    [each.method for each in RECIPES].index(name) for name in ("free_text", "count", "linear", "cross")
)


@functools.cache
def model_file():
    return saved_bytes(fit_every_method(X, Y, n_estimators=3), ".model")


def changed(content, change, path):
    header, arrays = open_archive(content)
    change(header, arrays)
    path.write_bytes(close_archive(header, arrays))
    return path


def set_entry(number, **parts):
    return lambda header, arrays: header["derived"][number].update(parts)


def set_array(name, change):
    return lambda header, arrays: arrays.update({name: change(arrays[name])})


def with_one_threshold(value):
    def change(header, arrays):
        header["derived"][LINEAR].update(keys=[[5, 0, 1]], n_thresholds=[1])
        arrays |= {f"derived{LINEAR}_thresholds": np.array([value]), f"derived{LINEAR}_tables": np.zeros(3)}

    return change


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (set_entry(0, method="holiday"), "needs a newer boostcore"),
        (set_entry(0, keys=[[7, 2, 1]]), "a derived feature"),
        (set_entry(0, keys=[[0, 6, 1]]), "the part of a date"),
        (set_entry(0, keys=[[5, 2, 1]]), "the inputs of a derived feature"),
        (set_entry(0, keys=[]), "the inputs of a derived feature"),
        (set_entry(CROSS, output=1), "a derived feature"),
        (set_entry(CROSS, withheld_from=[[0]]), "a derived feature"),
        (set_entry(COUNT, keys=[[4, 0, 1]]), "the tables of a derived feature"),
        (set_entry(WORDS, vocabulary=-1), "its vocabularies"),
        (lambda header, arrays: header["vocabularies"][0].append("more"), "the values of its words"),
        (lambda header, arrays: header.pop("derived"), "feature"),
        (set_array(f"derived{LINEAR}_thresholds", np.flip), "thresholds"),
        (with_one_threshold(np.nan), "thresholds"),
        (with_one_threshold(np.inf), "thresholds"),
        (set_array(f"derived{CROSS}_cell_steps", np.zeros_like), "the cells of a cross"),
        (set_array(f"derived{CROSS}_values", lambda values: values[1:]), "the cells of a cross"),
    ],
)
def test_an_inconsistent_derived_feature_is_refused(change, cause, tmp_path):
    with pytest.raises(ValueError, match=f"model is not a usable .*{cause}"):
        boostcore.load(changed(model_file(), change, tmp_path / "model"))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (set_array("seconds0", lambda seconds: seconds[1:]), "its dates"),
        (set_array("cell_of_row2", lambda places: places + 1), "its texts"),
        (set_array("cell_of_row2", lambda places: places - 1), "its texts"),
        (lambda header, arrays: header["cells"]["2"].__setitem__(0, 7), "its texts"),
    ],
)
def test_inconsistent_dates_and_texts_are_refused(change, cause, tmp_path):
    with pytest.raises(ValueError, match=f"data is not a usable .*{cause}"):
        Dataset.load(changed(saved_bytes(Dataset(X, Y), ".dataset"), change, tmp_path / "data"))


def test_trees_are_not_replayed_on_features_that_the_rows_lack(tmp_path):
    """The fingerprint claims that rounds which split on an earlier table's features were fitted to these rows."""
    data = Dataset(*orders(250, seed=1))
    model = fit(data, init_model=fit_every_method(X, Y), derived_features=False)
    path = changed(
        saved_bytes(model, ".model"),
        lambda header, arrays: header.update(fingerprint=header["fingerprint"].partition("@")[0]),
        tmp_path / "model",
    )
    assert_array_equal(fit(data, init_model=boostcore.load(path)).predict(X), fit(data, init_model=model).predict(X))


def spoil(keys, prefixes, rng, header, arrays):
    if rng.random() < 0.5:
        parts = {key: header.pop(key) for key in keys}
        header |= spoil_document(parts, rng)
    else:
        name = rng.choice([name for name in arrays if name.startswith(prefixes)])
        arrays[name] = spoil_array(arrays[name], rng)


def loaded_after_spoiling(content, read, keys, prefixes, n_cases, path):
    for number in range(n_cases):
        try:
            yield read(changed(content, functools.partial(spoil, keys, prefixes, random.Random(number)), path))
        except ValueError as error:
            assert path.name in str(error)  # noqa: PT017


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_a_model_that_loads_though_spoilt_predicts_and_goes_on(tmp_path):
    data, first_row, keys = Dataset(X, Y), X[:1].to_dict("records")[0], ["derived", "vocabularies"]
    models = list(loaded_after_spoiling(model_file(), boostcore.load, keys, "derived", 80, tmp_path / "spoilt"))
    assert 8 < len(models) < 72
    for number, model in enumerate(models):
        expected = model.predict(X)
        assert np.isfinite(expected).all()
        assert pickle.loads(pickle.dumps(model.truncate(3))).predict_row(first_row) == expected[0]
        if number % 4 == 0:
            with may_refuse():
                fit(data, init_model=model, n_estimators=1)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_a_dataset_that_loads_though_spoilt_trains(tmp_path):
    content, prefixes = saved_bytes(Dataset(X, Y), ".dataset"), ("seconds", "cell_of_row")
    datasets = list(loaded_after_spoiling(content, Dataset.load, ["cells"], prefixes, 20, tmp_path / "spoilt"))
    assert 2 < len(datasets) < 18
    for data in datasets:
        model = fit(data, n_estimators=1, effort="quick")
        assert np.isfinite(pickle.loads(pickle.dumps(model)).predict(X)).all()
