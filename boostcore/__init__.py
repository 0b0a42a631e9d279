"""A fast, reproducible boosting engine. The names in `__all__` are public, and all else is internal."""

import importlib
from typing import TYPE_CHECKING, Any

from boostcore.data.dataset import Dataset
from boostcore.ensembles.training import train
from boostcore.model.model import Model, load

if TYPE_CHECKING:
    from boostcore.estimators.gradient_boosting import GradientBoostingClassifier, GradientBoostingRegressor

__version__ = "0.1.0"

__all__ = ["Dataset", "GradientBoostingClassifier", "GradientBoostingRegressor", "Model", "load", "train"]

# scikit-learn takes a second to import, so an estimator's module waits until it is asked for.
_ESTIMATOR_MODULES = {
    "GradientBoostingClassifier": "gradient_boosting",
    "GradientBoostingRegressor": "gradient_boosting",
}


def __getattr__(name: str) -> Any:
    if name not in _ESTIMATOR_MODULES:
        raise AttributeError(f"module 'boostcore' has no attribute {name!r}")
    return getattr(importlib.import_module(f"boostcore.estimators.{_ESTIMATOR_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
