"""Bad and extreme targets, weights and classes, and tables with next to nothing in them."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import boostcore
from tests.hard_cases.learners import COLUMNS, N_ROWS, X, Y, assert_same, each_learner, each_of, trained

WEIGHTS = np.random.default_rng(2).uniform(0.5, 2, N_ROWS)


def ending_in(values, last):
    return [*values[:-1], last]


@each_learner()
def test_a_missing_or_infinite_target_is_an_error(learner):
    for last in (np.nan, -np.inf, None, pd.NA):
        with pytest.raises(ValueError, match=f"target y is NaN, missing or infinite .* row {N_ROWS - 1}"):
            learner.fit(X, ending_in(learner.y, last))


@each_learner()
def test_a_target_or_weights_of_another_length_are_an_error(learner):
    for y, weights in [(learner.y[1:], None), (learner.y, WEIGHTS[1:])]:
        with pytest.raises(ValueError, match="lengths must match"):
            learner.fit(X, y, weights)


@each_learner("numbers")
def test_a_target_whose_squares_leave_float64_is_an_error(learner):
    for scale in (1e-200, 1e200):
        with pytest.raises(ValueError, match="target y reaches a size"):
            learner.fit(X, Y * scale)


POSITIVE = np.exp(Y / 10)
UNDER_A_LOSS = {
    "boosting": lambda y, loss: boostcore.GradientBoostingRegressor(loss=loss).fit(X, y),
    "validation": lambda y, loss: boostcore.GradientBoostingRegressor(loss=loss).fit(X, POSITIVE, X_val=X, y_val=y),
    "descent": lambda y, loss: boostcore.GradientDescentRegressor(loss=loss).fit(X, y),
    "componentwise": lambda y, loss: boostcore.ComponentwiseRegressor(loss=loss).fit(X, y),
    "cross_validate": lambda y, loss: boostcore.cross_validate(boostcore.Dataset(X, y), loss=loss),
    "refit": lambda y, loss: boostcore.refit(trained(X, POSITIVE, loss=loss), X, y),
    "partial_fit": lambda y, loss: (
        boostcore.GradientDescentRegressor(loss=loss).partial_fit(X, POSITIVE).partial_fit(X, y)
    ),
}


@each_of("fit", UNDER_A_LOSS)
@pytest.mark.parametrize(("loss", "last"), [("poisson", -1), ("tweedie", -1e-300), ("gamma", 0)])
def test_a_target_outside_the_range_of_the_loss_is_an_error(fit, loss, last):
    with pytest.raises(ValueError, match=f"{loss} loss needs the target y"):
        fit(ending_in(POSITIVE, last), loss)


@each_learner()
def test_weights_are_relative(learner):
    assert_same(learner.fit(X, learner.y, np.full(N_ROWS, 1 / 400))(X), learner.clean)
    expected = learner.fit(X, learner.y, WEIGHTS)(X)
    for scale in (2.0**-1000, 2.0**1022):
        assert_same(learner.fit(X, learner.y, WEIGHTS * scale)(X), expected)


@each_learner(but="mboost")
@each_of(
    "make", {"dict": dict, "pandas": pd.DataFrame, "big-endian": lambda columns: pd.DataFrame(columns, dtype=">f8")}
)
def test_a_row_of_weight_zero_is_as_if_absent(learner, make):
    junk = [np.nan, np.inf, -1e300, 2.5]
    table = make({name: np.append(junk, column) for name, column in COLUMNS.items()})
    predict = learner.fit(table, [np.nan, 99, -1e300, 0, *learner.y], np.append([0] * 4, WEIGHTS))
    assert_same(predict(COLUMNS), learner.fit(X, learner.y, WEIGHTS)(X))


@each_learner()
def test_negative_non_finite_or_all_zero_weights_are_an_error(learner):
    for weights in [np.zeros(N_ROWS), *(ending_in(WEIGHTS, last) for last in (-1e-300, np.nan, np.inf, None))]:
        with pytest.raises(ValueError, match=r"sample_weight (must be finite and not negative|is zero)|no rows"):
            learner.fit(X, learner.y, weights)


@each_learner(but="mboost")
@pytest.mark.parametrize(("light", "heavy"), [(1e-30, 1), (1e-300, 1e300), (5e-324, 1)])
def test_under_any_spread_of_weights_the_heavy_rows_decide(learner, light, heavy):
    is_high, is_heavy = X[:, 2] > 2, np.arange(N_ROWS) % 3 == 0
    table = is_high[:, None]
    predicted = learner.fit(table, (is_high == is_heavy).astype(int), np.where(is_heavy, heavy, light))(table)
    assert predicted[is_high].min() > predicted[~is_high].max()


@each_learner("classes")
def test_one_class_alone_is_an_error(learner):
    for y, weights in [(["a"] * N_ROWS, None), (learner.y, learner.y == 0)]:
        with pytest.raises(ValueError, match="only one class"):
            learner.fit(X, y, weights)


@each_learner("classes")
def test_a_class_may_have_one_row(learner):
    probabilities = learner.fit(X, ending_in(Y > 7, 2))(X)
    assert probabilities.shape == (N_ROWS, 3)
    assert np.mean(probabilities.argmax(axis=1) == (Y > 7)) > 0.75


def test_a_class_of_one_row_survives_every_way_of_holding_rows_out():
    y = ending_in(Y > 7, 2)
    for classifier in [
        boostcore.GradientBoostingClassifier(learning_rate=0.3),
        boostcore.GradientBoostingClassifier(n_estimators=5, early_stopping=True),
        boostcore.ComponentwiseClassifier(n_estimators=10, stopping="cv"),
        boostcore.BlendingClassifier([boostcore.DecisionTreeClassifier()]),
    ]:
        assert classifier.fit(X, y).classes_.tolist() == [0, 1, 2]
        assert classifier.score(X, y) > 0.75
    folds = boostcore.cross_validate(boostcore.Dataset(X, y), loss="log_loss", n_estimators=5)
    assert_same(folds.predictions.sum(axis=1), np.ones(N_ROWS))
    assert np.isfinite(folds.scores["log_loss"]).all()


@each_of(
    "meet",
    {
        "fit": lambda y, new: boostcore.GradientBoostingClassifier(n_estimators=2).fit(X, y, X_val=X, y_val=new).model_,
        "train": lambda y, new: boostcore.train(
            boostcore.Dataset(X, y), loss="log_loss", n_estimators=2, validation=boostcore.Dataset(X, new)
        ),
        "init_model": lambda y, new: boostcore.train(
            boostcore.Dataset(X, new), loss="log_loss", n_estimators=2, init_model=trained(X, y, loss="log_loss")
        ),
        "refit": lambda y, new: boostcore.refit(trained(X, y, loss="log_loss"), X, new),
        "conformalize": lambda y, new: trained(X, y, loss="log_loss").conformalize(X[::-1], new),
        "partial_fit": lambda y, new: (
            boostcore.GradientDescentClassifier().partial_fit(X, y).partial_fit(X, new).model_
        ),
    },
)
def test_later_rows_may_lack_a_class_but_not_add_one(meet):
    y = np.array(list("abc"))[np.digitize(Y, [4, 11])]
    model = meet(y, np.where(y == "a", "b", y))
    assert model.classes.tolist() == ["a", "b", "c"]
    assert_same(model.predict(X).sum(axis=1), np.ones(N_ROWS))
    with pytest.raises(ValueError, match="label 'z' does not occur"):
        meet(y, ending_in(y, "z"))


@each_learner()
@pytest.mark.filterwarnings("ignore:The first weak learner")
def test_constant_features_give_a_constant_model(learner):
    predict = learner.fit(np.full_like(X, 0.1), learner.y)
    assert_same(predict(X), predict(np.full_like(X, 0.1)))


@each_learner("numbers")
@pytest.mark.parametrize("value", [0, 0.1])
def test_a_constant_target_is_predicted(learner, value):
    assert_same(learner.fit(X, np.full(N_ROWS, value))(X), np.full(N_ROWS, value))


@each_learner("numbers", but="folds")
def test_one_row_of_one_column_is_enough(learner):
    assert_same(learner.fit([[3.0]], [7.0])([[3.0], [-1.0]]), [7, 7])


@each_learner()
def test_no_rows_are_an_error_to_fit_and_an_empty_result_to_predict(learner):
    with pytest.raises(ValueError, match="no rows"):
        learner.fit(X[:0], learner.y[:0])
    predict = learner.fit(COLUMNS, learner.y)
    for empty in (X[:0], pd.DataFrame(COLUMNS)[:0]):
        assert_array_equal(predict(empty), learner.clean[:0], strict=True)
