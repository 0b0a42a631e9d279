"""A table whose columns are mostly empty is fitted as its filled columns alone would be."""

import tracemalloc

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

import boostcore as bc

RNG = np.random.default_rng(0)
NARROW = scipy.sparse.csr_matrix(RNG.integers(1, 9, (600, 12)) * (RNG.random((600, 12)) < 0.3), dtype=float)
Y = NARROW @ RNG.normal(size=12) + RNG.normal(size=600)


def spread(width):
    places = np.linspace(3, width - 2, 12).astype(int)
    return scipy.sparse.csr_matrix((NARROW.data, places[NARROW.indices], NARROW.indptr), (600, width)), places


WIDE, PLACES = spread(3000)
# A wide sparse table gets best-first trees and no derived features, so the narrow one must be told the same.
LEARNERS = {
    "best first": bc.GradientBoostingRegressor(n_estimators=10, growth="best_first", derived_features=False),
    "symmetric": bc.GradientBoostingRegressor(
        n_estimators=10, growth="symmetric", early_stopping=True, derived_features=False
    ),
    "tree": bc.DecisionTreeRegressor(),
    "binned tree": bc.DecisionTreeRegressor(max_bins=4),
    "forest": bc.RandomForestRegressor(n_estimators=20, max_features="sqrt", max_depth=3, oob_score=True),
    "adaboost": bc.AdaBoostRegressor(n_estimators=3),
    "descent": bc.GradientDescentRegressor(max_iter=5, tol=None, alpha=0.01),
    "batch descent": bc.GradientDescentRegressor(method="batch", max_iter=5, tol=None),
    "componentwise": bc.ComponentwiseRegressor(),
    "splines": bc.ComponentwiseRegressor(n_estimators=10, base_learner="spline", n_knots=3),
}
each_learner = pytest.mark.parametrize("estimator", LEARNERS.values(), ids=LEARNERS)


@each_learner
def test_empty_columns_change_no_prediction(estimator, tmp_path):
    narrow = clone(estimator).fit(NARROW, Y)
    clone(estimator).fit(WIDE, Y).model_.save(tmp_path / "model")
    wide = bc.load(tmp_path / "model")
    assert_array_equal(wide.predict(WIDE), narrow.predict(NARROW))
    filled_later = WIDE[:5].toarray() + np.isin(np.arange(3000), PLACES, invert=True)
    assert_allclose(wide.predict(filled_later), narrow.predict(NARROW[:5]))
    if not isinstance(estimator, bc.AdaBoostRegressor):
        assert_allclose(wide.shap_values(WIDE[:5])[:, PLACES], narrow.model_.shap_values(NARROW[:5]), atol=1e-12)


@each_learner
def test_an_empty_column_takes_less_than_a_byte_a_row(estimator):
    X = spread(40_000)[0]
    tracemalloc.start()
    clone(estimator).fit(X, Y).predict(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 600 * 40_000


@pytest.mark.parametrize("name", ["best first", "forest"])
def test_a_dense_table_gives_the_trees_of_the_sparse_one(name):
    dense, sparse = (clone(LEARNERS[name]).fit(X, Y).predict(WIDE) for X in (WIDE.toarray(), WIDE))
    assert_array_equal(dense, sparse)


@pytest.mark.parametrize("name", ["best first", "tree"])
def test_a_column_of_only_zeros_and_missing_values_is_still_split(name):
    X = scipy.sparse.csr_matrix((np.full(300, np.nan), (np.arange(300), np.full(300, 700))), (600, 1000))
    model = clone(LEARNERS[name]).fit(X, np.arange(600) < 300).model_
    assert np.flatnonzero(model.importances()).tolist() == [700]


@each_learner
def test_a_table_with_no_cell_at_all_gives_about_the_mean(estimator):
    X = scipy.sparse.csr_matrix((600, 1000))
    assert_allclose(clone(estimator).fit(X, Y).predict(X), Y.mean(), atol=Y.std() / 4)


def test_constraints_and_categories_keep_to_their_own_columns():
    def fitted(X, places):
        constraints = {"monotonic_cst": {places[1]: -1, places[2]: 1}, "interaction_cst": [places[:5]]}
        return clone(LEARNERS["best first"]).set_params(categorical_features=[places[7]], **constraints).fit(X, Y)

    assert_array_equal(fitted(WIDE, PLACES.tolist()).predict(WIDE), fitted(NARROW, list(range(12))).predict(NARROW))


def test_a_continued_fit_has_the_bits_of_an_unbroken_one():
    data = bc.Dataset(WIDE, Y, categorical_features=[PLACES[7]])
    params = {"loss": "squared_error", "learning_rate": 0.2}
    continued = bc.train(data, **params, n_estimators=3, init_model=bc.train(data, **params, n_estimators=3))
    assert_array_equal(continued.predict(WIDE), bc.train(data, **params, n_estimators=6).predict(WIDE))


def test_componentwise_boosting_reports_the_tables_own_positions():
    narrow, wide = (bc.ComponentwiseRegressor(n_estimators=30).fit(X, Y) for X in (NARROW, WIDE))
    assert_array_equal(wide.selected_, np.append(PLACES, -1)[narrow.selected_])
    assert_array_equal(wide.coef_[PLACES], narrow.coef_)


def test_a_stream_learns_columns_that_fill_later_and_keeps_those_that_empty():
    halves = [scipy.sparse.diags(1.0 * (np.arange(3000) // 1500 == half)) for half in (0, 1)]
    narrow, wide = bc.GradientDescentRegressor(), bc.GradientDescentRegressor()
    for half in halves:
        wide.partial_fit(WIDE @ half, Y)
        narrow.partial_fit((WIDE @ half)[:, PLACES], Y)
    assert narrow.coef_.all()
    assert_allclose(wide.coef_[PLACES], narrow.coef_)


def test_a_starting_coefficient_of_an_empty_column_is_kept():
    start = 1.0 * (np.arange(3000) == 0)
    assert bc.GradientDescentRegressor(max_iter=2, tol=None).fit(WIDE, Y, coef_init=start).coef_[0] == 1
