"""Imported models on real tables, with more missing values and with categories that training never saw."""

import numpy as np
import pytest
from sklearn import ensemble

from boostcore.interop import from_lightgbm, from_sklearn, from_xgboost

lightgbm, xgboost = pytest.importorskip("lightgbm"), pytest.importorskip("xgboost")

SOURCES = {
    "LGBM": (lightgbm, {"n_estimators": 3, "n_jobs": 1, "verbose": -1}, from_lightgbm),
    "XGB": (xgboost, {"n_estimators": 3, "n_jobs": 1, "enable_categorical": True}, from_xgboost),
    "HistGradientBoosting": (ensemble, {"max_iter": 2, "max_depth": 4}, from_sklearn),
    "RandomForest": (ensemble, {"n_estimators": 3}, from_sklearn),
}


@pytest.mark.parametrize("family", SOURCES)
@pytest.mark.parametrize("table", ["adult", "flights", "letter"])
def test_agreement(table, family, real_table):
    (module, params, convert), X = SOURCES[family], real_table(table).sample(6000, random_state=0)
    y, categorical = X.pop("target"), list(X.select_dtypes("category"))
    as_numbers = {"RandomForest": categorical, "HistGradientBoosting": ["tailnum"] * (table == "flights")}
    X = X.assign(**{name: X[name].cat.codes for name in as_numbers.get(family, [])})
    training = X[:2000]
    if family != "XGB":  # It refuses a label that its lists lack, and takes one that no row had.
        training = training.apply(lambda c: c.cat.remove_unused_categories() if c.dtype == "category" else c)
    source = getattr(module, family + ("Regressor" if table == "flights" else "Classifier"))(**params)
    source.fit(training, y[:2000])
    X = X.mask(np.random.default_rng(0).random(X.shape) < 0.1)
    expected = source.predict(X) if table == "flights" else source.predict_proba(X)
    tolerance = 1e-5 * np.abs(expected).max() if family == "XGB" else 1e-9
    expected = expected[:, 1] if table == "adult" else expected
    np.testing.assert_allclose(convert(source).predict(X), expected, rtol=0, atol=tolerance)
