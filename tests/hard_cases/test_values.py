"""Missing and infinite values, scales, large integers, thresholds and outliers."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.tree import DecisionTreeRegressor

import boostcore
from boostcore.model.model import parts_of
from tests.hard_cases.learners import COLUMNS, N_ROWS, X, Y, assert_learns, assert_same, each_learner, each_of

ODD = np.tile([-np.inf, 0, 1, np.inf, np.nan], N_ROWS // 5)
TINY, HUGE = np.nextafter(0, 1), np.finfo(float).max


@each_learner("trees")
@each_of("is_high", {"-inf": -np.inf == ODD, "inf": np.inf == ODD, "nan": np.isnan(ODD)})
def test_trees_tell_infinities_and_nan_from_all_else(learner, is_high):
    assert_learns(learner, ODD[:, None], is_high)


@each_learner("trees")
def test_a_real_value_never_takes_the_branch_of_missing_ones(learner):
    column = np.tile([0, 1, np.nan], N_ROWS // 3)
    predict = learner.fit(column[:, None], np.isnan(column).astype(int))
    for n_copies in (1, 20):  # few rows and many go through the trees in different ways
        real = np.tile([[-np.inf], [-HUGE], [HUGE], [np.inf]], (n_copies, 1))
        assert predict(real).max() < predict([[np.nan]])[0]


@each_learner("linear")
@pytest.mark.parametrize("odd", [np.nan, np.inf, -np.inf])
def test_linear_models_refuse_nan_and_infinity_by_the_columns_name(learner, odd):
    table = COLUMNS | {"b": np.append(X[1:, 1], odd)}
    with pytest.raises(ValueError, match="'b' holds NaN or infinity"):
        learner.fit(table, learner.y)
    with pytest.raises(ValueError, match="'b' holds NaN or infinity"):
        learner.fit(COLUMNS, learner.y)(table)


@each_learner("trees")
def test_a_column_that_is_all_missing_is_never_used(learner):
    table = COLUMNS | {"empty": [None] * N_ROWS, "no words": pd.Series([None] * N_ROWS, dtype="category")}
    predict = learner.fit(table, learner.y)
    assert_same(predict(table | {"empty": Y, "no words": ["word"] * N_ROWS}), predict(table))


@each_learner()
def test_a_column_of_distinct_words_leaves_the_others_their_say(learner):
    table = COLUMNS | {"id": [f"row {row}" for row in range(N_ROWS)]}
    predicted = learner.fit(table, learner.y)(table | {"id": ["new"] * N_ROWS})
    assert np.corrcoef(predicted.reshape(N_ROWS, -1)[:, -1], Y)[0, 1] > 0.6


@each_learner()
@each_of("table", {"scaled": X * [1e-50, 1e50, 1], "epoch seconds": X + 1.7e9})
def test_rescaling_or_shifting_a_feature_keeps_the_fit(learner, table):
    assert_same(learner.fit(table, learner.y)(table), learner.clean, 1e-6)


@each_learner("trees")
@each_of("table", {"subnormal": X * 4 * TINY, "all of the range": (X - 2.5) * 2.0**1022})
def test_trees_take_features_of_any_size(learner, table):
    assert_same(learner.fit(table, learner.y)(table), learner.clean)


@each_learner("linear")
@pytest.mark.parametrize("scale", [1e-300, 1e-160, 1e-140, 1e140, 1e160])
def test_a_linear_model_fits_a_feature_of_extreme_size_or_asks_for_another_unit(learner, scale):
    table = X * [1, 1, scale]
    if learner.name == "splines" or 1e-140 <= scale <= 1e140:
        assert_same(learner.fit(table, learner.y)(table), learner.clean)
    else:
        with pytest.raises(ValueError, match="Rescale"):
            learner.fit(table, learner.y)


@each_learner("numbers")
@pytest.mark.parametrize(("scale", "shift"), [(1e-6, 0), (1e-130, 0), (1e130, 0), (1, 1e6)])
def test_rescaling_or_shifting_the_target_keeps_the_fit(learner, scale, shift):
    assert_same((learner.fit(X, Y * scale + shift)(X) - shift) / scale, learner.clean, 1e-6)


@pytest.mark.parametrize(
    "kind", [boostcore.GradientBoostingRegressor, boostcore.GradientDescentRegressor, boostcore.ComponentwiseRegressor]
)
def test_the_automatic_choices_are_the_same_in_any_units(kind):
    table = X * [1e-50, 1e50, 1] + [0, 0, 1.7e9]
    assert_same(kind().fit(table, Y * 1e-6).predict(table) * 1e6, kind().fit(X, Y).predict(X), 1e-6)


@pytest.mark.parametrize("loss", ["absolute_error", "huber", "quantile"])
@pytest.mark.parametrize(
    "make",
    [
        lambda loss: boostcore.GradientBoostingRegressor(loss=loss, n_estimators=5),
        lambda loss: boostcore.GradientDescentRegressor(loss=loss, max_iter=5, tol=None),
    ],
    ids=["boosting", "descent"],
)
def test_a_robust_loss_gives_the_same_fit_in_any_unit_of_the_target(make, loss):
    assert_same(make(loss).fit(X, Y * 2.0**-70).predict(X) * 2.0**70, make(loss).fit(X, Y).predict(X))


@each_learner()
def test_features_that_float64_would_merge_are_refused(learner):
    with pytest.raises(ValueError, match="'id' has values too close"):
        learner.fit(COLUMNS | {"id": 2**60 + np.arange(N_ROWS)}, learner.y)


@pytest.mark.parametrize("dtype", [">i8", "u8", "O", np.longdouble])
def test_wide_numbers_of_any_type_are_refused_likewise(dtype):
    wide = (2**60 + np.arange(N_ROWS)).astype(dtype)
    if len(np.unique(wide)) < N_ROWS:
        pytest.skip("long double is no wider than double here")
    with pytest.raises(ValueError, match="'id' has values too close"):
        boostcore.Dataset({"id": wide}, Y)


@each_learner("numbers")
def test_targets_that_float64_would_merge_are_refused(learner):
    with pytest.raises(ValueError, match=r"target y.* has values too close"):
        learner.fit(X, 2**60 + X[:, 2].astype(int))


@each_learner("numbers")
def test_an_integer_beyond_float64_is_an_error(learner):
    beyond = [*range(1, N_ROWS), 10**400]
    for X_, y in [({"a": beyond}, Y), (X, beyond)]:
        with pytest.raises(ValueError, match="too large for float64"):
            learner.fit(X_, y)


@each_learner("classes")
def test_labels_that_float64_would_merge_stay_apart(learner):
    assert_same(learner.fit(X, 2**60 + learner.y)(X), learner.clean)


@each_learner()
def test_tenths_fitted_as_float64_go_the_same_way_as_float32(learner):
    predict = learner.fit(X / 10, learner.y)
    assert_same(predict((X / 10).astype(np.float32)), predict(X / 10), 1e-6)


@each_learner("trees")
@pytest.mark.parametrize(
    "pair", [(1, np.nextafter(1, 2)), (-TINY, -0.0), (HUGE, np.inf), np.float32([0, 1e-45])], ids=str
)
def test_trees_tell_neighbouring_floats_apart(learner, pair):
    is_high = np.arange(N_ROWS) % 3 == 0
    assert_learns(learner, np.array(pair)[is_high.astype(int), None], is_high)


def with_neighbours(values):
    with np.errstate(over="ignore", under="ignore"):
        return np.concatenate([values, np.nextafter(values, np.inf), np.nextafter(values, -np.inf)])


@pytest.mark.parametrize("imported", [False, True], ids=["float64 keys", "float32 keys"])
def test_every_way_through_a_tree_compares_as_float64_does(imported):
    sizes = np.float32([0, 1e-45, 3e-45, 1e-38, 1e-6, 0.1, 1, 1 + 2e-7, 1e37])
    column = np.concatenate([sizes, -sizes[1:], [np.nan]])[:, None]
    tree = (DecisionTreeRegressor if imported else boostcore.DecisionTreeRegressor)().fit(column, np.arange(18.0))
    model = boostcore.interop.from_sklearn(tree) if imported else tree.model_
    assert parts_of(model).predictor.walker.is_narrow == imported
    nodes = model.nodes()
    edges = [*nodes["threshold"][nodes["feature"] >= 0], 0, -0.0, 1e-46, 3.5e38, -3.5e38, -1e300, -np.inf, np.nan]

    def walk(value, node=0):
        while nodes["feature"][node] >= 0:
            goes_left = nodes["missing_left"][node] if np.isnan(value) else value <= nodes["threshold"][node]
            node = nodes["left" if goes_left else "right"][node]
        return nodes["value"][node]

    with np.errstate(over="ignore"):
        singles = with_neighbours(np.float32(edges))
    for values in (with_neighbours(np.array(edges)), singles):
        expected = np.ravel([walk(value) for value in values.tolist()])
        assert_array_equal(model.predict(values[:, None]), expected)
        assert_array_equal([model.predict_row(row) for row in values[:, None]], expected)
        assert_same(model.shap_values(values[:, None])[:, 0] + model.expected_value, expected)


FULL_STEPS = {"n_estimators": 3, "learning_rate": 1, "min_samples_leaf": 1, "l2_regularization": 0}


@pytest.mark.parametrize(
    "regressor",
    [
        boostcore.GradientBoostingRegressor(**FULL_STEPS, growth="best_first"),
        boostcore.GradientBoostingRegressor(**FULL_STEPS, growth="symmetric"),
        boostcore.GradientBoostingRegressor(**FULL_STEPS, growth="best_first", split_subsample=0.2),
        boostcore.DecisionTreeRegressor(max_depth=2),
        boostcore.RandomForestRegressor(n_estimators=2, max_depth=2),
        boostcore.AdaBoostRegressor(n_estimators=3),
    ],
    ids=["boosting", "symmetric", "sampled", "tree", "forest", "adaboost"],
)
def test_one_outlier_does_not_blur_the_other_rows(regressor):
    side = np.arange(200_000) % 2
    table, y = np.column_stack([side, np.arange(len(side)) == 0]), np.where(side, 3.0, -3.0)
    y[0] = 1e6
    assert_same(regressor.fit(table, y).predict(table[1:3]), [3, -3], 1e-6)
