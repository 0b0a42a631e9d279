import datetime
import enum
import pickle
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone, is_classifier
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from boostcore import GradientBoostingClassifier, GradientBoostingRegressor
from tests.plain import PLAIN

X = pd.DataFrame(np.random.default_rng(0).integers(-5, 5, (200, 3)), columns=list("abc"))
y = (X["a"] > 1).to_numpy().astype(int)
Colour = enum.Enum("Colour", "RED BLUE")


def expected_failures(estimator):
    if not is_classifier(estimator) or estimator.n_estimators != "auto":
        return {}
    reason = "weights are relative, and the automatic parameters count rows, so a weight is not a repeated row"
    return {f"check_sample_weight_equivalence_on_{kind}_data": reason for kind in ("dense", "sparse")}


@parametrize_with_checks(
    [
        kind(**params)
        for kind in (GradientBoostingRegressor, GradientBoostingClassifier)
        for params in ({}, PLAIN | {"n_estimators": 20})
    ],
    expected_failed_checks=expected_failures,
)
def test_scikit_learn_accepts_the_estimator(estimator, check):
    check(estimator)


def test_a_parallel_search_over_a_pipeline_finds_the_better_setting():
    grid = {"gradientboostingclassifier__learning_rate": [1e-6, 0.5]}
    pipeline = make_pipeline(StandardScaler(), GradientBoostingClassifier(n_estimators=5))
    search = GridSearchCV(pipeline, grid, cv=2, n_jobs=2, error_score="raise").fit(X, y)
    assert (search.best_index_, search.best_score_) == (1, 1.0)


@pytest.mark.parametrize(
    "labels",
    [
        ["no", "yes"],
        [-0.5, 0.5],
        [False, True],
        [Decimal("0.1"), Decimal("0.2")],
        [datetime.date(2020, 1, 1), datetime.date(2021, 1, 1)],
        list(pd.date_range("2020", periods=2, tz="Asia/Tokyo")),
        [pd.Interval(5, 10), pd.Interval(10, 20)],
        list(Colour),
        [(1, "a"), (2, "b")],
        [2**70, 2**70 + 1],
    ],
)
def test_labels_of_any_type_come_back_from_a_clone_and_a_pickle(labels):
    target = pd.Series([labels[position] for position in y])
    fitted = clone(GradientBoostingClassifier(n_estimators=9, class_weight={labels[1]: 2})).fit(X, target)
    assert pickle.loads(pickle.dumps(fitted)).predict(X).tolist() == target.tolist()


@pytest.mark.parametrize(("class_weight", "factors"), [({1: 3}, [1, 3]), ("balanced", 1 / np.bincount(y))])
def test_class_weights_multiply_sample_weights(class_weight, factors):
    weighted = GradientBoostingClassifier(n_estimators=3, class_weight=class_weight).fit(X, y)
    expected = GradientBoostingClassifier(n_estimators=3).fit(X, y, np.take(factors, y))
    assert_allclose(weighted.predict_proba(X), expected.predict_proba(X))


@pytest.mark.parametrize(
    ("make", "method"),
    [(GradientBoostingRegressor, "predict")]
    + [(GradientBoostingClassifier, method) for method in ["predict", "predict_proba", "decision_function"]],
)
@pytest.mark.parametrize("target", [y, y + (X["b"] > 0)])
def test_each_stage_is_the_fit_of_that_many_rounds(make, method, target):
    stages = list(getattr(make(n_estimators=4, learning_rate=0.1).fit(X, target), f"staged_{method}")(X))
    assert_array_equal(
        stages, [getattr(make(n_estimators=n, learning_rate=0.1).fit(X, target), method)(X) for n in range(1, 5)]
    )


def test_importances_are_shares_of_the_explained_variance():
    table = np.tile([[0, 0, 0], [0, 1, 0], [1, 0, 0], [1, 1, 0]], (20, 1))
    fitted = GradientBoostingRegressor(n_estimators=1, **PLAIN).fit(table, table @ [2, 1, 0])
    assert_allclose(fitted.feature_importances_, [0.8, 0.2, 0], atol=1e-3)


@pytest.mark.parametrize("verbose", [False, True])
def test_a_progress_bar_shows_only_under_verbose(verbose, capsys):
    GradientBoostingRegressor(n_estimators=3, verbose=verbose).fit(X, y)
    assert ("3/3" in capsys.readouterr().err) == verbose


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("n_estimators", 0),
        ("learning_rate", np.nan),
        ("max_depth", 2.5),
        ("max_bins", 256),
        ("max_features", 4),
        ("subsample", 1.5),
        ("loss", "squared_error"),
        ("class_weight", {"one": 2}),
        ("n_jobs", 0),
        ("random_state", -1),
    ],
)
def test_a_parameter_out_of_range_is_named(name, value):
    with pytest.raises(ValueError, match=name):
        GradientBoostingClassifier(**{name: value}).fit(X, y)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda make: make(max_dept=3), "max_dept"),
        (lambda make: make().fit(X, y[1:]), "200 rows but y has 199"),
        (lambda make: make().fit(X, y * np.nan), "y is NaN"),
        (lambda make: make().fit(X, y, X_val=X), "both X_val and y_val"),
        (lambda make: make(n_estimators=1).fit(X, y).predict(X[["a", "c"]]), "missing the column 'b'"),
    ],
)
@pytest.mark.parametrize("make", [GradientBoostingRegressor, GradientBoostingClassifier])
def test_a_mistake_is_an_error_that_names_its_cause(make, call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call(make)
