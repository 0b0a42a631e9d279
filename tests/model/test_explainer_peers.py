"""SHAP values against other libraries' on the same trees."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn import ensemble

import boostcore
from boostcore import interop
from boostcore.interop.exporters.lightgbm_writer import to_lightgbm

lightgbm = pytest.importorskip("lightgbm")


@pytest.fixture(scope="module")
def table():
    rng, n_rows = np.random.default_rng(0), 3000
    X = pd.DataFrame(rng.normal(size=(n_rows, 14)).astype(np.float32)).add_prefix("x")
    y = np.sin(2 * X).sum(axis=1) + X["x0"] * X["x1"]
    X["colour"] = pd.Categorical.from_codes(rng.integers(-1, 12, n_rows), list("abcdefghijkl"))
    X.loc[::7, "x0"] = np.nan
    return X, y + X["colour"].cat.codes % 3, rng.uniform(0.1, 3, n_rows)


def as_contributions(model, X):
    """In LightGBM's layout: each output's values and then its expected value."""
    values = np.atleast_3d(model.shap_values(X))
    expected = np.broadcast_to(model.expected_value, values[:, :1].shape)
    return np.concatenate([values, expected], axis=1).transpose(0, 2, 1).reshape(len(values), -1)


@pytest.mark.parametrize(("n_classes", "n_leaves"), [(0, 31), (0, 255), (2, 31), (3, 31)])
def test_lightgbms_trees_get_its_own_values(table, n_classes, n_leaves):
    X, y, weights = table
    family = lightgbm.LGBMClassifier if n_classes else lightgbm.LGBMRegressor
    theirs = family(n_estimators=5, num_leaves=n_leaves, min_child_samples=3, verbose=-1, n_jobs=1)
    theirs.fit(X, pd.qcut(y, n_classes, labels=False) if n_classes else y, sample_weight=weights)
    ours = as_contributions(interop.from_lightgbm(theirs.booster_), X[:200])
    assert_allclose(ours, theirs.predict(X[:200], pred_contrib=True), rtol=0, atol=1e-11)


@pytest.mark.parametrize("name", ["adult", "letter"])
def test_lightgbms_trees_get_its_own_values_on_real_tables(real_table, name):
    X = real_table(name)[:5000]
    y = X.pop("target")
    theirs = lightgbm.LGBMClassifier(n_estimators=4, verbose=-1, n_jobs=1).fit(X, y)
    ours = as_contributions(interop.from_lightgbm(theirs.booster_), X[:200])
    assert_allclose(ours, theirs.predict(X[:200], pred_contrib=True), rtol=0, atol=1e-11)


@pytest.mark.parametrize(("n_classes", "params"), [(2, {}), (3, {"growth": "symmetric"})])
def test_lightgbm_gives_our_trees_our_values(table, tmp_path, n_classes, params):
    X, y, _ = table
    data = boostcore.Dataset(X, pd.qcut(y, n_classes, labels=False))
    model = boostcore.train(data, loss="log_loss", n_estimators=5, derived_features=False, **params)
    to_lightgbm(model, tmp_path / "model.txt")
    theirs = lightgbm.Booster(model_file=tmp_path / "model.txt").predict(X[:200], pred_contrib=True, num_threads=1)
    assert_allclose(as_contributions(model, X[:200]), theirs, rtol=0, atol=1e-11)


def test_xgboosts_trees_get_its_own_values_to_its_precision(table):
    xgboost, (X, y, _) = pytest.importorskip("xgboost"), table
    rows = xgboost.DMatrix(X, y > 1, enable_categorical=True)
    booster = xgboost.train({"objective": "binary:logistic", "nthread": 1}, rows, 5)
    theirs = booster.predict(rows, pred_contribs=True)
    assert_allclose(as_contributions(interop.from_xgboost(booster), X), theirs, rtol=0, atol=1e-5)


def test_scikit_learns_forest_gets_the_shap_packages_values(table):
    shap, (X, y, weights) = pytest.importorskip("shap"), table
    X = X.drop(columns=["x0", "colour"])
    forest = ensemble.RandomForestRegressor(3, min_samples_leaf=3, random_state=0).fit(X, y, sample_weight=weights)
    model, explainer = interop.from_sklearn(forest), shap.TreeExplainer(forest)
    assert_allclose(model.shap_values(X[:50]), explainer.shap_values(X[:50]), rtol=0, atol=1e-11)
    assert_allclose(model.expected_value, explainer.expected_value)
