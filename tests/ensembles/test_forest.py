"""Forests against reference trees on independently drawn bootstrap samples."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import r2_score

from boostcore import DecisionTreeClassifier, RandomForestClassifier, RandomForestRegressor
from boostcore.reference.randomness import BOOTSTRAP, stream_key, uniform
from boostcore.reference.weighted_trees import find_leaf, fit_tree

# A forest of a few trees leaves some rows in every sample.
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def make_table(n_rows, n_classes, seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 4))
    signal = X[:, 0] + X[:, 1] * X[:, 2] + rng.normal(size=n_rows) / 2
    X[rng.random(n_rows) < 0.1, 1] = np.nan
    return X, signal.argsort().argsort() * n_classes // n_rows if n_classes else signal


def bootstrap_counts(seed, tree, n_rows, n_draws):
    key = stream_key(seed, BOOTSTRAP, tree)
    return np.bincount([int(uniform(key, draw) * n_rows) for draw in range(n_draws)], minlength=n_rows)


def fit_twins(X, y, weights, counts, criterion, **limits):
    """Each tree's leaf for each row, and those leaves' values by tree, row and class."""
    trees = [fit_tree(X.tolist(), y.tolist(), (each * weights).tolist(), criterion, **limits) for each in counts]
    leaves = [[find_leaf(tree, row) for row in X.tolist()] for tree in trees]
    return leaves, np.array([[leaf.value for leaf in each] for each in leaves])


@given(
    seed=st.integers(0, 10**6),
    n_classes=st.sampled_from([0, 2, 3]),
    samples=st.sampled_from([(None, 60), (0.5, 30), (45, 45)]),
    min_rows=st.sampled_from([1, 3]),
)
def test_bagging_averages_reference_trees_on_bootstrap_samples(seed, n_classes, samples, min_rows):
    X, y = make_table(60, n_classes, seed)
    weights = np.random.default_rng(seed).lognormal(size=60)
    counts = [bootstrap_counts(seed, tree, 60, samples[1]) for tree in range(3)]
    leaves, values = fit_twins(X, y, weights, counts, "gini" if n_classes else "squared_error", min_rows=min_rows)
    forest = (RandomForestClassifier if n_classes else RandomForestRegressor)(
        n_estimators=3, max_features=1.0, max_samples=samples[0], min_samples_leaf=min_rows, random_state=seed
    ).fit(X, y, weights)
    predicted = forest.predict_proba(X) if n_classes else forest.predict(X)[:, None]
    assert_allclose(predicted, values.mean(axis=0), atol=1e-10)
    for ours, twins in zip(forest.apply(X).T, leaves, strict=True):
        assert len(set(zip(ours, twins, strict=True))) == len(set(ours)) == len(set(twins))


@pytest.mark.parametrize("n_classes", [0, 2, 3])
def test_out_of_bag_values_average_the_trees_that_left_the_row_out(n_classes):
    X, y = make_table(100, n_classes, seed=1)
    counts = np.array([bootstrap_counts(5, tree, 100, 100) for tree in range(4)])
    _, values = fit_twins(X, y, np.ones(100), counts, "gini" if n_classes else "squared_error", max_depth=3)
    left_out = (counts == 0)[:, :, None]
    scored = left_out.any(axis=(0, 2))
    assert 0 < scored.sum() < 100
    expected = (values * left_out).sum(axis=0)[scored] / left_out.sum(axis=0)[scored]

    forest = (RandomForestClassifier if n_classes else RandomForestRegressor)(
        n_estimators=4, max_depth=3, max_features=1.0, oob_score=True, random_state=5
    ).fit(X, y)
    found = forest.oob_decision_function_ if n_classes else forest.oob_prediction_[:, None]
    assert_allclose(found[scored], expected, atol=1e-10)
    assert np.isnan(found[~scored]).all()
    score = np.mean(expected.argmax(axis=1) == y[scored]) if n_classes else r2_score(y[scored], expected)
    assert forest.oob_score_ == pytest.approx(score)


@pytest.mark.parametrize("max_bins", [None, 255])
def test_the_out_of_bag_score_is_not_fooled_by_memorised_noise(max_bins):
    rng = np.random.default_rng(2)
    X, y = rng.normal(size=(600, 4)), rng.integers(0, 2, 600)
    forest = RandomForestClassifier(n_estimators=40, oob_score=True, max_bins=max_bins).fit(X, y)
    assert forest.score(X, y) > 0.99
    assert forest.oob_score_ == pytest.approx(0.5, abs=0.07)


@pytest.mark.parametrize(("max_features", "share"), [(1, 1 / 9), ("sqrt", 3 / 9), (0.7, 6 / 9), (1.0, 1)])
def test_the_only_useful_feature_is_chosen_as_often_as_it_is_drawn(max_features, share):
    X = np.random.default_rng(3).normal(size=(100, 9))
    forest = RandomForestClassifier(n_estimators=600, max_depth=1, max_features=max_features).fit(X, X[:, 4] > 0)
    nodes = forest.model_.nodes()
    assert np.mean(nodes["feature"][nodes["node"] == 0] == 4) == pytest.approx(share, abs=0.06)


def test_features_are_drawn_at_each_split_and_not_once_a_tree():
    nodes = RandomForestRegressor(n_estimators=1, max_features=1).fit(*make_table(200, 0, seed=4)).model_.nodes()
    assert set(nodes["feature"]) == {-1, 0, 1, 2, 3}


def test_constant_features_do_not_stop_a_tree_that_draws_them():
    X = np.zeros((100, 16))
    X[:, 9] = np.arange(100) // 25
    y = X[:, 9] % 2
    assert_array_equal(RandomForestClassifier(n_estimators=10).fit(X, y).predict_proba(X)[:, 1].round(12), y)


def test_a_forest_beats_one_tree_on_new_rows():
    X, y = make_table(3000, 2, seed=5)
    forest, tree = (each.fit(X[:1000], y[:1000]) for each in (RandomForestClassifier(), DecisionTreeClassifier()))
    assert forest.score(X[1000:], y[1000:]) > tree.score(X[1000:], y[1000:]) + 0.03
