"""Models from other libraries, and ours in their formats."""

from boostcore.interop.lightgbm_text import from_lightgbm
from boostcore.interop.sklearn_trees import from_sklearn
from boostcore.interop.to_lightgbm_text import to_lightgbm
from boostcore.interop.to_onnx_model import to_onnx
from boostcore.interop.to_shap_explanation import to_shap
from boostcore.interop.xgboost_json import from_xgboost

__all__ = ["from_lightgbm", "from_sklearn", "from_xgboost", "to_lightgbm", "to_onnx", "to_shap"]
