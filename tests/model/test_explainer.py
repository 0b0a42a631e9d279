"""SHAP values of trees."""

import dataclasses
import hashlib
import os
import pickle
import signal
import subprocess
import sys
import threading

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import boostcore
from boostcore.data.tables.numeric_reader import NumericReader
from boostcore.model.model import parts_of, with_parts
from boostcore.model.predict.predictor import TreePredictor
from boostcore.numerics.quadrature import gauss_legendre
from boostcore.reference.explanations import ShapSplit, expectation, shap_by_enumeration, tree_shap
from boostcore.runtime.cpu import supported_instruction_sets
from tests.model.hand_made import N_CATEGORIES, model_of, nested_trees

NUMBERS = [-np.inf, -1.0, 0.0, 0.5, 1.0, np.inf]


@pytest.fixture(scope="module")
def table():
    rng, n_rows = np.random.default_rng(0), 600
    X = pd.DataFrame(rng.normal(size=(n_rows, 3)), columns=["a", "b", "c"])
    X["colour"] = pd.Categorical.from_codes(rng.integers(-1, 10, n_rows), list("klmnopqrst"))
    y = X["a"] * X["b"] + np.sin(3 * X["a"]) + X["colour"].cat.codes % 3 + 0.1 * rng.normal(size=n_rows)
    X.loc[::7, "a"] = np.nan
    return X, y.to_numpy(), rng.uniform(0.1, 3, n_rows)


def random_tree(rng, n_features, depth):
    """Feature 0 is a category. Branches may be empty or unreachable, and leaves alike."""
    if depth == 0 or rng.random() < 0.15:
        return float(rng.choice([0, 0, rng.normal()]))
    feature, share = int(rng.integers(n_features)), float(rng.choice([0, 1, *rng.random(10)]))
    rule = float(rng.choice(NUMBERS)) if feature else frozenset(np.flatnonzero(rng.random(8) < 0.5).tolist())
    children = [random_tree(rng, n_features, depth - 1) for _ in range(2)]
    return ShapSplit(feature, rule, bool(rng.integers(2)), share, *children)


def with_halves_where_empty(tree, is_empty=False):
    if not isinstance(tree, ShapSplit):
        return tree
    left = with_halves_where_empty(tree.left, is_empty or tree.left_fraction == 0)
    right = with_halves_where_empty(tree.right, is_empty or tree.left_fraction == 1)
    return dataclasses.replace(tree, left_fraction=0.5 if is_empty else tree.left_fraction, left=left, right=right)


def chain(features, rng):
    """A tree with a leaf on the left of every split."""
    tree = 1.0
    for feature in features:
        tree = ShapSplit(feature, rng.normal() - 2.5, False, rng.uniform(0, 0.02), rng.normal(), tree)
    return tree


def total(model, X):
    return model.shap_values(X).sum(axis=1) + model.expected_value


@given(st.integers(0, 2**32), st.integers(1, 6), st.integers(0, 6))
def test_any_tree_equals_enumeration_and_the_twin(seed, n_features, depth):
    rng = np.random.default_rng(seed)
    tree = with_halves_where_empty(random_tree(rng, n_features, depth))
    X = rng.choice([*NUMBERS, np.nan], (70, n_features))
    X[:, 0] = rng.integers(0, N_CATEGORIES + 1, len(X))
    model = model_of(tree, n_features, categorical=[0])
    values = model.shap_values(X)
    assert_allclose(values, [tree_shap(tree, row) for row in X.tolist()], atol=1e-13)
    assert_allclose(values[-4:], [shap_by_enumeration(tree, row) for row in X[-4:].tolist()], atol=1e-13)
    assert model.expected_value == pytest.approx(expectation(tree, [], ()), abs=1e-13)


@pytest.mark.parametrize("n_features", [8, 9, 16, 17, 60])
def test_a_path_of_many_features_equals_the_twin(n_features):
    rng = np.random.default_rng(0)
    tree, X = chain([*range(n_features), 0, 3], rng), rng.normal(size=(2, n_features)) - [[0], [2]]
    assert_allclose(model_of(tree, n_features).shap_values(X), [tree_shap(tree, row) for row in X], atol=1e-13)


@pytest.mark.parametrize(("depth", "n_features"), [(30_000, 5), (1000, 1000)])
def test_a_very_deep_tree_loses_no_digits(depth, n_features):
    rng = np.random.default_rng(0)
    model = model_of(chain([level % n_features for level in range(depth)], rng), n_features)
    X = rng.normal(size=(40, n_features)) + np.linspace(-2, 6, 40)[:, None]
    assert_allclose(total(model, X), model.predict(X), rtol=0, atol=1e-12)


@pytest.mark.parametrize("n_points", [4, 12, 500])
def test_the_quadrature_integrates_powers_exactly(n_points):
    (points, weights), powers = gauss_legendre(n_points), np.arange(2 * n_points)
    assert_allclose(points.astype(np.longdouble) ** powers[:, None] @ weights, 1 / (powers + 1), rtol=1e-12)


@pytest.mark.parametrize(
    ("estimator", "n_classes", "amount"),
    [
        (boostcore.GradientBoostingRegressor(n_estimators=4, subsample=0.7, derived_features=False), 0, "n_rows"),
        (boostcore.GradientBoostingClassifier(n_estimators=4, derived_features=False), 2, "n_rows"),
        (boostcore.GradientBoostingClassifier(n_estimators=3, derived_features=False), 3, "n_rows"),
        (boostcore.GradientBoostingRegressor(n_estimators=3, growth="symmetric", derived_features=False), 0, "n_rows"),
        (boostcore.GradientBoostingClassifier(n_estimators=3, growth="symmetric", derived_features=False), 4, "n_rows"),
        (boostcore.AdaBoostClassifier(n_estimators=5, max_depth=2), 3, "n_rows"),
        (boostcore.DecisionTreeRegressor(), 0, "weight"),
        (boostcore.RandomForestClassifier(n_estimators=3), 4, "weight"),
    ],
)
def test_fitted_models_equal_enumeration_and_sum_to_the_raw_score(table, estimator, n_classes, amount):
    X, y, weights = table
    model = estimator.fit(X, pd.qcut(y, n_classes, labels=False) if n_classes else y, sample_weight=weights).model_
    rows = X[:8].assign(colour=X["colour"].cat.codes + 1).to_numpy().tolist()
    expected = np.zeros((8, 4, np.size(model.expected_value)))
    for output, tree in nested_trees(model, amount):
        expected[:, :, output] += [shap_by_enumeration(tree, row) for row in rows]
    expected /= model.n_rounds if amount == "weight" else 1
    assert_allclose(model.shap_values(X[:8]), expected if n_classes > 2 else expected[:, :, 0], atol=1e-12)
    assert_allclose(total(model, X), model.predict(X, output="raw"), atol=1e-12)


def test_the_expected_value_is_the_mean_score_in_training(table):
    X, y, weights = table
    boosted = boostcore.GradientBoostingClassifier(n_estimators=9).fit(X, y > 1, sample_weight=weights)
    assert boosted.model_.expected_value == pytest.approx(boosted.decision_function(X).mean(), abs=1e-12)
    tree = boostcore.DecisionTreeRegressor(max_depth=5).fit(X, y, sample_weight=weights)
    assert tree.model_.expected_value == pytest.approx(np.average(y, weights=weights), abs=1e-12)


def test_a_refitted_model_is_measured_against_its_new_rows_however_few(table):
    X, y, _ = table
    model = boostcore.train(boostcore.Dataset(X, y), loss="squared_error", n_estimators=5)
    model.shap_values(X)
    refitted = boostcore.refit(model, X[:6], y[:6])
    assert (refitted.nodes()["n_rows"][refitted.nodes()["feature"] >= 0] == 0).any()
    assert refitted.expected_value == pytest.approx(refitted.predict(X[:6]).mean())
    assert_allclose(total(refitted, X), refitted.predict(X), atol=1e-12)


@pytest.mark.parametrize("n_rounds", [0, 2])
@pytest.mark.parametrize("loss", ["squared_error", "log_loss"])
def test_a_truncated_model_explains_its_own_rounds(table, loss, n_rounds):
    X, y, _ = table
    model = boostcore.train(boostcore.Dataset(X, y.astype(int) % 3), loss=loss, n_estimators=4)
    assert_allclose(total(model.truncate(n_rounds), X), model.predict(X, output="raw", n_rounds=n_rounds), atol=1e-12)


def test_an_offset_is_left_out(table):
    X, y, weights = table
    X = X.assign(exposure=np.log(weights))
    model = boostcore.train(boostcore.Dataset(X, np.abs(y), offset="exposure"), loss="poisson", n_estimators=4)
    assert_allclose(total(model, X) + X["exposure"], model.predict(X, output="raw"), atol=1e-12)


def test_columns_are_matched_as_for_predict(table):
    X, y, _ = table
    model = boostcore.train(boostcore.Dataset(X, y), loss="squared_error", n_estimators=4)
    assert_array_equal(model.shap_values(X.iloc[:, ::-1].assign(extra="x")), model.shap_values(X))
    assert_array_equal(model.shap_values(X.assign(colour="new")), model.shap_values(X.assign(colour=None)))
    assert model.shap_values(X[:0]).shape == (0, 4)
    with pytest.raises(ValueError, match="missing the column 'b'"):
        model.shap_values(X.drop(columns="b"))


def test_a_sparse_zero_is_a_zero_and_an_unused_feature_gets_nothing():
    X = scipy.sparse.random_array((300, 40), density=0.2, format="csr", rng=np.random.default_rng(0))
    model = boostcore.DecisionTreeRegressor(max_depth=4).fit(X, X @ np.arange(40.0)).model_
    assert_array_equal(model.shap_values(X), model.shap_values(X.toarray()))
    assert_array_equal(model.shap_values(X).any(axis=0), model.importances("count") > 0)


def test_a_weighted_median_is_refused_by_name(table):
    X, y, _ = table
    model = boostcore.AdaBoostRegressor(n_estimators=3).fit(X, y).model_
    for ask in (lambda: model.shap_values(X), lambda: model.expected_value):
        with pytest.raises(ValueError, match=r"AdaBoost\.R2 predicts a weighted median"):
            ask()


@pytest.mark.parametrize("weights", [[0, 0, 0], [1, 2, -1], [1, np.nan, 1]])
def test_trees_that_do_not_say_where_their_rows_went_are_refused(weights):
    model = model_of(ShapSplit(0, 0.0, False, 0.5, 1.0, 2.0), 1)
    body = TreePredictor(dataclasses.replace(parts_of(model).trees, weight=weights), parts_of(model).schema)
    with pytest.raises(ValueError, match="number or weight of the training rows"):
        with_parts(model, body=body).shap_values([[1.0]])


@pytest.fixture(scope="module")
def forest():
    """Large enough for several batches of trees, and deep enough for several walks of each."""
    X = np.random.default_rng(0).normal(size=(4000, 20))
    return boostcore.RandomForestRegressor(n_estimators=50, max_features=1).fit(X, X.sum(axis=1)).model_, X


def test_threads_and_neighbouring_rows_change_no_bit(forest):
    model, X = forest
    values = model.shap_values(X[:140], n_jobs=1)
    assert_allclose(values.sum(axis=1) + model.expected_value, model.predict(X[:140]), atol=1e-12)
    assert_array_equal(model.shap_values(X[:140], n_jobs=3), values)
    assert_array_equal(model.shap_values(X[41:42]), values[41:42])


@pytest.mark.ordinary_build
@pytest.mark.parametrize("instruction_set", supported_instruction_sets())
def test_instruction_sets_and_pickling_change_no_bit(forest, instruction_set):
    model, X = forest[0].truncate(3), forest[1][:50]
    program = "import sys, pickle, hashlib; model, X = pickle.load(sys.stdin.buffer)\n"
    program += "print(hashlib.sha256(model.shap_values(X)).hexdigest(), model.expected_value)"
    environment = os.environ | {"BOOSTCORE_ISA": instruction_set}
    printed = subprocess.check_output([sys.executable, "-c", program], input=pickle.dumps((model, X)), env=environment)
    assert printed.decode() == f"{hashlib.sha256(model.shap_values(X)).hexdigest()} {model.expected_value}\n"


def test_ctrl_c_stops_the_work_part_way(forest):
    model, X = forest
    shap, rows, result = model._explainer._shap, np.tile(X, (25, 1)), np.zeros((25 * len(X), 20, 1))
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        threading.Timer(0.2, signal.raise_signal, [signal.SIGINT]).start()
        with pytest.raises(KeyboardInterrupt):
            shap.add_values(NumericReader([rows]), result, 2)
    finally:
        signal.signal(signal.SIGINT, previous)
    assert not result[-1].any()
