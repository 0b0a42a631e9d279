"""Writes models for ONNX, LightGBM and shap."""
