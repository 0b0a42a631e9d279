"""What every estimator that wraps a `Model` shares."""

import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.exceptions import DataConversionWarning
from sklearn.utils.validation import check_is_fitted

from boostcore.data.dataset import Dataset
from boostcore.data.encoding import match_columns
from boostcore.data.tables import Table, as_array, read_table
from boostcore.data.targets import find_classes, find_labels
from boostcore.model.model import Model


class ModelEstimator(BaseEstimator):
    model_: Model
    n_jobs: Any

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags

    @property
    def feature_importances_(self) -> np.ndarray:
        """Each feature's share of the gain of all splits."""
        check_is_fitted(self)
        gains = self.model_.importances("gain")
        return gains / (gains.sum() or 1.0)

    def _adopt(self, model: Model, data: Dataset) -> None:
        """Set the fitted attributes."""
        self.model_, self.params_, self.history_ = model, model.params, model.history
        self.n_features_in_ = len(model.feature_names)
        if model._schema.named:
            self.feature_names_in_ = np.array(model.feature_names, dtype=object)
        elif hasattr(self, "feature_names_in_"):
            del self.feature_names_in_

    def _read(self, X: Any) -> Table:
        check_is_fitted(self)
        table = read_table(X)
        match_columns(table, self.model_._schema, reader=type(self).__name__)
        return table

    def _predict(self, X: Any, output: str) -> np.ndarray:
        table = self._read(X)
        return self.model_.predict(table, output=output, n_jobs=self.n_jobs)

    def _stages(self, X: Any, output: str) -> Iterator[np.ndarray]:
        table = self._read(X)
        return self.model_._staged(table, output, self.n_jobs)


class ModelRegressor(RegressorMixin, ModelEstimator):
    def predict(self, X: Any) -> np.ndarray:
        """Return the predicted value of each row."""
        return self._predict(X, "response")


class ModelClassifier(ClassifierMixin, ModelEstimator):
    def predict(self, X: Any) -> np.ndarray:
        """Return the most probable class of each row."""
        return self._own_labels(self._predict(X, "label"))

    def predict_proba(self, X: Any) -> np.ndarray:
        """Return each row's probabilities, with a column for each of `classes_`."""
        return for_every_class(self._predict(X, "response"))

    def _adopt(self, model: Model, data: Dataset) -> None:
        super()._adopt(model, data)
        assert model.classes is not None
        # A model keeps labels that a file cannot hold, such as intervals, as text. The estimator keeps the originals.
        self.classes_ = find_classes(data._rows.target) if data._rows.target.dtype == object else model.classes.copy()

    def _own_labels(self, labels: np.ndarray) -> np.ndarray:
        assert self.model_.classes is not None
        if self.classes_.dtype != object or len(labels) == 0:
            return labels
        return self.classes_[find_labels(labels, self.model_.classes)]


def for_every_class(response: np.ndarray) -> np.ndarray:
    return np.column_stack([1 - response, response]) if response.ndim == 1 else response


def flat_target(y: Any) -> Any:
    """Return y as an array, warning as scikit-learn does of a column vector."""
    array = None if y is None else as_array(y)
    if array is not None and array.shape[1:] == (1,):
        message = "A column-vector y was passed when a 1d array was expected. It is used as y.ravel()."
        warnings.warn(message, DataConversionWarning, stacklevel=3)
    return array
