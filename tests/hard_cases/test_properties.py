"""Whole fits against the reference, on tables of any shape and type, with missing values and rows of weight 0."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import boostcore
from boostcore.reference import boosting, linear, weighted_trees


@st.composite
def tables(draw, missing_shares=(0, 0, 0.2, 0.9)):
    """Return X, a positive target, and weights of which the first two are not 0."""
    rng = np.random.default_rng(draw(st.integers(0, 10**6)))
    shape = draw(st.sampled_from([(2, 1), (3, 70), (9, 2), (33, 17), (64, 5), (65, 1), (130, 3)]))
    dtype = np.dtype(draw(st.sampled_from(["?", "i1", ">u2", "i8", "f2", "f4", ">f4", "f8"])))
    X = (np.abs(rng.normal(size=shape)) * draw(st.sampled_from([2, 20]))).round(0 if dtype.kind == "b" else 3)
    y = np.exp(np.sin(X[:, 0]) + rng.normal(size=len(X)) / 2)
    if dtype.kind == "f":
        X[rng.random(shape) < draw(st.sampled_from(missing_shares))] = np.nan
    weights = rng.lognormal(size=len(X))
    weights[2:] *= rng.random(len(X) - 2) >= draw(st.sampled_from([0, 0.3]))
    return X.astype(dtype, order=draw(st.sampled_from("CF"))), y, weights


def listed(X, y, weights):
    return [each[weights > 0].astype(float).tolist() for each in (X, y, weights)]


@given(
    table=tables(),
    loss=st.sampled_from(["squared_error", "poisson", "gamma", "tweedie", "log_loss", "exponential"]),
    growth=st.sampled_from(["best_first", "symmetric"]),
    max_leaf_nodes=st.sampled_from([2, 8]),
    min_samples_leaf=st.sampled_from([1, 5]),
    l2_regularization=st.sampled_from([0.0, 2.0]),
    max_bins=st.sampled_from([2, 7, 255]),
)
def test_gradient_boosting_equals_the_reference(table, **params):
    X, y, weights = table
    if params["loss"] in ("log_loss", "exponential"):
        y = np.append([0, 1], y[2:] > 1.5)
    settings, (rows, targets, kept_weights) = boosting.Settings(n_estimators=2, **params), listed(X, y, weights)
    twin = boosting.fit(rows, targets, settings, kept_weights)
    model = boostcore.train(
        boostcore.Dataset(X, y, sample_weight=weights, max_bins=settings.max_bins), **vars(settings)
    )
    expected = [twin.predict_raw(row)[0] for row in rows]
    assert_allclose(model.predict(X[weights > 0], output="raw"), expected, rtol=1e-7, atol=1e-8)


@given(table=tables(), max_depth=st.sampled_from([1, 3, None]), min_rows=st.sampled_from([1, 3]))
def test_a_decision_tree_equals_the_reference(table, max_depth, min_rows):
    twin = weighted_trees.fit_tree(*listed(*table), "squared_error", max_depth, min_rows=min_rows)
    tree = boostcore.DecisionTreeRegressor(max_depth=max_depth, min_samples_leaf=min_rows).fit(*table)
    expected = [weighted_trees.find_leaf(twin, row).value[0] for row in table[0].astype(float).tolist()]
    assert_allclose(tree.predict(table[0]), expected, rtol=1e-9)


@given(table=tables(missing_shares=[0]), rate=st.sampled_from([0.1, 0.8]))
def test_componentwise_boosting_equals_the_reference(table, rate):
    X, y, weights = table
    _, (slopes,), (intercept,) = linear.fit_componentwise(
        X.astype(float).tolist(), y.tolist(), weights.tolist(), 4, rate
    )
    booster = boostcore.ComponentwiseRegressor(n_estimators=4, learning_rate=rate).fit(X, y, weights)
    assert_allclose(booster.predict(X)[weights > 0], (X.astype(float) @ slopes + intercept)[weights > 0], rtol=1e-8)
