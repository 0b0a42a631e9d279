import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.isotonic import isotonic_regression

from boostcore import GradientBoostingRegressor, refit
from boostcore.model.predict.routing import BINNED_NODE
from boostcore.reference import leaves
from boostcore.trees.leaves.monotone import Neighbours, make_monotone

SEEDS, N_BINS = st.integers(0, 2**32), 9


def random_tree(rng, n_splits, n_columns):
    """Every leaf is a box of at least one bin each way. Return the nodes, and each leaf's lowest corner."""
    nodes = np.zeros(2 * n_splits + 1, BINNED_NODE)
    nodes["column"], boxes = -1, {0: np.tile([1, N_BINS], (n_columns, 1))}
    for left in range(1, len(nodes), 2):
        choices = [(node, c) for node, box in boxes.items() for c in range(n_columns) if box[c, 0] < box[c, 1]]
        parent, column = choices[rng.integers(len(choices))]
        boxes[left], boxes[left + 1] = boxes[parent].copy(), boxes.pop(parent)
        last_bin = rng.integers(*boxes[left][column])
        boxes[left][column, 1], boxes[left + 1][column, 0] = last_bin, last_bin + 1
        nodes["column"][parent], nodes["left"][parent], nodes["bin"][parent] = column, left, last_bin
    return nodes, {node: box[0, 0] for node, box in boxes.items()}


@given(seed=SEEDS, n_splits=st.integers(0, 20))
def test_neighbours_and_ordered_values_equal_their_twins(seed, n_splits):
    rng, directions = np.random.default_rng(seed), np.array([1, 0, -1], np.int8)
    nodes, _ = random_tree(rng, n_splits, 3)
    pairs = list(map(tuple, Neighbours(nodes, directions).pairs().tolist()))
    fields = (nodes[name].tolist() for name in ("column", "left", "bin"))
    assert set(pairs) == leaves.neighbouring_leaves(*fields, directions.tolist(), N_BINS)

    values, weights = rng.normal(size=len(nodes)), rng.uniform(0.1, 5, len(nodes))
    ordered = make_monotone(nodes, values, weights, directions)
    assert_allclose(ordered, leaves.put_in_order(pairs, values.tolist(), weights.tolist()), atol=1e-12)
    assert all(ordered[lower] <= ordered[upper] for lower, upper in pairs)


@given(seed=SEEDS, n_splits=st.integers(1, 4))
def test_on_one_column_the_values_are_the_isotonic_regression(seed, n_splits):
    rng = np.random.default_rng(seed)
    nodes, lowest_bins = random_tree(rng, n_splits, 1)
    in_order = sorted(lowest_bins, key=lowest_bins.get)
    values, weights = rng.normal(size=len(nodes)), rng.uniform(1, 2, len(nodes))
    expected = isotonic_regression(values[in_order], sample_weight=weights[in_order])
    assert_allclose(make_monotone(nodes, values, weights, np.ones(1, np.int8))[in_order], expected, atol=1e-3)


def test_true_constraints_cost_little_where_columns_interact():
    rng = np.random.default_rng(1)
    X = rng.uniform(size=(6000, 4))
    truth = 2 * np.minimum(X[:, 0], X[:, 1]) + 3 * X[:, 2] * X[:, 3]
    y = truth + rng.normal(size=6000) / 5
    free, bound = (
        np.mean(
            (GradientBoostingRegressor(monotonic_cst=each).fit(X[:3000], y[:3000]).predict(X[3000:]) - truth[3000:])
            ** 2
        )
        for each in (None, [1] * 4)
    )
    assert bound < 1.5 * free


@pytest.mark.parametrize("growth", ["symmetric", "best_first"])
def test_constraints_hold_beside_many_categories_and_after_a_refit(growth):
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.uniform(size=4000), rng.integers(0, 300, 4000)])
    y = rng.normal(1, 1, 300)[X[:, 1].astype(int)] * X[:, 0] + rng.normal(size=4000) / 5
    params = {"n_estimators": 20, "learning_rate": 0.5, "growth": growth, "categorical_features": [1]}
    model = GradientBoostingRegressor(monotonic_cst=[1, 0], **params).fit(X, y).model_
    grid = np.array([(x, shop) for shop, x in itertools.product(range(301), np.linspace(0, 1, 50))])
    for each in (model, refit(model, X, y + rng.normal(size=4000))):
        steps = np.diff(each.predict(grid).reshape(301, 50))
        assert 0 <= steps.min() < steps.max()
