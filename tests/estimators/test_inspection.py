"""Importances, and scikit-learn's tools for looking into a fitted estimator."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import tree
from sklearn.base import clone, is_classifier
from sklearn.inspection import partial_dependence, permutation_importance

import boostcore

ESTIMATORS = [
    boostcore.GradientBoostingRegressor(n_estimators=30),
    boostcore.GradientBoostingClassifier(n_estimators=30),
    boostcore.AdaBoostRegressor(n_estimators=5),
    boostcore.AdaBoostClassifier(n_estimators=10, max_depth=2),
    boostcore.DecisionTreeRegressor(),
    boostcore.DecisionTreeClassifier(),
    boostcore.RandomForestRegressor(n_estimators=5),
    boostcore.RandomForestClassifier(n_estimators=5),
    boostcore.GradientDescentRegressor(),
    boostcore.GradientDescentClassifier(alpha=0.01),
    boostcore.ComponentwiseRegressor(base_learner="spline"),
    boostcore.ComponentwiseClassifier(),
    boostcore.BlendingRegressor(
        [("tree", boostcore.DecisionTreeRegressor()), ("line", boostcore.ComponentwiseRegressor())]
    ),
]


@pytest.fixture(scope="module", params=["category", "str"])
def table(request):
    rng, n_rows = np.random.default_rng(0), 300
    colour = pd.Series(rng.choice(["blue", "green", "red"], n_rows)).astype(request.param)
    X = pd.DataFrame({"size": rng.normal(size=n_rows), "colour": colour, "constant": 1.0})
    return X, X["size"] + 2.0 * (colour == "green")


@pytest.fixture(scope="module", params=ESTIMATORS, ids=lambda estimator: type(estimator).__name__)
def fitted(request, table):
    X, y = table
    y = y > 0.7 if is_classifier(request.param) else y
    return clone(request.param).fit(X, y), X, y


@pytest.mark.parametrize("feature", ["size", "colour"])
def test_partial_dependence_is_the_mean_prediction_with_the_feature_fixed(fitted, feature):
    estimator, X, _ = fitted
    found = partial_dependence(estimator, X, [feature], categorical_features=["colour"], grid_resolution=3)
    respond = (lambda rows: estimator.predict_proba(rows)[:, 1]) if is_classifier(estimator) else estimator.predict
    expected = [respond(X.assign(**{feature: value})).mean() for value in found["grid_values"][0]]
    assert np.ptp(expected) > 0.1
    assert_allclose(found["average"], [expected])


def test_permutation_importance_is_the_score_lost_to_a_shuffle(fitted):
    estimator, X, y = fitted
    found, rng = permutation_importance(estimator, X, y, n_repeats=6, random_state=0), np.random.default_rng(0)
    for position, name in enumerate(["size", "colour"]):
        scores = [estimator.score(X.assign(**{name: rng.permutation(X[name])}), y) for _ in range(6)]
        assert found.importances_mean[position] == pytest.approx(estimator.score(X, y) - np.mean(scores), rel=0.25)
    assert found.importances_mean[:2].min() > 0.1
    assert found.importances_mean[2] == 0


def test_a_trees_importances_equal_scikit_learns():
    X = np.random.default_rng(0).normal(size=(400, 5)).astype(np.float32)
    y, limits = X[:, 0] * X[:, 1] + X[:, 2].astype(float), {"max_depth": 5, "min_samples_leaf": 10}
    ours, theirs = boostcore.DecisionTreeRegressor(**limits).fit(X, y), tree.DecisionTreeRegressor(**limits).fit(X, y)
    assert_allclose(ours.feature_importances_, theirs.feature_importances_, atol=1e-9)
    assert_array_equal(ours.model_.importances("count"), [(theirs.tree_.feature == each).sum() for each in range(5)])


def test_a_boosted_stumps_gain_is_the_squared_error_that_it_removes(table):
    X, y = table
    fitted = boostcore.GradientBoostingRegressor(
        n_estimators=6, max_leaf_nodes=2, learning_rate=1, l2_regularization=0
    ).fit(X, y)
    errors = [((y - each) ** 2).sum() for each in [y.mean(), *fitted.staged_predict(X)]]
    nodes = fitted.model_.nodes()
    features = nodes["feature"][nodes["node"] == 0]
    assert set(features) == {0, 1}
    assert_allclose(fitted.model_.importances("gain"), np.bincount(features, -np.diff(errors), 3), rtol=1e-5)
    assert_array_equal(fitted.model_.importances("count"), np.bincount(features, minlength=3))
