"""Models from other libraries, and ours in their formats."""

from boostcore.interop.lightgbm_text import from_lightgbm
from boostcore.interop.sklearn_trees import from_sklearn
from boostcore.interop.xgboost_json import from_xgboost

__all__ = ["from_lightgbm", "from_sklearn", "from_xgboost"]
