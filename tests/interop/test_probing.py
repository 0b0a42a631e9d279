"""An import is checked against the object that it came from."""

import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from sklearn import ensemble, tree

from boostcore.interop import from_lightgbm, from_sklearn, from_xgboost
from boostcore.interop.importers import xgboost_check
from boostcore.interop.importers.probing import probe_rows

X = np.random.default_rng(0).normal(size=(400, 3))
Y = X[:, 0] + X[:, 1] * X[:, 2]
LIGHTGBM, XGBOOST = {"n_estimators": 5, "n_jobs": 1, "verbose": -1}, {"n_estimators": 5, "n_jobs": 1}
DISAGREES = "probe rows, the import differs from its own predictions"


def towns(labels):
    codes = np.arange(400) % len(labels)
    return pd.DataFrame({"size": X[:, 0], "town": pd.Categorical.from_codes(codes, labels)}), Y + 3 * (codes == 1)


def with_a_quirk(kind, method):
    """Return a subclass that predicts a thousandth more where the first column is large."""

    def predict(self, X):
        return (getattr(kind, method)(self, X).T * (1 + 1e-3 * (X[:, 0] > 0.5))).T

    return type("Quirky", (kind,), {method: predict})


@pytest.mark.parametrize(
    ("read", "kind", "method", "params", "y"),
    [
        (from_xgboost, xgboost.XGBRegressor, "predict", XGBOOST, Y),
        (from_xgboost, xgboost.XGBRegressor, "predict", XGBOOST | {"objective": "reg:gamma"}, np.exp(Y) / 1e6),
        (from_xgboost, xgboost.XGBClassifier, "predict_proba", XGBOOST, Y > 0),
        (from_lightgbm, lightgbm.LGBMRegressor, "predict", LIGHTGBM, Y),
        (from_lightgbm, lightgbm.LGBMClassifier, "predict_proba", LIGHTGBM, np.digitize(Y, [0, 1])),
        (from_sklearn, tree.DecisionTreeRegressor, "predict", {}, Y / 1e6),
        (from_sklearn, ensemble.GradientBoostingClassifier, "predict_proba", {"n_estimators": 5}, Y > 0),
    ],
)
def test_an_estimator_that_predicts_otherwise_than_its_trees_is_refused(read, kind, method, params, y):
    read(kind(**params).fit(X, y))
    with pytest.raises(ValueError, match=DISAGREES):
        read(with_a_quirk(kind, method)(**params).fit(X, y))


def saving(booster, old, new):
    """Make an XGBoost booster save itself as another release might."""
    content = booster.save_raw("ubj")
    assert old in content
    booster.save_raw = lambda form: content.replace(old, new)
    return booster


@pytest.mark.parametrize(
    "params", [{}, {"objective": "binary:hinge"}, {"objective": "multi:softmax", "num_class": 2}], ids=str
)
def test_an_xgboost_booster_whose_dropout_is_stored_elsewhere_is_refused(params):
    dart = {"booster": "dart", "rate_drop": 0.5, "one_drop": 1, "nthread": 1}
    booster = xgboost.train(dart | params, xgboost.DMatrix(X, Y > 0, nthread=1), 4)
    from_xgboost(booster)
    with pytest.raises(ValueError, match=DISAGREES):
        from_xgboost(saving(booster, b"weight_drop", b"tree_factor"))


def test_a_lightgbm_booster_of_a_newer_format_is_imported_only_if_it_agrees():
    booster = lightgbm.LGBMRegressor(**LIGHTGBM).fit(X, np.exp(Y)).booster_
    text = booster.model_to_string().replace("version=v4", "version=v9")
    booster.model_to_string = lambda: text
    np.testing.assert_allclose(from_lightgbm(booster).predict(X), booster.predict(X))
    booster.model_to_string = lambda: text.replace("objective=regression", "objective=poisson")
    with pytest.raises(ValueError, match=DISAGREES):
        from_lightgbm(booster)


@pytest.mark.skipif(not hasattr(xgboost.Booster, "get_categories"), reason="XGBoost stores labels from 3.1 on")
def test_an_xgboost_object_of_a_newer_release_is_imported_only_if_its_labels_agree(monkeypatch):
    monkeypatch.setattr(xgboost_check, "NEWEST_TESTED", (2, 0))
    frame, y = towns(["Ely", "Rye", "Wem"])
    source = xgboost.XGBRegressor(enable_categorical=True, **XGBOOST).fit(frame, y)
    np.testing.assert_allclose(from_xgboost(source).predict(frame), source.predict(frame), atol=1e-5)
    with pytest.raises(ValueError, match="stores the labels of 'town' in a way"):
        from_xgboost(saving(source.get_booster(), b"ElyRye", b"RyeEly"))


@pytest.mark.parametrize(("scale", "level"), [(1e-20, 0), (1e20, 0), (1, 1e6)])
def test_the_rounding_of_many_float32_sums_is_no_disagreement(scale, level):
    source = xgboost.XGBRegressor(n_estimators=1000, max_depth=2, learning_rate=0.01, n_jobs=1)
    assert from_xgboost(source.fit(X, level + scale * Y)).n_rounds == 1000


@pytest.mark.parametrize(
    "labels", [["Ely", "Rye"], [70, -1], [2.5, 0.5], [True, False], pd.date_range("2020-01-01", periods=2)], ids=repr
)
@pytest.mark.filterwarnings("error")
def test_categories_of_any_type_pass_without_a_warning(labels):
    frame, y = towns(labels)
    source = ensemble.HistGradientBoostingRegressor(max_iter=3).fit(frame, y)
    np.testing.assert_allclose(from_sklearn(source).predict(frame), source.predict(frame), atol=1e-9)


def test_a_dask_estimator_is_checked_without_a_cluster(tmp_path):
    source = xgboost.XGBRegressor(early_stopping_rounds=2, learning_rate=1, n_jobs=1)
    source.fit(X[:300], Y[:300], eval_set=[(X[300:], Y[300:])], verbose=False).save_model(tmp_path / "model.ubj")
    distributed = pytest.importorskip("xgboost.dask").DaskXGBRegressor(missing=0)
    distributed.load_model(tmp_path / "model.ubj")
    np.testing.assert_allclose(from_xgboost(distributed).predict(X), source.predict(X), atol=1e-5)


def test_an_estimator_with_none_for_missing_is_checked_through_its_booster():
    source = xgboost.XGBRegressor(**XGBOOST).fit(X, Y)
    expected = source.predict(X)
    np.testing.assert_allclose(from_xgboost(source.set_params(missing=None)).predict(X), expected, atol=1e-5)


def test_probe_rows_reach_nearly_every_leaf():
    model = from_lightgbm(lightgbm.LGBMRegressor(**LIGHTGBM).fit(*towns(list("abcdef"))))
    reached = sum(len(set(leaves)) for leaves in model.predict(probe_rows(model), output="leaf").T)
    assert reached > 0.9 * (model.nodes()["feature"] == -1).sum()
