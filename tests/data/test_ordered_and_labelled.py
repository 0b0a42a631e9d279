"""Ordered categories keep their order, and a column is found by any label."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import boostcore

GRADES = ["poor", "fair", "good", "fine", "best"]
CODES = np.array([0, 1, 3, 4] * 50)
GRADED = pd.DataFrame({"grade": pd.Categorical.from_codes(CODES, GRADES, ordered=True)})
ENUM = pl.DataFrame({"grade": pl.Series(list(GRADED.grade), dtype=pl.Enum(GRADES))})


@pytest.mark.parametrize("X", [GRADED, pa.table(GRADED), ENUM], ids=["pandas", "arrow", "polars"])
def test_a_constraint_follows_the_order_of_categories(X, tmp_path):
    y = np.array([0, 4, np.nan, 2, 6])[CODES]
    fitted = boostcore.GradientBoostingRegressor(n_estimators=30, learning_rate=1, monotonic_cst={"grade": 1}).fit(X, y)
    fitted.model_.save(tmp_path / "model")
    # The isotonic regression pools the middle grades, and with them the one that no row had.
    assert_allclose(boostcore.load(tmp_path / "model").predict({"grade": GRADES}), [0, 3, 3, 3, 6], atol=0.05)


def test_ordered_categories_are_matched_by_label():
    model = boostcore.DecisionTreeRegressor().fit(GRADED, CODES).model_
    backwards = pd.DataFrame({"grade": pd.Categorical(["best", "poor"], GRADES[::-1], ordered=True)})
    assert model.predict(backwards).tolist() == [4, 0]
    assert model.predict_row({"grade": "fine "}) == 3
    assert model.predict_row({"grade": "unheard of"}) == model.predict_row({"grade": None})
    assert model.categories == {"grade": tuple(GRADES)}
    assert "grade <= 'good'" in model.to_text()


def test_a_linear_model_has_a_coefficient_for_each_ordered_category():
    y = np.array([0, 4, np.nan, 2, 6])[CODES]
    assert_allclose(boostcore.GradientDescentRegressor().fit(GRADED, y).predict(GRADED), y, atol=0.05)


def test_batches_may_each_list_only_some_of_the_order():
    first = GRADED[:2].assign(grade=GRADED.grade[:2].cat.set_categories(["poor", "fair", "best"]))
    batches = boostcore.Dataset.from_batches(lambda: iter([(first, CODES[:2]), (GRADED[2:], CODES[2:])]))
    both = [boostcore.train(data, loss="squared_error") for data in (batches, boostcore.Dataset(GRADED, CODES))]
    assert_array_equal(*(model.predict(GRADED) for model in both))
    backwards = GRADED.assign(grade=GRADED.grade.cat.reorder_categories(GRADES[::-1]))
    with pytest.raises(ValueError, match="in one part and"):
        boostcore.Dataset.from_batches(lambda: iter([(GRADED, CODES), (backwards, CODES)]))


@pytest.mark.parametrize("labels", [[10, 20], [("a", "sum"), ("a", "max")], [0.5, 1.5], [0, 1]])
def test_a_column_is_found_by_its_label(labels):
    X = pd.DataFrame(np.column_stack([CODES, CODES]), columns=pd.Index(labels))
    fitted = boostcore.GradientBoostingRegressor(
        n_estimators=5, categorical_features=[labels[0]], monotonic_cst={labels[1]: 1}, interaction_cst=[[labels[1]]]
    ).fit(X, CODES)
    assert list(fitted.model_.categories) == [str(labels[0])]


def test_a_number_that_is_both_a_label_and_a_position_is_refused():
    X = pd.DataFrame({1: CODES, 2: CODES})
    with pytest.raises(ValueError, match="Write '1' for the first, or '2' for the second"):
        boostcore.Dataset(X, CODES, categorical_features=[1])
    fitted = boostcore.GradientBoostingRegressor(n_estimators=5, monotonic_cst={"1": 1}, interaction_cst=[["1"], ["2"]])
    again = boostcore.GradientBoostingRegressor(**fitted.fit(X, CODES).params_)
    assert_array_equal(again.fit(X, CODES).predict(X), fitted.predict(X))
