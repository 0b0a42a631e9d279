"""A fast, reproducible boosting engine. The names in `__all__` are public, and all else is internal."""

import importlib
from typing import TYPE_CHECKING, Any

from boostcore.data.dataset import Dataset
from boostcore.ensembles.cross_validation import cross_validate
from boostcore.ensembles.refitting import refit
from boostcore.ensembles.training import train
from boostcore.model.model import Model, load

if TYPE_CHECKING:
    from boostcore.estimators.adaboost import AdaBoostClassifier, AdaBoostRegressor
    from boostcore.estimators.blending import BlendingClassifier, BlendingRegressor
    from boostcore.estimators.gradient_boosting import (
        GradientBoostingClassifier,
        GradientBoostingRanker,
        GradientBoostingRegressor,
    )
    from boostcore.estimators.linear import (
        ComponentwiseClassifier,
        ComponentwiseRegressor,
        GradientDescentClassifier,
        GradientDescentRegressor,
    )
    from boostcore.estimators.trees import (
        DecisionTreeClassifier,
        DecisionTreeRegressor,
        RandomForestClassifier,
        RandomForestRegressor,
    )

__version__ = "0.1.0"

__all__ = [
    "AdaBoostClassifier",
    "AdaBoostRegressor",
    "BlendingClassifier",
    "BlendingRegressor",
    "ComponentwiseClassifier",
    "ComponentwiseRegressor",
    "Dataset",
    "DecisionTreeClassifier",
    "DecisionTreeRegressor",
    "GradientBoostingClassifier",
    "GradientBoostingRanker",
    "GradientBoostingRegressor",
    "GradientDescentClassifier",
    "GradientDescentRegressor",
    "Model",
    "RandomForestClassifier",
    "RandomForestRegressor",
    "cross_validate",
    "load",
    "refit",
    "train",
]

# scikit-learn takes a second to import, so an estimator's module waits until it is asked for.
_FAMILY_MODULES = {
    "AdaBoost": "adaboost",
    "Blending": "blending",
    "Componentwise": "linear",
    "DecisionTree": "trees",
    "GradientBoosting": "gradient_boosting",
    "GradientDescent": "linear",
    "RandomForest": "trees",
}


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'boostcore' has no attribute {name!r}")
    module = next(module for family, module in _FAMILY_MODULES.items() if name.startswith(family))
    return getattr(importlib.import_module(f"boostcore.estimators.{module}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
