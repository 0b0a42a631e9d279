"""AdaBoost against a published exercise, its own theory, the reference and scikit-learn."""

import json
import pickle
import re
import runpy
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import minimize_scalar
from scipy.special import softmax
from sklearn import ensemble as sklearn_ensemble
from sklearn import tree as sklearn_tree
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor

from boostcore import AdaBoostClassifier, AdaBoostRegressor
from boostcore.reference import adaboost as reference

SEEDS = st.integers(0, 10**6)
WEIGHTINGS = ["reweight", "resample"]


def make_table(n_rows, n_classes, seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 3))
    signal = X[:, 0] + X[:, 1] ** 2 + rng.normal(size=n_rows)
    return X, signal.argsort().argsort() * n_classes // n_rows if n_classes else signal


def assert_finite(booster, X):
    for name in ("estimator_errors_", "estimator_weights_", "sample_weights_", "weight_sums_"):
        assert np.isfinite(getattr(booster, name)).all(), name
    chances = booster.predict_proba(X)
    assert_allclose(chances.sum(axis=1), 1)
    assert_array_equal(booster.classes_[chances.argmax(axis=1)], booster.predict(X))


def test_every_round_is_the_one_in_lins_exercise(outside_data):
    folder = outside_data / "goldens" / "lin"
    train, test = (np.loadtxt(folder / f"hw2_adaboost_{part}.dat") for part in ("train", "test"))
    answers = json.loads((folder / "answers.json").read_text())["recomputed"]["adaboost"]
    expected = {name: [each[name] for each in answers["rounds"]] for name in answers["rounds"][0]}
    booster = AdaBoostClassifier(n_estimators=300).fit(train[:, :2], train[:, 2])

    nodes = booster.model_.nodes()
    assert_array_equal(nodes["feature"][nodes["node"] == 0], expected["feature"])
    assert_allclose(nodes["threshold"][nodes["node"] == 0], expected["threshold"], rtol=1e-12)
    assert_allclose(booster.estimator_errors_, expected["epsilon"], rtol=1e-10)
    assert_allclose(booster.estimator_weights_, expected["alpha"], rtol=1e-10)
    assert_allclose(booster.weight_sums_[[0, 1, -1]], [1, answers["U_2"], answers["U_T"]], rtol=1e-10)
    assert booster.sample_weights_.sum() == pytest.approx(answers["U_T_plus_1"], rel=1e-10)
    assert booster.score(train[:, :2], train[:, 2]) == 1
    errors = [np.mean(labels != test[:, 2]) for labels in booster.staged_predict(test[:, :2])]
    assert (errors[0], errors[-1]) == pytest.approx((0.29, 0.132))


@given(
    seed=SEEDS,
    max_depth=st.sampled_from([1, 2]),
    learning_rate=st.sampled_from([1.0, 0.3]),
    weighting=st.sampled_from(WEIGHTINGS),
    max_bins=st.sampled_from([None, 16]),
)
def test_the_weight_sum_is_the_exponential_loss_never_rises_and_bounds_the_error(seed, **params):
    X, y = make_table(120, 2, seed)
    weights = np.random.default_rng(seed).lognormal(size=120)
    weights /= weights.sum()
    booster = AdaBoostClassifier(n_estimators=15, random_state=seed, **params).fit(X, y, weights)
    margins = (2 * y - 1) * np.array([np.zeros(120), *booster.staged_decision_function(X)])
    sums = np.append(booster.weight_sums_, booster.sample_weights_.sum())
    assert len(sums) > 2
    assert_allclose(sums, np.exp(-margins) @ weights, rtol=1e-10)
    assert (np.diff(sums) < 0).all()
    assert ((margins < 0) @ weights <= sums).all()
    assert_allclose(booster.sample_weights_, weights * np.exp(-margins[-1]), rtol=1e-10)
    assert_allclose(booster.margins(X, y), margins[-1], atol=1e-12)


@given(seed=SEEDS, max_depth=st.sampled_from([1, 2]), weighting=st.sampled_from(WEIGHTINGS))
def test_alpha_is_the_numerical_line_search_of_the_exponential_loss(seed, **params):
    X, y = make_table(120, 2, seed)
    booster = AdaBoostClassifier(n_estimators=6, **params).fit(X, y)
    margins = (2 * y - 1) * np.array([np.zeros(120), *booster.staged_decision_function(X)])

    def loss(alpha, before, direction):
        return np.exp(-before - alpha * direction).mean()

    lines = zip(margins[:-1], np.sign(np.diff(margins, axis=0)), strict=True)
    assert_allclose(booster.estimator_weights_, [minimize_scalar(loss, args=line).x for line in lines], atol=1e-6)


@given(
    seed=SEEDS,
    n_classes=st.sampled_from([2, 3, 5]),
    weak=st.sampled_from([(1, "error"), (1, "entropy"), (2, "gini")]),
    learning_rate=st.sampled_from([1.0, 0.4]),
    max_bins=st.sampled_from([None, 255]),
)
def test_classifiers_equal_the_reference_round_for_round(seed, n_classes, weak, learning_rate, max_bins):
    X, y = make_table(80, n_classes, seed)
    X[:, 1], X[::5, 0] = X[:, 1].round(1), np.nan
    twin = reference.fit_adaboost(X.tolist(), y.tolist(), 8, learning_rate, *weak)
    booster = AdaBoostClassifier(
        n_estimators=8, learning_rate=learning_rate, max_depth=weak[0], criterion=weak[1], max_bins=max_bins
    ).fit(X, y)
    assert_allclose(booster.estimator_errors_, twin.errors, rtol=1e-9)
    assert_allclose(booster.estimator_weights_, twin.alphas, rtol=1e-9)
    assert_allclose(booster.weight_sums_, twin.weight_sums, rtol=1e-9)
    assert_allclose(booster.sample_weights_, twin.weights, rtol=1e-9)

    votes = np.array([twin.votes(row, n_classes) for row in X.tolist()])
    is_true = np.arange(n_classes) == y[:, None]
    assert_allclose(booster.decision_function(X), votes[:, 1] - votes[:, 0] if n_classes == 2 else votes, atol=1e-9)
    assert_allclose(booster.predict_proba(X), softmax(2 * votes, axis=1), atol=1e-9)
    assert_allclose(booster.margins(X, y), votes[is_true] - np.where(is_true, -np.inf, votes).max(axis=1), atol=1e-9)


@given(
    seed=SEEDS,
    loss=st.sampled_from(["linear", "square", "exponential"]),
    learning_rate=st.sampled_from([1.0, 0.4]),
    max_bins=st.sampled_from([None, 255]),
)
def test_regressors_equal_the_reference_round_for_round(seed, loss, learning_rate, max_bins):
    X, y = make_table(70, 0, seed)
    X[::5, 0] = np.nan
    twin = reference.fit_adaboost_r2(X.tolist(), y.tolist(), 6, learning_rate, loss=loss)
    booster = AdaBoostRegressor(n_estimators=6, learning_rate=learning_rate, loss=loss, max_bins=max_bins).fit(X, y)
    assert_allclose(booster.estimator_errors_, twin.errors, rtol=1e-8)
    assert_allclose(booster.estimator_weights_, twin.alphas, rtol=1e-8)
    assert_allclose(booster.sample_weights_ / booster.sample_weights_.sum(), twin.weights, rtol=1e-8)
    assert_allclose(booster.predict(X), [twin.median(row) for row in X.tolist()], atol=1e-9)


@pytest.mark.parametrize("n_classes", [2, 4])
def test_gini_trees_give_scikit_learns_errors_and_half_its_weights(n_classes):
    X, y = make_table(400, n_classes, seed=0)
    X = X.astype(np.float32)
    ours = AdaBoostClassifier(n_estimators=15, max_depth=2, min_samples_leaf=10).fit(X, y)
    weak = sklearn_tree.DecisionTreeClassifier(max_depth=2, min_samples_leaf=10)
    theirs = sklearn_ensemble.AdaBoostClassifier(weak, n_estimators=15, random_state=0).fit(X, y)
    assert_allclose(ours.estimator_errors_, theirs.estimator_errors_)
    assert_allclose(ours.estimator_weights_, theirs.estimator_weights_ / 2)
    assert_array_equal(ours.predict(X), theirs.predict(X))


@pytest.mark.parametrize(
    ("make", "n_classes", "method"),
    [(AdaBoostRegressor, 0, "predict")]
    + [(AdaBoostClassifier, k, name) for k in (2, 3) for name in ("predict", "predict_proba", "decision_function")],
)
@pytest.mark.parametrize("weighting", WEIGHTINGS)
def test_each_stage_is_the_fit_of_that_many_rounds(make, n_classes, method, weighting):
    X, y = make_table(150, n_classes, seed=1)
    stages = list(getattr(make(n_estimators=4, weighting=weighting).fit(X, y), f"staged_{method}")(X))
    fits = [getattr(make(n_estimators=n, weighting=weighting).fit(X, y), method)(X) for n in range(1, 5)]
    assert_allclose(stages, fits, atol=1e-12)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_a_perfect_first_tree_ends_the_fit(n_classes):
    X, y = make_table(60, n_classes, seed=2)
    booster = AdaBoostClassifier(max_depth=None).fit(X, y)
    assert booster.estimator_errors_.tolist() == [0]
    assert_array_equal(booster.predict(X), y)
    assert_finite(booster, X)


def test_a_later_perfect_tree_outvotes_all_before_it():
    X = np.random.default_rng(0).normal(size=(40, 2))
    y = (X[:, 0] > 0) ^ (X[:, 1] > 0)
    booster = AdaBoostClassifier(n_estimators=200, max_depth=3).fit(X, y)
    assert booster.estimator_errors_[0] > 0
    assert booster.estimator_errors_[-1] == 0
    assert booster.estimator_weights_[-1] > booster.estimator_weights_[:-1].sum()
    assert_array_equal(booster.predict(X), y)
    assert_finite(booster, X)


def test_a_perfect_regression_tree_ends_the_fit():
    X, y = np.arange(8.0)[:, None], np.repeat([0.1, 7.3], 4)
    booster = AdaBoostRegressor().fit(X, y)
    assert booster.estimator_errors_.tolist() == [0]
    assert np.isfinite([*booster.estimator_weights_, *booster.sample_weights_]).all()
    assert_allclose(booster.predict(X), y)


def test_a_regressor_whose_first_tree_is_poor_predicts_the_mean():
    booster = AdaBoostRegressor().fit(np.zeros((4, 1)), [1.0, 1.0, 3.0, 3.0])
    assert booster.predict([[0.0]]).tolist() == [2.0]


@pytest.mark.parametrize("weighting", WEIGHTINGS)
def test_a_first_tree_no_better_than_chance_is_an_error(weighting):
    with pytest.raises(ValueError, match=r"no better than chance.*max_depth"):
        AdaBoostClassifier(weighting=weighting).fit([[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0])


@pytest.mark.parametrize("weighting", WEIGHTINGS)
def test_even_classes_of_rows_that_are_all_alike_leave_no_rounds(weighting):
    X, y = [[0]] * 6, [0, 1, 2] * 2
    booster = AdaBoostClassifier(weighting=weighting).fit(X, y)
    assert len(booster.estimator_weights_) == len(list(booster.staged_predict(X))) == 0
    assert_allclose(booster.predict_proba(X), 1 / len(set(y)))
    assert_finite(booster, X)


@pytest.mark.parametrize("n_ones", range(1, 9))
def test_a_later_tree_no_better_than_chance_is_dropped(n_ones):
    # Reweighting leaves the last tree an error of exactly ½, and a constant feature offers no other tree.
    X, y = np.zeros((17, 1)), np.arange(17) < n_ones
    booster = AdaBoostClassifier().fit(X, y)
    assert_allclose(booster.estimator_errors_, [n_ones / 17])
    assert_allclose(booster.predict_proba(X)[:, 1], n_ones / 17)


def test_ten_thousand_rounds_stay_finite_after_plain_weights_would_underflow():
    X = np.array([[0.0], [1.0], [2.0]])
    booster = AdaBoostClassifier(n_estimators=10_000).fit(X, [0, 1, 0])
    assert len(booster.estimator_errors_) == 10_000
    assert booster.margins(X, [0, 1, 0]).min() > -np.log(np.finfo(float).smallest_subnormal)
    # Three stumps that each miss one row take turns, and ε settles at (3 − √5)/4.
    assert booster.estimator_errors_[-1] == pytest.approx((3 - 5**0.5) / 4)
    assert_finite(booster, X)


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("weighting", WEIGHTINGS)
def test_a_learning_rate_of_thirty_stays_finite(n_classes, weighting):
    X, y = make_table(100, n_classes, seed=3)
    booster = AdaBoostClassifier(n_estimators=300, learning_rate=30, weighting=weighting).fit(X, y)
    error = booster.estimator_errors_[0]
    assert booster.estimator_weights_[0] == pytest.approx(15 * np.log((1 - error) / error * (n_classes - 1)))
    assert_finite(booster, X)


@pytest.mark.parametrize("weighting", WEIGHTINGS)
def test_a_regressor_at_a_learning_rate_of_thirty_predicts_within_the_targets(weighting):
    X, y = make_table(100, 0, seed=3)
    booster = AdaBoostRegressor(n_estimators=300, learning_rate=30, weighting=weighting).fit(X, y)
    assert np.isfinite([*booster.estimator_weights_, *booster.sample_weights_]).all()
    assert y.min() - 1e-12 <= booster.predict(X).min() <= booster.predict(X).max() <= y.max() + 1e-12


def test_resampling_follows_the_seed():
    X, y = make_table(200, 2, seed=4)
    first, again, other = (
        AdaBoostClassifier(n_estimators=5, weighting="resample", random_state=seed).fit(X, y).decision_function(X)
        for seed in (1, 1, 2)
    )
    assert_array_equal(first, again)
    assert not np.array_equal(first, other)


def test_a_foreign_classifier_is_judged_on_all_the_rows():
    X, y = make_table(200, 2, seed=5)
    labels = np.array(["no", "yes"])[y]
    booster = AdaBoostClassifier(estimator=KNeighborsClassifier(15), weighting="resample", n_estimators=4)
    booster.fit(X, labels)
    assert not hasattr(booster, "model_")
    assert len(booster.estimators_) == 4
    weights, score = np.full(200, 1 / 200), np.zeros(200)
    for member, error in zip(booster.estimators_, booster.estimator_errors_, strict=True):
        signs = np.where(member.predict(X) == member.classes_[1], 1, -1)
        assert error == pytest.approx(np.average(signs != 2 * y - 1, weights=weights))
        score += np.log((1 - error) / error) / 2 * signs
        weights = np.exp(-(2 * y - 1) * score)
    assert_allclose(booster.decision_function(X), score, atol=1e-12)
    assert_array_equal(pickle.loads(pickle.dumps(booster)).predict(X), np.where(score > 0, "yes", "no"))


def test_foreign_regressors_meet_in_a_weighted_median():
    X, y = make_table(200, 0, seed=5)
    booster = AdaBoostRegressor(estimator=KNeighborsRegressor(), weighting="resample", n_estimators=5).fit(X, y)
    predictions = [member.predict(X) for member in booster.estimators_]
    assert len(predictions) == 5
    medians = np.quantile(predictions, 0.5, axis=0, weights=booster.estimator_weights_, method="inverted_cdf")
    assert_allclose(booster.predict(X), medians)


def test_a_foreign_estimator_needs_resampling():
    with pytest.raises(ValueError, match="resample"):
        AdaBoostClassifier(estimator=KNeighborsClassifier()).fit(*make_table(30, 2, seed=6))


def test_the_example_shows_the_weight_sum_falling_and_the_margins_growing(capsys):
    runpy.run_path(str(Path(__file__).parents[2] / "docs/examples/adaboost.py"), run_name="__main__")
    lines = re.findall(r"^ *\d.*", capsys.readouterr().out, re.MULTILINE)
    _, sums, errors, _, least_margins, median_margins = np.loadtxt(lines).T
    assert (np.diff(sums) < 0).all()
    assert (errors <= sums).all()
    assert least_margins[0] < 0 < least_margins[-1]
    assert median_margins[-1] > 10 * median_margins[0] > 0
