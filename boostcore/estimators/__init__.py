"""Thin scikit-learn classes over the backend. They hold no mathematics."""
