import datetime
import decimal
import enum

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone

import boostcore as bc

rng, N = np.random.default_rng(0), 120
X = rng.normal(size=(N, 2))
Y = X[:, 0] + rng.normal(size=N)
YES, WEIGHTS = Y > 0, np.arange(N) % 3
Side = enum.Enum("Side", ["LEFT", "RIGHT"])


def estimators(kind):
    small = {"GradientBoosting": 5, "RandomForest": 3, "AdaBoost": 3, "Componentwise": 5}
    tree = getattr(bc, f"DecisionTree{kind}")(max_depth=2)
    others = [tree, getattr(bc, f"GradientDescent{kind}")(tol=None, max_iter=3), getattr(bc, f"Blending{kind}")([tree])]
    return [getattr(bc, family + kind)(n_estimators=count) for family, count in small.items()] + others


def name(estimator):
    return type(estimator).__name__


@pytest.mark.parametrize("classifier", estimators("Classifier"), ids=name)
@pytest.mark.parametrize(
    "labels",
    [
        (0, 1),
        (False, True),
        (0.5, 1.5),
        (1, "one"),
        (b"a", b"b"),
        tuple(Side),
        (datetime.date(2020, 1, 1), datetime.date(2021, 1, 1)),
        (pd.Interval(0, 1), pd.Interval(1, 2)),
    ],
    ids=str,
)
def test_score_takes_the_labels_that_fit_took(classifier, labels):
    y = pd.Series([labels[int(each)] for each in YES], dtype=object)
    fitted = clone(classifier).fit(X, y)
    is_right = [one == other for one, other in zip(fitted.predict(X).tolist(), y, strict=True)]
    assert 0.6 < fitted.score(X, y, WEIGHTS) == pytest.approx(np.average(is_right, weights=WEIGHTS))


@pytest.mark.parametrize("regressor", estimators("Regressor"), ids=name)
def test_score_takes_decimals_and_passes_over_a_missing_target_of_no_weight(regressor):
    y = [decimal.Decimal(value) if weight else None for value, weight in zip(Y, WEIGHTS, strict=True)]
    fitted = clone(regressor).fit(X, list(map(decimal.Decimal, Y)))
    unexplained = np.average((Y - fitted.predict(X)) ** 2, weights=WEIGHTS) / np.cov(Y, fweights=WEIGHTS, ddof=0)
    assert fitted.score(X, y, WEIGHTS) == pytest.approx(1 - unexplained)


def test_a_new_label_is_a_miss_and_one_of_another_type_an_error():
    tree = bc.DecisionTreeClassifier().fit([[0], [1]], [0, 1])
    assert tree.score([[0], [1]], [0, 2]) == 0.5
    for y in (["0", "1"], [0.3, 0.8]):
        with pytest.raises(ValueError, match="not like the classes"):
            tree.score([[0], [1]], y)


@pytest.mark.parametrize("classifier", [*estimators("Classifier"), bc.DecisionTreeClassifier()], ids=name)
def test_log_probabilities_are_those_of_predict_proba(classifier):
    fitted = clone(classifier).fit(X, np.digitize(Y, [-1, 1]))
    assert_allclose(np.exp(fitted.predict_log_proba(X)), fitted.predict_proba(X))


def test_a_classifier_without_probabilities_has_no_logarithms_of_them():
    assert not hasattr(bc.GradientBoostingClassifier(loss="hinge"), "predict_log_proba")
