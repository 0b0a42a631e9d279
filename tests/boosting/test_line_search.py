"""The textbook form of gradient boosting: a least-squares tree, then one step along it."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import minimize_scalar
from scipy.special import expit, logsumexp, softmax

import boostcore
from boostcore import GradientBoostingClassifier, GradientBoostingRegressor
from boostcore.reference.weighted_trees import find_leaf, fit_tree

PLAIN = {"max_leaf_nodes": 4, "min_samples_leaf": 10, "l2_regularization": 0, "max_features": 1.0, "max_bins": 255}
PLAIN |= {"subsample": 1.0, "split_subsample": 1.0}


def make_table(n_classes, seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(150, 3)).round(1)
    signal = X[:, 0] + X[:, 1] ** 2 + 2 * rng.normal(size=150)
    return X, signal.argsort().argsort() * n_classes // 150 if n_classes else signal


def make_booster(n_classes, **params):
    return (GradientBoostingClassifier if n_classes else GradientBoostingRegressor)(**PLAIN | params)


def losses_and_negative_gradients(y, scores, n_classes):
    if n_classes == 0:
        return (y - scores[:, 0]) ** 2 / 2, y[:, None] - scores
    if n_classes == 2:
        return np.logaddexp(0, scores[:, 0]) - y * scores[:, 0], y[:, None] - expit(scores)
    return logsumexp(scores, axis=1) - scores[np.arange(len(y)), y], np.eye(n_classes)[y] - softmax(scores, axis=1)


def least_squares_fit(X, target, weights):
    tree = fit_tree(X.tolist(), target.tolist(), weights.tolist(), "squared_error", max_leaves=4, min_rows=10)
    return [find_leaf(tree, row).value[0] for row in X.tolist()]


@given(seed=st.integers(0, 10**6), n_classes=st.sampled_from([0, 2, 3]), learning_rate=st.sampled_from([1.0, 0.3]))
def test_each_step_is_the_numerical_line_search_along_a_least_squares_tree(seed, n_classes, learning_rate):
    X, y = make_table(n_classes, seed)
    weights = np.random.default_rng(seed).uniform(0.5, 2, len(y))
    booster = make_booster(n_classes, leaf_update="line_search", init=0, n_estimators=3, learning_rate=learning_rate)
    booster.fit(X, y, weights)

    def loss(step, scores, direction):
        return weights @ losses_and_negative_gradients(y, scores + step * direction, n_classes)[0]

    scores = np.zeros((len(y), n_classes if n_classes > 2 else 1))
    assert len(booster.step_sizes_) == 3
    for step in booster.step_sizes_:
        targets = losses_and_negative_gradients(y, scores, n_classes)[1]
        direction = np.column_stack([least_squares_fit(X, target, weights) for target in targets.T])
        assert step == pytest.approx(minimize_scalar(loss, args=(scores, direction)).x, rel=1e-5)
        scores += learning_rate * step * direction
    assert_allclose(booster.model_.predict(X, output="raw").reshape(scores.shape), scores, atol=1e-7)


def test_a_shrunken_tree_is_stretched_by_regressing_the_residuals_on_it():
    # Each leaf holds 10 rows and a penalty of 30, so the tree is a quarter of the residuals.
    X, y = np.repeat([[0.0], [1.0]], 10, axis=0), np.repeat([-3.0, 5.0], 10)
    booster = make_booster(0, leaf_update="line_search", init=0, n_estimators=1, learning_rate=1, l2_regularization=30)
    assert_allclose(booster.fit(X, y).step_sizes_, [4])
    assert_allclose(booster.predict(X), y)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_separable_classes_take_finite_steps(n_classes):
    y = np.arange(90) % n_classes
    X = y[:, None].astype(float)
    booster = make_booster(n_classes, leaf_update="line_search", n_estimators=100, learning_rate=1.0).fit(X, y)
    assert np.isfinite(booster.step_sizes_).all()
    assert_allclose(booster.predict_proba(X), np.eye(n_classes)[y], atol=1e-6)


@pytest.mark.parametrize("leaf_update", ["newton", "line_search"])
@pytest.mark.parametrize(("n_classes", "init"), [(0, 7.5), (2, -1.0), (3, 0.5), (3, [0.5, -1.0, 2.0])])
def test_scores_start_at_init(leaf_update, n_classes, init):
    X, y = make_table(n_classes, seed=0)
    booster = make_booster(n_classes, leaf_update=leaf_update, init=init, n_estimators=1, learning_rate=1e-9).fit(X, y)
    raw = booster.model_.predict(X, output="raw")
    assert_allclose(raw, np.broadcast_to(init, raw.shape), atol=1e-6)


def test_early_stopping_keeps_one_step_for_each_kept_round():
    X, y = make_table(0, seed=1)
    booster = make_booster(0, leaf_update="line_search", n_estimators=200, learning_rate=1.0, n_iter_no_change=5)
    booster.fit(X[:100], y[:100], X_val=X[100:], y_val=y[100:])
    assert len(booster.step_sizes_) == booster.n_estimators_ < 200


def test_a_line_searched_model_saves_and_loads(tmp_path):
    X, y = make_table(3, seed=2)
    booster = make_booster(3, leaf_update="line_search", init=[0.0, 1.0, 2.0], n_estimators=4).fit(X, y)
    booster.model_.save(tmp_path / "model")
    assert_array_equal(boostcore.load(tmp_path / "model").predict(X), booster.predict_proba(X))


@pytest.mark.parametrize("params", [{"leaf_update": "exact"}, {"init": np.nan}, {"init": [0.0, 1.0]}, {"init": "zero"}])
def test_a_bad_setting_is_an_error_that_names_it(params):
    with pytest.raises((ValueError, TypeError), match=next(iter(params))):
        make_booster(3, n_estimators=1, **params).fit(*make_table(3, seed=3))
