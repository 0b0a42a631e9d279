"""Reads the models of LightGBM, XGBoost and scikit-learn."""
