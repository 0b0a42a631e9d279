import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit, softmax

import boostcore

rng = np.random.default_rng(0)
NUMBERS = np.where(rng.random((600, 2)) < 0.1, np.nan, rng.normal(size=(600, 2)))
CODES = rng.permutation(600) % 300
X = pd.DataFrame(NUMBERS, columns=["a", "b"]).assign(
    few=np.array(["x", "y", None])[CODES % 3], many=CODES.astype(str), day=CODES.astype("M8[D]")
)
SIGNAL = np.nan_to_num(NUMBERS[:, 0]) + CODES % 3 + CODES % 2 + CODES / 300
TASKS = {
    "regression": ("squared_error", SIGNAL),
    "binary": ("log_loss", SIGNAL > 2),
    "multiclass": ("log_loss", np.array(["low", "mid", "top"])[np.digitize(SIGNAL, [1, 3])]),
}


def fit(task, X=X, n_estimators=6):
    loss, y = TASKS[task]
    return boostcore.train(boostcore.Dataset(X, y), loss=loss, n_estimators=n_estimators)


@pytest.mark.parametrize(("task", "link"), [("regression", np.array), ("binary", expit), ("multiclass", softmax)])
def test_the_response_is_the_link_of_the_raw_score(task, link):
    model = fit(task)
    assert_allclose(model.predict(X), [link(raw) for raw in model.predict(X, output="raw")], rtol=1e-12)


def test_the_label_is_the_most_probable_class():
    binary, multiclass = fit("binary"), fit("multiclass")
    assert_array_equal(binary.predict(X, output="label"), binary.predict(X) > 0.5)
    assert_array_equal(multiclass.predict(X, output="label"), multiclass.classes[multiclass.predict(X).argmax(1)])


def test_rows_share_a_leaf_exactly_when_they_share_its_value():
    model = fit("regression", n_estimators=1)
    leaves, values = model.predict(X, output="leaf"), model.predict(X)[:, None]
    assert_array_equal(leaves == leaves.T, values == values.T)


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("form", [lambda row: row, dict, list, np.array, lambda row: row[::-1]])
def test_predict_row_gives_the_bits_of_predict(task, form):
    model = fit(task)
    assert_array_equal([model.predict_row(form(row)) for _, row in X[:40].iterrows()], model.predict(X)[:40])


@pytest.mark.parametrize("form", [np.array, tuple, pd.Series, np.ma.masked_invalid, lambda row: row.astype(">f8")])
@pytest.mark.parametrize("output", ["raw", "label"])
def test_predict_row_reads_plain_numbers_by_position(form, output):
    model = fit("multiclass", NUMBERS)
    rows = [model.predict_row(form(row), output=output) for row in NUMBERS[:40]]
    assert_array_equal(rows, model.predict(NUMBERS, output=output)[:40])


def test_a_record_is_matched_by_name():
    model = fit("regression")
    assert model.predict_row(X.iloc[:, ::-1].to_records()[0]) == model.predict(X)[0]


def test_a_model_without_names_reads_a_mapping_by_its_made_up_names():
    model = fit("regression", NUMBERS)
    assert model.predict_row({"x1": -1.0, "x0": 1.0}) == model.predict([[1.0, -1.0]])[0]


@pytest.mark.parametrize("task", TASKS)
def test_truncating_equals_training_for_fewer_rounds(task):
    model, expected = fit(task), fit(task, n_estimators=3).predict(X)
    assert_array_equal(model.truncate(3).predict(X), expected)
    assert_array_equal(model.predict(X, n_rounds=3), expected)


def test_no_rounds_predict_the_mean():
    assert_allclose(fit("regression").truncate(0).predict(X), SIGNAL.mean())


@pytest.mark.parametrize(("output", "shape"), [("response", (0, 3)), ("label", (0,)), ("leaf", (0, 6))])
@pytest.mark.parametrize("table", [X, NUMBERS])
def test_no_rows_give_an_empty_result(table, output, shape):
    assert fit("multiclass", table).predict(table[:0], output=output).shape == shape


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda model: model.predict(X, output="proba"), "output must be"),
        (lambda model: model.predict(X, output="label"), "needs a classifier"),
        (lambda model: model.predict(NUMBERS), "X has 2 features"),
        (lambda model: model.truncate(7), "n_rounds must be a whole number from 0 to 6"),
        (lambda model: model.predict_row([1.0]), "must be 5 values"),
        (lambda model: model.predict_row(1.0), "must be 5 values"),
        (lambda model: model.predict_row(X[:1]), "must be 5 values"),
        (lambda model: model.predict_row({"a": 1.0}), "missing the columns 'b'"),
    ],
)
def test_a_bad_request_is_an_error_that_says_why(call, message):
    with pytest.raises(ValueError, match=message):
        call(fit("regression"))
