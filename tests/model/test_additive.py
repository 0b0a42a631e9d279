"""SHAP values of linear and spline models."""

import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal

import boostcore


@pytest.fixture(scope="module")
def table():
    rng, n_rows = np.random.default_rng(0), 200
    colour = pd.Categorical.from_codes(rng.choice([-1, 0, 0, 0, 0, 0, 1, 2], n_rows), ["red", "green", "blue"])
    X = pd.DataFrame({"a": rng.normal(50, 2, n_rows), "colour": colour, "b": rng.exponential(size=n_rows)})
    return X, (np.sin(X["a"]) + X["b"] + colour.codes).to_numpy(), rng.integers(0, 4, n_rows) * 1.0


@pytest.mark.parametrize(
    ("estimator", "n_classes"),
    [
        (boostcore.GradientDescentRegressor(max_iter=20, tol=None), 0),
        (boostcore.GradientDescentRegressor(max_iter=20, tol=None, fit_intercept=False), 0),
        (boostcore.GradientDescentClassifier(max_iter=20, tol=None), 3),
        (boostcore.ComponentwiseRegressor(center=False), 0),
        (boostcore.ComponentwiseRegressor(base_learner="spline"), 0),
        (boostcore.ComponentwiseClassifier(base_learner="spline"), 2),
    ],
)
def test_a_value_is_what_the_feature_adds_to_the_mean_training_score(table, estimator, n_classes):
    X, y, weights = table
    model = estimator.fit(X, pd.qcut(y, n_classes, labels=False) if n_classes else y, sample_weight=weights).model_
    rows = pd.DataFrame({"a": [49.0, 70.0, 51.0], "colour": ["blue", "unseen", None], "b": [0.0, 1.0, -3.0]})

    def mean_score(**known):
        return np.average(model.predict(X.assign(**known), output="raw"), axis=0, weights=weights)

    expected = [[mean_score(**{name: row[name]}) - mean_score() for name in X] for row in rows.to_dict("records")]
    assert_allclose(model.shap_values(rows), expected, atol=1e-11)
    assert_allclose(model.expected_value, mean_score(), atol=1e-11)
    assert_array_equal(pickle.loads(pickle.dumps(model)).shap_values(rows), model.shap_values(rows))
    assert model.shap_values(X[:0]).shape[:2] == (0, 3)


def test_a_stream_of_sparse_rows_is_measured_against_all_of_them():
    X = scipy.sparse.random_array((300, 6), density=0.3, format="csr", rng=np.random.default_rng(0))
    y, dense, estimator = X @ np.arange(6.0), X.toarray(), boostcore.GradientDescentRegressor()
    estimator.partial_fit(X[:100], y[:100]).partial_fit(X[100:], y[100:])
    for rows in (X, dense):
        assert_allclose(estimator.model_.shap_values(rows), (dense - dense.mean(axis=0)) * estimator.coef_, atol=1e-12)


@pytest.mark.parametrize("n_rounds", [0, 3])
def test_a_truncated_model_explains_its_own_steps(table, n_rounds):
    X, y, _ = table
    model = boostcore.ComponentwiseRegressor(base_learner="spline").fit(X, y).model_.truncate(n_rounds)
    assert_allclose(model.shap_values(X).sum(axis=1) + model.expected_value, model.predict(X), atol=1e-12)


def test_a_missing_number_is_refused_as_by_predict():
    model = boostcore.ComponentwiseRegressor().fit(np.eye(3), [1, 2, 3]).model_
    with pytest.raises(ValueError, match="Column 'x1' holds NaN"):
        model.shap_values(np.array([[0, np.nan, 0]]))
