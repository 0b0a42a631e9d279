"""Trees, forests and AdaBoost on a Dataset, and on a sparse matrix."""

import pickle
import tracemalloc

import numpy as np
import pytest
import scipy.sparse
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone, is_classifier
from sklearn.linear_model import LinearRegression

import boostcore as bc
from boostcore.reference import weighted_trees as reference

ESTIMATORS = [
    bc.DecisionTreeRegressor(),
    bc.DecisionTreeClassifier(max_leaf_nodes=20, min_samples_leaf=2),
    bc.RandomForestRegressor(n_estimators=3, max_features=0.3),
    bc.RandomForestClassifier(n_estimators=4),
    bc.AdaBoostRegressor(n_estimators=4, weighting="resample"),
    bc.AdaBoostClassifier(n_estimators=4),
]
each_estimator = pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
rng = np.random.default_rng(0)
X = {"a": rng.normal(size=900), "b": rng.normal(size=900), "town": rng.integers(0, 50, 900).astype(str)}
Y = X["a"] * X["b"] + X["a"] + X["town"].astype(int) % 2 + rng.normal(size=900) / 2


def target(estimator, y):
    return np.digitize(y, np.quantile(y, [0.3, 0.7])) if is_classifier(estimator) else y


def sparse_table(n_rows, seed):
    """Columns from empty to half full, with negative, missing and repeated values, and zeros that are stored."""
    rng = np.random.default_rng(seed)
    densities = rng.choice([0, 0.002, 0.02, 0.03, 0.1, 0.5], 16)
    matrix = scipy.sparse.csr_array(rng.normal(size=(n_rows, 16)) * (rng.random((n_rows, 16)) < densities))
    y = np.sin(3 * matrix.toarray()) @ rng.normal(size=16) + rng.normal(size=n_rows) / 10
    odd = rng.random(matrix.nnz) < 0.15
    matrix.data[odd] = rng.choice([0, 1, np.nan], odd.sum())
    return matrix, y, rng.integers(0, 4, n_rows)


def assert_same_trees(first, second):
    np.testing.assert_equal(first.model_.nodes(), second.model_.nodes())


@each_estimator
@pytest.mark.parametrize(("n_rows", "max_bins"), [(300, None), (300, 16), (16_000, None), (16_000, 5000)])
def test_a_sparse_matrix_gives_the_bits_of_the_dense_one(estimator, n_rows, max_bins):
    matrix, y, weights = sparse_table(n_rows, seed=n_rows)
    estimator, y = clone(estimator).set_params(max_bins=max_bins), target(estimator, y)
    assert_same_trees(clone(estimator).fit(matrix, y, weights), estimator.fit(matrix.toarray(), y, weights))


@settings(max_examples=20)
@given(seed=st.integers(0, 10**6))
def test_a_tree_on_stored_cells_is_the_reference_tree(seed):
    matrix, y, weights = sparse_table(130, seed)
    rows, weights = matrix.toarray().tolist(), weights + 1.0
    twin = reference.fit_tree(rows, y.tolist(), weights.tolist(), "squared_error")
    expected = [reference.find_leaf(twin, row).value[0] for row in rows]
    assert_allclose(bc.DecisionTreeRegressor().fit(matrix, y, weights).predict(matrix), expected, atol=1e-11)


@each_estimator
def test_a_sparse_matrix_is_never_written_out(estimator):
    n_rows, n_columns = 20_000, 2000
    matrix = scipy.sparse.random_array((n_rows, n_columns), density=5e-4, format="csr", rng=0)
    y = target(estimator, matrix[:, :20].sum(axis=1) + np.arange(n_rows) / 1e6)
    y[matrix[:, :20].sum(axis=1) > 0] = 0
    tracemalloc.start()
    try:
        clone(estimator).set_params(max_depth=3, n_jobs=1).fit(matrix, y)
        assert tracemalloc.get_traced_memory()[1] < n_rows * n_columns / 3
    finally:
        tracemalloc.stop()


@each_estimator
def test_a_dataset_gives_the_model_of_its_bins_even_without_its_values(estimator):
    y, weights = target(estimator, Y), np.arange(900) % 3
    data = pickle.loads(pickle.dumps(bc.Dataset(X, y, sample_weight=weights, max_bins=40, max_categories=45)))
    fitted = clone(estimator).fit(data)
    expected = clone(estimator).set_params(max_bins=40, max_categories=45).fit(X, y, weights)
    assert_same_trees(fitted, expected)
    assert fitted.params_ == expected.params_
    assert_array_equal(getattr(fitted, "sample_weights_", 0), getattr(expected, "sample_weights_", 0))


@each_estimator
def test_the_rows_of_a_dataset_are_refused_for_calibration(estimator):
    y = target(estimator, Y)
    fitted = clone(estimator).fit(bc.Dataset(X, y).subset(range(600)))
    with pytest.raises(ValueError, match="was trained on many of these rows"):
        fitted.conformalize({name: column[:600] for name, column in X.items()}, y[:600])
    fitted.conformalize({name: column[600:] for name, column in X.items()}, y[600:])


@pytest.mark.parametrize(
    ("params", "given", "beside", "message"),
    [
        ({}, {}, {"y": Y}, "its own target"),
        ({}, {}, {"sample_weight": Y**2}, "its own target and weights"),
        ({}, {"offset": Y}, {}, "offset or query_id"),
        ({}, {"query_id": Y > 0}, {}, "offset or query_id"),
        ({"max_bins": None}, {}, {}, "Pass X and y"),
        ({"max_bins": 9}, {}, {}, "max_bins=9 is not how the Dataset was binned"),
        ({"categorical_features": ["a"]}, {}, {}, "is not how the Dataset was binned"),
        ({"estimator": LinearRegression(), "weighting": "resample"}, {}, {}, "Pass X and y"),
    ],
)
def test_what_a_dataset_would_leave_without_effect_is_refused(params, given, beside, message):
    with pytest.raises((ValueError, TypeError), match=message):
        bc.AdaBoostRegressor(**params).fit(bc.Dataset(X, Y, **given), **beside)
