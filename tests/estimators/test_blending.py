import enum
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from joblib import parallel_config
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.ensemble import StackingClassifier
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LinearRegression, LogisticRegression, RidgeClassifier
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold, PredefinedSplit, ShuffleSplit, TimeSeriesSplit
from sklearn.naive_bayes import GaussianNB, MultinomialNB
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from sklearn.utils.estimator_checks import parametrize_with_checks

from boostcore import BlendingClassifier, BlendingRegressor, GradientBoostingRegressor

METHODS = ["uniform", "linear", "stacking"]
rng = np.random.default_rng(0)
X = rng.normal(size=(120, 3))
y = X[:, 0] + 2 * (X[:, 1] > 0) + rng.normal(size=120) / 2
classes = np.digitize(y, [0.3, 1.7])
weights = rng.uniform(0.1, 3, 120)
Colour = enum.Enum("Colour", "RED GREEN BLUE")


def regressors():
    return [("line", LinearRegression()), ("tree", DecisionTreeRegressor(max_depth=2, random_state=0))]


def classifiers():
    return [("bayes", GaussianNB()), ("tree", DecisionTreeClassifier(max_depth=2, random_state=0))]


def expected_failures(blend):
    if isinstance(blend, BlendingClassifier) and blend.method == "stacking":
        reason = "Weights are relative, so unlike repeated rows they do not weaken the final estimator's penalty."
        return {f"check_sample_weight_equivalence_on_{layout}_data": reason for layout in ["dense", "sparse"]}
    return {}


@parametrize_with_checks(
    [BlendingRegressor([LinearRegression()], method=method, cv=2) for method in METHODS]
    + [BlendingClassifier([DecisionTreeClassifier(max_depth=3)], method=method, cv=2) for method in METHODS],
    expected_failed_checks=expected_failures,
)
def test_scikit_learn_accepts_the_blend(estimator, check):
    check(estimator)


@pytest.mark.parametrize("cv", [KFold(3), TimeSeriesSplit(3), ShuffleSplit(4, test_size=0.5, random_state=0)])
def test_two_weights_are_the_regression_of_one_held_out_residual_on_the_difference(cv):
    numerator = denominator = 0
    for train, test in cv.split(X):
        line, tree = (each.fit(X[train], y[train], weights[train]).predict(X[test]) for _, each in regressors())
        numerator += weights[test] @ ((y[test] - tree) * (line - tree))
        denominator += weights[test] @ (line - tree) ** 2
    share = numerator / denominator
    blend = BlendingRegressor(regressors(), cv=cv).fit(X, y, weights)
    line, tree = (each.fit(X, y, weights).predict(X) for _, each in regressors())
    assert_allclose(blend.weights_, [share, 1 - share])
    assert_allclose(blend.predict(X), share * line + (1 - share) * tree)


@pytest.mark.parametrize(
    ("make", "honest", "memoriser"),
    [
        (BlendingRegressor, LinearRegression(), DecisionTreeRegressor()),
        (BlendingClassifier, LogisticRegression(), DecisionTreeClassifier()),
    ],
)
def test_memorising_the_training_rows_earns_no_weight(make, honest, memoriser):
    rng = np.random.default_rng(1)
    table = rng.normal(size=(600, 3))
    target = (table[:, 0] + 2 * rng.normal(size=600) > 0).astype(int)
    blend = make([honest, memoriser]).fit(table, target)
    assert blend.estimators_[1].score(table, target) == 1
    assert blend.weights_[1] < 0.1
    assert make(blend.estimators_, cv="prefit").fit(table, target).weights_[1] == 1


def test_stacking_equals_scikit_learns():
    blend = BlendingClassifier(classifiers(), method="stacking", cv=KFold(3)).fit(X, classes)
    expected = StackingClassifier(classifiers(), cv=KFold(3)).fit(X, classes)
    assert_allclose(blend.predict_proba(X), expected.predict_proba(X), atol=1e-3)


def test_a_member_without_probabilities_casts_one_vote():
    blend = BlendingClassifier([GaussianNB(), RidgeClassifier()], method="uniform").fit(X, classes)
    votes = np.eye(3)[RidgeClassifier().fit(X, classes).predict(X)]
    assert_allclose(blend.predict_proba(X), (GaussianNB().fit(X, classes).predict_proba(X) + votes) / 2)


@pytest.mark.parametrize("method", METHODS)
def test_folds_may_lack_classes(method):
    target = np.repeat([2, 0, 1], 40)
    blend = BlendingClassifier([LogisticRegression(), RidgeClassifier()], method=method, cv=TimeSeriesSplit(3))
    assert_allclose(blend.fit(X, target).predict_proba(X) @ np.ones(3), 1)


def test_an_integer_cv_shuffles_rows_and_keeps_groups_whole():
    groups = np.repeat(np.arange(6), 20)
    # Near one another within a group, but no copies, which would be kept together too.
    table, target = X[groups] + np.random.default_rng(0).normal(size=X[groups].shape) / 1000, y[groups + 6]
    blend = BlendingRegressor([LinearRegression(), KNeighborsRegressor(1)], cv=6)
    assert clone(blend).fit(table, target).weights_[1] == pytest.approx(1)
    expected = clone(blend).set_params(cv=GroupKFold(6)).fit(table, target, groups=groups).weights_
    assert_allclose(blend.fit(table, target, groups=groups.astype(str)).weights_, expected)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    "make_cv",
    [
        lambda folds: 3,
        lambda folds: TimeSeriesSplit(3),
        PredefinedSplit,
        lambda folds: list(PredefinedSplit(folds).split()),
    ],
)
def test_weights_are_relative_and_rows_of_weight_zero_are_absent(method, make_cv):
    kept, folds = X[:, 2] < 0.5, np.arange(120) % 3
    members = [make_pipeline(StandardScaler(), LinearRegression()), DecisionTreeRegressor(max_depth=2)]
    blend = BlendingRegressor(members, method=method, cv=make_cv(folds))
    blend.fit(X, np.where(kept, y, np.nan), weights * kept * 1e-9)
    expected = BlendingRegressor(members, method=method, cv=make_cv(folds[kept])).fit(X[kept], y[kept], weights[kept])
    assert_allclose(blend.predict(X), expected.predict(X))


@pytest.mark.parametrize(("scale", "shift"), [(1e-50, 0), (1e50, 0), (1, 1e4)])
def test_the_targets_unit_does_not_change_the_weights(scale, shift):
    blend = BlendingRegressor([LinearRegression(), KNeighborsRegressor()])
    assert_allclose(clone(blend).fit(X, y * scale + shift).weights_, blend.fit(X, y).weights_)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("labels", [["a", "b", "c"], [-0.5, 0.5, 1.5], list(Colour), [(1, "a"), (2, "b"), (3, "c")]])
def test_labels_of_any_type_come_back_from_a_pickle(labels, method):
    target = pd.Series([labels[position] for position in classes])
    blend = BlendingClassifier(classifiers(), method=method, cv=2).fit(classes[:, None], target)
    assert pickle.loads(pickle.dumps(blend)).predict(classes[:, None]).tolist() == target.tolist()


@pytest.mark.parametrize("container", [pd.DataFrame, pl.DataFrame, dict])
def test_members_get_the_container_with_columns_matched_by_name(container):
    columns = {"town": ["Ely", "Rye"] * 60, "size": X[:, 0]}
    blend = BlendingRegressor([GradientBoostingRegressor(n_estimators=3)], cv=2).fit(container(columns), y)
    expected = GradientBoostingRegressor(n_estimators=3).fit(columns, y).predict(columns)
    assert_allclose(blend.predict(container({"extra": y, "size": X[:, 0], "town": columns["town"]})), expected)
    with pytest.raises(ValueError, match="missing the column 'town'"):
        blend.predict(container({"size": X[:, 0]}))


def test_members_may_read_documents():
    blend = BlendingClassifier([make_pipeline(CountVectorizer(), MultinomialNB())], cv=2)
    assert blend.fit(["good film", "bad film"] * 4, [1, 0] * 4).predict(["good"]).tolist() == [1]


@pytest.mark.parametrize("method", METHODS)
def test_prefit_members_survive_a_clone_and_keep_classes_that_y_lacks(method):
    members = [member.fit(X[:60], classes[:60]) for _, member in classifiers()]
    rows = 60 + np.flatnonzero(classes[60:] > 0)
    blend = clone(BlendingClassifier(members, method=method, cv="prefit")).fit(X[rows], classes[rows])
    assert_array_equal(blend.estimators_[0].theta_, members[0].theta_)
    assert blend.predict_proba(X).shape == (120, 3)


def test_parallel_fits_give_the_same_blend():
    blend = BlendingRegressor([LinearRegression(), DecisionTreeRegressor(max_features=1)])
    with parallel_config("threading"):
        parallel = clone(blend).set_params(n_jobs=2).fit(X, y)
    assert_array_equal(parallel.predict(X), blend.fit(X, y).predict(X))


def test_a_search_tunes_and_replaces_members():
    blend = BlendingRegressor([DecisionTreeRegressor(), DecisionTreeRegressor(max_depth=1)], cv=2)
    grid = {"decisiontreeregressor-1": [LinearRegression()], "decisiontreeregressor-2__max_depth": [2]}
    best = GridSearchCV(blend, grid, cv=2, error_score="raise").fit(X, y).best_estimator_
    assert isinstance(best.estimators_[0], LinearRegression)
    assert (best.estimators_[1].max_depth, blend.estimators[1].max_depth) == (2, 1)


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"estimators": []}, "estimators must list"),
        ({"estimators": regressors() * 2}, "'line' in estimators is repeated"),
        ({"estimators": classifiers()}, "'bayes' must be a scikit-learn regressor"),
        ({"estimators": [KNeighborsRegressor()]}, "takes no sample_weight"),
        ({"method": "mean"}, "method must be"),
        ({"final_estimator": LinearRegression()}, 'needs method="stacking"'),
        ({"cv": 1}, "cv, unless"),
        ({"cv": "prefit"}, "'line' is not fitted"),
        ({"cv": []}, "cv gives no split"),
        ({"cv": [([0, 1], [1, 2])]}, "also trains on"),
        ({"cv": [([0, 1], [120])]}, "does not fit the 120 rows"),
        ({"n_jobs": 0}, "n_jobs"),
    ],
)
def test_a_mistake_is_an_error_that_names_its_cause(params, message):
    with pytest.raises((ValueError, TypeError), match=message):
        BlendingRegressor(regressors()).set_params(**params).fit(X, y, weights)
