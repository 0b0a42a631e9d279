import numpy as np
import pytest

from boostcore import GradientBoostingClassifier, GradientDescentRegressor

X, y = np.arange(40.0).reshape(20, 2), np.arange(20) % 2


def test_an_estimator_and_its_model_point_to_each_others_names():
    estimator = GradientBoostingClassifier(n_estimators=1).fit(X, y)
    with pytest.raises(AttributeError, match=r"GradientBoostingClassifier has no save\. Use model_\.save"):
        estimator.save("never written")
    with pytest.raises(AttributeError, match=r"Model has no predict_proba\. Use predict, which gives probabilities"):
        estimator.model_.predict_proba(X)
    with pytest.raises(ValueError, match=r"Model\.predict_row takes one row"):
        estimator.model_.predict(X[0])
    assert not hasattr(estimator, "save")
    assert "predict_proba" not in dir(estimator.model_)


def test_other_missing_attributes_keep_their_own_messages():
    estimator = GradientDescentRegressor().fit(X, y)
    with pytest.raises(AttributeError, match="A linear model has coef_"):
        _ = estimator.feature_importances_
    with pytest.raises(AttributeError, match="object has no attribute 'leaves'"):
        _ = estimator.leaves
