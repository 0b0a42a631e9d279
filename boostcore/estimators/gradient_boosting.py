"""Gradient-boosted trees as scikit-learn estimators."""

# `parameter` returns a dataclass field, not a shared default.

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from boostcore.data.dataset import Dataset
from boostcore.ensembles.parameters import (
    BoostingParameters,
    ClassWeightParameter,
    document_parameters,
    parameter,
)
from boostcore.ensembles.rounds import Callback
from boostcore.ensembles.training import train
from boostcore.estimators.base import ModelEstimator, StagedClassifier, StagedRegressor, flat_target
from boostcore.validators import one_of


class _GradientBoosting(ModelEstimator, BoostingParameters):
    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        X_val: Any = None,
        y_val: Any = None,
        sample_weight_val: Any = None,
        callbacks: Iterable[Callback] = (),
    ) -> Self:
        """Fit the trees.

        Parameters
        ----------
        X, y, sample_weight
            As for `boostcore.Dataset`.
        X_val, y_val, sample_weight_val : optional
            Rows that are scored after each round and never trained on. They turn early stopping on.
        callbacks : list of functions
            As for `boostcore.train`.
        """
        params = dict(vars(self._checked_parameters()))
        validation = (X_val, y_val, sample_weight_val)
        if any(part is not None for part in validation) and (X_val is None or y_val is None):
            raise ValueError("Validation data need both X_val and y_val.")
        binning = {name: params.pop(name) for name in ("categorical_features", "max_categories", "max_bins")}
        data = Dataset(X, flat_target(y), sample_weight=sample_weight, n_jobs=self.n_jobs, **binning)
        model = train(data, validation=None if X_val is None else validation, callbacks=callbacks, **params)
        self._adopt(model, data._rows.target)
        self.n_estimators_ = model.n_rounds
        if "step_size" in self.history_:
            self.step_sizes_ = np.array(self.history_["step_size"][: model.n_rounds])
        return self


@document_parameters
@dataclass(kw_only=True, repr=False, eq=False)
class GradientBoostingRegressor(_GradientBoosting, StagedRegressor):
    """Gradient-boosted trees for a numeric target.

    Parameters
    ----------
    {parameters}

    Attributes
    ----------
    model_ : Model
    params_ : dict
        The parameters that shaped the model, with every "auto" resolved.
    history_ : dict of lists
        The training and validation loss after each round, if there were validation rows.
    n_estimators_ : int
        The rounds that were kept.
    step_sizes_ : ndarray
        Under line search, each round's step before `learning_rate`.

    Examples
    --------
    >>> from boostcore import GradientBoostingRegressor
    >>> X = {"town": ["Ely", "Ely", "Rye", "Rye"], "rooms": [2, 4, 2, 4]}
    >>> GradientBoostingRegressor().fit(X, [100, 200, 150, 250]).predict(X).round().tolist()
    [100.0, 200.0, 150.0, 250.0]
    """

    loss: Any = parameter("squared_error", one_of("squared_error"), "The loss to minimise.")


@document_parameters
@dataclass(kw_only=True, repr=False, eq=False)
class GradientBoostingClassifier(_GradientBoosting, StagedClassifier, ClassWeightParameter):
    """Gradient-boosted trees for two or more classes, with labels of any type.

    Parameters
    ----------
    {parameters}

    Attributes
    ----------
    classes_ : ndarray
    model_, params_, history_, n_estimators_, step_sizes_
        As for `GradientBoostingRegressor`.

    Examples
    --------
    >>> from boostcore import GradientBoostingClassifier
    >>> classifier = GradientBoostingClassifier().fit([[1], [2], [8], [9]], ["low", "low", "high", "high"])
    >>> classifier.predict([[0], [10]]).tolist()
    ['low', 'high']
    """

    loss: Any = parameter("log_loss", one_of("log_loss"), "The loss to minimise.")
