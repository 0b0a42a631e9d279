import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.optimize import minimize_scalar
from scipy.special import huber

import boostcore
from boostcore.numerics.random import uniforms
from boostcore.reference import leaves
from boostcore.trees.leaves.exact_leaves import minimise_by_node, whole_weights
from boostcore.trees.leaves.leaf_quantiles import leaf_quantiles
from boostcore.trees.leaves.residuals import Residuals
from boostcore.trees.leaves.row_leaves import RowLeaves

SEEDS = st.integers(0, 2**32)


@pytest.mark.parametrize(("level", "delta"), [(0.1, 0), (0.5, 0), (0.75, 0), (0.5, 0.05), (0.5, 2.0)])
@given(seed=SEEDS, n_rows=st.integers(1, 120), tied=st.booleans(), is_whole=st.booleans())
def test_minimisers_equal_their_twins(level, delta, seed, n_rows, tied, is_whole):
    rng = np.random.default_rng(seed)
    nodes, residuals = rng.integers(1, 6, n_rows), (3 * rng.standard_t(2, n_rows)).round(0 if tied else 9)
    weights = rng.integers(0, 3, n_rows) * (1.0 if is_whole else rng.random(n_rows))
    expected = leaves.minimise_by_node(nodes.tolist(), 7, residuals.tolist(), weights.tolist(), level, delta)
    assert_allclose(minimise_by_node(nodes, 7, residuals, weights, level, delta), expected, atol=1e-8)


@pytest.mark.parametrize(("level", "n_leaves", "n_threads"), [(0.5, 3, 1), (0.5, 300, 3), (0.02, 40, 16), (0.9, 9, 3)])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("decimals", [0, 2, 9])
def test_quantiles_equal_their_twins_whether_or_not_the_brackets_hold_them(
    decimals, weighted, level, n_leaves, n_threads
):
    rng, n_rows = np.random.default_rng(0), 40_000
    nodes, targets = (n_leaves * rng.random(n_rows) ** 3).astype(int), rng.standard_t(2, n_rows).round(decimals)
    weights, scores = rng.integers(0, 4, n_rows) * 1.0 if weighted else None, nodes % 2 * 1.0
    in_bag = (uniforms(5, n_rows) < 0.7) * weights if weighted else np.ones(n_rows)
    expected = leaves.minimise_by_node(nodes.tolist(), n_leaves, (targets - scores).tolist(), in_bag.tolist(), level)
    row_leaves, whole = RowLeaves.of_nodes(nodes, n_leaves, n_threads), whole_weights(weights, n_rows)
    residuals = Residuals(row_leaves, targets, scores, whole, 0.7 if weighted else 1.0, 5)
    for standard_errors in (0.0, 0.5, 4.0):
        assert_allclose(leaf_quantiles(residuals, level, standard_errors), expected, atol=1e-13)


@pytest.mark.parametrize("split_subsample", [1.0, 0.5])
@pytest.mark.parametrize(
    ("params", "loss_of"),
    [
        ({"loss": "absolute_error"}, np.abs),
        ({"loss": "quantile", "quantile": 0.8}, lambda residual: np.maximum(0.8 * residual, -0.2 * residual)),
        ({"loss": "huber", "huber_delta": 0.7}, lambda residual: huber(0.7, residual)),
    ],
)
def test_leaves_minimise_the_weighted_loss_beyond_the_offset(params, loss_of, split_subsample):
    rng = np.random.default_rng(0)
    X, weights, offset = rng.normal(size=(500, 2)), rng.uniform(0.1, 3, 500), rng.normal(size=500)
    y = 2 * X[:, 0] + offset + rng.standard_t(2, 500)
    data = boostcore.Dataset(X, y, sample_weight=weights, offset=offset)
    settings = {"n_estimators": 1, "learning_rate": 1.0, "max_leaf_nodes": 5, "l2_regularization": 3.0}
    predicted = boostcore.train(data, split_subsample=split_subsample, **settings, **params).predict(X, offset=0)
    assert len(np.unique(predicted)) >= 3
    for value in np.unique(predicted):
        best = minimize_scalar(
            lambda at, rows: weights[rows] @ loss_of((y - offset)[rows] - at), args=(predicted == value,), tol=1e-10
        )
        assert value == pytest.approx(best.x, abs=1e-5)
