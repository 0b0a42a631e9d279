"""Many categories keep their identity, noisy ones do no harm, and the model that is saved is the one trained."""

import itertools
import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import log_loss, mean_squared_error

import boostcore
from boostcore import GradientBoostingClassifier, GradientBoostingRegressor
from boostcore.model.model import parts_of
from boostcore.reference import categories as reference
from boostcore.trees.core.groupings import identity_groupings

GROWTHS = ["symmetric", "best_first"]


def shops(n_shops, n_rows, level=1.0, slope=1.0, noise=0.1, seed=0):
    """Each shop has its own level and its own slope, whatever the seed."""
    own, rng = np.random.default_rng(n_shops).normal(size=(2, n_shops)), np.random.default_rng(seed)
    shop, x = rng.integers(0, n_shops, n_rows), rng.normal(size=n_rows)
    y = level * own[0, shop] + (1 + slope * own[1, shop]) * x + noise * rng.normal(size=n_rows)
    return {"shop": shop.astype(str), "x": x}, y


@given(seed=st.integers(0, 10**6), n_codes=st.sampled_from([40, 256, 300, 2000]))
def test_groupings_equal_their_twin(seed, n_codes):
    codes = np.random.default_rng(seed).zipf(1.1, 6000) % n_codes
    expected = reference.identity_groupings(codes.tolist())
    found = identity_groupings(np.bincount(codes, minlength=n_codes))
    assert [each.tolist() for each in found] == [[each.get(code, 0) for code in range(n_codes)] for each in expected]


@pytest.mark.parametrize("n_categories", [33, 255, 256, 5000, 65_535])
@pytest.mark.parametrize("largest", [3, 10**9])
def test_any_two_categories_differ_in_some_grouping(n_categories, largest):
    counts = np.full(n_categories + 1, 3)
    counts[1] = largest
    groups = np.array(identity_groupings(counts))
    assert np.unique(groups, axis=1).shape[1] == n_categories + 1


def test_sets_are_not_bought_where_the_target_is_noisiest():
    rng = np.random.default_rng(0)
    is_loud, shop = rng.random(20_000) < 0.05, rng.integers(0, 100, 20_000)
    X, y = {"is_loud": is_loud, "shop": shop.astype(str)}, np.where(is_loud, 50 + 10 * rng.normal(size=20_000), 0)
    fitted = GradientBoostingRegressor(n_estimators=1, learning_rate=1, max_leaf_nodes=3, max_features=1.0).fit(X, y)
    # The best set of shops would explain 0.6 × 100 of the 1,000 loud rows' squares: a deviation of about 2.4.
    assert np.std(fitted.predict(X)[is_loud]) < 1.5


@pytest.mark.parametrize("n_shops", [32, 33, 120, 700])
@pytest.mark.parametrize(
    "estimator",
    [
        GradientBoostingRegressor(n_estimators=150),
        GradientBoostingRegressor(n_estimators=150, learning_rate=0.2, max_leaf_nodes=31),
        boostcore.RandomForestRegressor(n_estimators=8),
    ],
    ids=["symmetric", "best first", "forest"],
)
def test_each_category_can_have_its_own_slope(estimator, n_shops):
    # Without the slopes the best R² is 2/3.
    assert estimator.fit(*shops(n_shops, 30 * n_shops + 2000)).score(*shops(n_shops, 3000, seed=1)) > 0.9


def test_slopes_are_found_where_the_levels_are_all_alike():
    X, y = shops(80, 4000, level=0)
    new_X, new_y = shops(80, 3000, level=0, seed=1)
    assert GradientBoostingRegressor(n_estimators=200).fit(X, y - X["x"]).score(new_X, new_y - new_X["x"]) > 0.9


@pytest.mark.parametrize("n_ids", [30, 200, 1000, 10**6])
@pytest.mark.parametrize(
    "estimator",
    [
        GradientBoostingRegressor(n_estimators=150),
        GradientBoostingRegressor(n_estimators=60, learning_rate=0.1, max_leaf_nodes=8),
    ],
    ids=GROWTHS,
)
def test_an_id_that_tells_nothing_does_no_harm(estimator, n_ids):
    (X, y), (new_X, new_y) = (shops(n_ids, 4000, level=0, slope=0, noise=1, seed=seed) for seed in (0, 1))
    with_id = mean_squared_error(new_y, estimator.fit(X, y).predict(new_X))
    assert with_id < 1.02 * mean_squared_error(new_y, estimator.fit({"x": X["x"]}, y).predict(new_X))


@pytest.mark.parametrize("n_ids", [200, 1000])
@pytest.mark.parametrize(
    "estimator",
    [
        boostcore.AdaBoostClassifier(),
        boostcore.AdaBoostClassifier(max_depth=2),
        boostcore.DecisionTreeClassifier(max_depth=5),
        boostcore.RandomForestClassifier(n_estimators=20, min_samples_leaf=20, max_features=1.0),
    ],
    ids=["stumps", "adaboost", "tree", "forest"],
)
def test_an_id_that_tells_nothing_does_not_mislead_weighted_trees(estimator, n_ids):
    (X, y), (new_X, new_y) = (shops(n_ids, 6000, level=0, slope=0, noise=1, seed=seed) for seed in (0, 1))
    with_id = estimator.fit(X, y > 0).score(new_X, new_y > 0)
    assert with_id > estimator.fit({"x": X["x"]}, y > 0).score(new_X, new_y > 0) - 0.015


def test_unseen_categories_are_taken_for_rare_ones_and_not_for_the_missing_ones_alone():
    rng = np.random.default_rng(0)
    title = np.where(np.arange(2000) % 20, np.arange(2000).astype(str), None)
    y = 10.0 * (np.arange(2000) % 20 == 0) + rng.normal(size=2000)
    assert GradientBoostingRegressor().fit({"title": title}, y).predict({"title": ["new"]}) == pytest.approx(
        0.5, abs=0.1
    )


@pytest.mark.parametrize(("growth", "n_classes"), list(itertools.product(GROWTHS, [2, 4])))
def test_the_history_and_a_refit_are_those_of_the_saved_model(growth, n_classes):
    X, y = shops(600, 3000, noise=1)
    labels = y.argsort().argsort() * n_classes // len(y)
    params = {"n_estimators": 15, "learning_rate": 0.3, "growth": growth, "metrics": ["log_loss"]}
    fitted = pickle.loads(pickle.dumps(GradientBoostingClassifier(**params).fit(X, labels)))
    assert_allclose(fitted.history_["training_log_loss"], [log_loss(labels, p) for p in fitted.staged_predict_proba(X)])
    assert_allclose(boostcore.refit(fitted.model_, X, labels).predict(X), fitted.model_.predict(X), atol=1e-8)


def test_adaboosts_errors_are_those_of_the_saved_model():
    X, y = shops(600, 3000, level=3)
    fitted = boostcore.AdaBoostClassifier(n_estimators=1).fit(X, y > 0)
    assert fitted.estimator_errors_[0] == pytest.approx(1 - fitted.score(X, y > 0))


@pytest.mark.parametrize("estimator", [GradientBoostingClassifier(n_estimators=60), boostcore.DecisionTreeClassifier()])
def test_classes_that_a_code_fixes_are_learnt(estimator):
    rng = np.random.default_rng(0)
    code = rng.integers(0, 400, 6000)
    X, y = {"code": code.astype(str), "x": rng.normal(size=6000)}, rng.integers(0, 12, 400)[code]
    assert estimator.fit(X, y).score(X | {"x": rng.normal(size=6000)}, y) > 0.98


def test_a_split_costs_the_file_the_same_however_many_categories_there_are():
    X, y = shops(20_000, 100_000)
    model = GradientBoostingRegressor(n_estimators=20, learning_rate=0.3, max_leaf_nodes=200).fit(X, y).model_
    n_sets = np.count_nonzero(parts_of(model).trees.category_set >= 0)
    assert n_sets > 1000
    assert parts_of(model).trees.category_sets.nbytes <= 32 * n_sets


def test_every_reader_of_a_model_follows_its_groupings():
    X, y = shops(700, 8000)
    model = (
        GradientBoostingRegressor(n_estimators=5, learning_rate=0.5, max_leaf_nodes=12, derived_features=False)
        .fit(X, y)
        .model_
    )
    rows, nodes = {name: column[:200] for name, column in X.items()}, model.nodes()
    for row, leaf in enumerate(model.predict(rows, output="leaf")[:, 0]):
        node = 0
        while nodes["feature"][node] >= 0:
            by_set = nodes["categories"][node]
            goes_left = X["x"][row] <= nodes["threshold"][node] if by_set is None else X["shop"][row] in by_set
            node = nodes["left" if goes_left else "right"][node]
        assert node == leaf
    assert_allclose(model.shap_values(rows).sum(axis=1) + model.expected_value, model.predict(rows))
    assert_array_equal(model.truncate(2).predict(rows), model.predict(rows, n_rounds=2))

    other_X, other_y = shops(900, 8000)
    longer = boostcore.train(
        boostcore.Dataset(other_X, other_y), loss="squared_error", n_estimators=2, init_model=model
    )
    assert_array_equal(longer.predict(other_X, n_rounds=5), model.predict(other_X))


def test_interaction_constraints_cover_all_the_columns_of_a_feature():
    X, y = shops(700, 8000)
    fitted = GradientBoostingRegressor(n_estimators=20, interaction_cst="no_interactions").fit(X, y)
    assert np.ptp(fitted.predict(X | {"x": np.ones(8000)}) - fitted.predict(X | {"x": np.zeros(8000)})) < 1e-12
