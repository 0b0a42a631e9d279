"""Fitted estimators and models come back whole from the libraries that store Python objects."""

import copy
import io
import pickle
from pathlib import Path

import cloudpickle
import joblib
import lightgbm
import numpy as np
import pandas as pd
import pytest
import skops.io
import xgboost
from sklearn.base import is_classifier

import boostcore as bc
from boostcore.interop import from_lightgbm, from_xgboost


def through_skops(stored):
    content = skops.io.dumps(stored)
    return skops.io.loads(content, trusted=skops.io.get_untrusted_types(data=content))


def through_joblib(stored):
    joblib.dump(stored, file := io.BytesIO())
    return joblib.load(io.BytesIO(file.getvalue()))


COPIERS = {
    "skops": through_skops,
    "joblib": through_joblib,
    "pickle": lambda stored: pickle.loads(pickle.dumps(stored)),
    "cloudpickle": lambda stored: cloudpickle.loads(cloudpickle.dumps(stored)),
    "deepcopy": copy.deepcopy,
}
N = np.arange(180)
DAYS = pd.date_range("2020-01-01", periods=7)
X = pd.DataFrame(
    {
        "size": np.sin(N),
        "town": np.array(["Ely", "東京", "1", None], object)[N % 4],
        "zone": pd.Categorical.from_codes(N % 3, [70, -1, 2**60]),
        "dose": pd.Categorical.from_codes(N % 5, [0.5, 1.0, 2.5, 4.0, 9.0]),
        "open": pd.Categorical(N % 11 < 5),
        "day": pd.Categorical.from_codes(N % 7, DAYS),
        "when": DAYS[0] + pd.to_timedelta(N % 13, "h"),
    }
)
Y = X["size"].to_numpy() + N % 4 + N % 3 + N % 5 + 3 * (N % 11 < 5) + N % 7 + N % 13 / 4


def fitted(name):
    kind = getattr(bc, name)
    if name.startswith("Blending"):
        tree = getattr(bc, name.replace("Blending", "DecisionTree"))
        estimator = kind([("shallow", tree(max_depth=2)), ("deep", tree(max_depth=5))])
    else:
        few = {"n_estimators": 8, "n_jobs": 1}
        estimator = kind(**{key: value for key, value in few.items() if key in kind().get_params()})
    if name.endswith("Ranker"):
        return estimator.fit(X, Y // 4 + 1, query_id=N // 20)
    return estimator.fit(X, np.where(N % 4 + N % 7 > 4, "high", "low") if is_classifier(estimator) else Y)


@pytest.mark.parametrize("name", [name for name in bc.__all__ if name.endswith(("Classifier", "Regressor", "Ranker"))])
def test_every_estimator_predicts_as_before(name):
    estimator = fitted(name)
    methods = [method for method in ("predict", "predict_proba") if hasattr(estimator, method)]
    # Predicting first leaves compiled objects in the model, which must not be stored.
    expected = {method: getattr(estimator, method)(X) for method in methods}
    for copier, through in COPIERS.items():
        back = through(estimator)
        for method in methods:
            np.testing.assert_array_equal(getattr(back, method)(X), expected[method], err_msg=copier, strict=True)


@pytest.mark.parametrize("copier", COPIERS)
def test_a_model_keeps_every_byte_of_its_file(copier, tmp_path):
    frame = X[["size", "town"]].replace("東京", "Rye").astype({"town": "category"})
    for model in (
        fitted("GradientBoostingRegressor").model_.conformalize(X.assign(size=np.cos(N)), Y + np.cos(N)),
        from_lightgbm(lightgbm.LGBMRegressor(n_estimators=2, n_jobs=1, verbose=-1).fit(frame, Y)),
        from_xgboost(xgboost.XGBRegressor(n_estimators=2, n_jobs=1, enable_categorical=True).fit(frame, Y)),
    ):
        model.shap_values(X)
        model.save(tmp_path / "before")
        COPIERS[copier](model).save(tmp_path / "after")
        assert (tmp_path / "after").read_bytes() == (tmp_path / "before").read_bytes()


@pytest.mark.parametrize("copier", COPIERS)
def test_descent_goes_on_as_if_it_had_never_been_stored(copier):
    estimator = bc.GradientDescentRegressor().partial_fit(X, Y)
    back = COPIERS[copier](estimator)
    np.testing.assert_array_equal(back.partial_fit(X, Y).coef_, estimator.partial_fit(X, Y).coef_)


def test_what_skops_stored_from_the_first_release_predicts_as_it_did():
    """The file has a list of (model, table, predictions). The models had not yet predicted, or skops would refuse."""
    path = Path(__file__).with_name("0.1.0.skops")
    stored = skops.io.load(path, trusted=skops.io.get_untrusted_types(file=path))
    assert len(stored) == 4
    for model, table, expected in stored:
        np.testing.assert_array_equal(model.predict(table), expected)
        np.testing.assert_array_equal(through_skops(model).predict(table), expected)


def test_skops_need_trust_only_the_estimator_and_its_model():
    untrusted = skops.io.get_untrusted_types(data=skops.io.dumps(fitted("GradientBoostingClassifier")))
    assert [name.rpartition(".")[2] for name in untrusted] == ["GradientBoostingClassifier", "Model"]
