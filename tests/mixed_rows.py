"""A table with every kind of column, and the fits that must not depend on how its rows are cut."""

import numpy as np
import pandas as pd


def mixed_table(n_rows, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({
        "size": np.where(rng.random(n_rows) < 0.1, np.nan, rng.normal(size=n_rows)),
        "count": rng.poisson(3, n_rows),
        "colour": rng.choice(["red", "green", "blue", None], n_rows),
        "shop": [f"s{code}" for code in rng.zipf(1.3, n_rows) % 900],
        "day": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 900, n_rows), "D"),
        "late": np.where(np.arange(n_rows) < n_rows // 2, np.nan, rng.random(n_rows)).astype(np.float32),
    })  # fmt: skip
    signal = X["size"].fillna(1) + (X["colour"] == "red") + X["shop"].str.len() / 2 + rng.normal(size=n_rows)
    extras = pd.DataFrame({
        "number": signal,
        "amount": rng.poisson(np.exp(signal / 3)),
        "flag": signal > 2,
        "label": pd.qcut(signal, 3, ["low", "mid", "high"]).astype(str),
        "weight": rng.random(n_rows) * (rng.random(n_rows) < 0.9),
        "offset": rng.normal(size=n_rows) / 5,
    })  # fmt: skip
    return X, extras


def logistic(y, raw):
    chance = 1 / (1 + np.exp(-raw))
    return chance - y, chance * (1 - chance)


STOPPING = {"early_stopping": True, "n_estimators": 40, "learning_rate": 0.6, "n_iter_no_change": 2}
# The target, the columns of weights and offsets, and the parameters.
FITS = {
    "plain": ("number", {}, {"loss": "squared_error"}),
    "deep": ("number", {}, {"loss": "squared_error", "max_leaf_nodes": 90, "max_depth": 8, "min_samples_leaf": 5}),
    "sampled": ("flag", {}, {"loss": "log_loss", "split_subsample": 0.3, "subsample": 0.8, "max_features": 0.5}),
    "bagged": ("label", {}, {"loss": "log_loss", "subsample": 0.7, "max_features": 0.5, "class_weight": "balanced"}),
    "stopping": ("label", {"sample_weight": "weight"}, {"loss": "log_loss", **STOPPING}),
    "sampled stopping": ("flag", {}, {"loss": "log_loss", "split_subsample": 0.5, "metrics": ["auc"], **STOPPING}),
    "folds": ("number", {"sample_weight": "weight"}, {"loss": "squared_error", "cv": 3, **STOPPING}),
    "symmetric": ("label", {"offset": "offset"}, {"loss": "log_loss", "growth": "symmetric"}),
    "piloted": ("number", {}, {"loss": "squared_error", "growth": "auto", "learning_rate": "auto"}),
    "poisson": ("amount", {"offset": "offset", "sample_weight": "weight"}, {"loss": "poisson", "max_bins": 20}),
    "quantiles": ("amount", {}, {"loss": "quantile", "quantile": [0.1, 0.5], "n_estimators": 2}),
    "absolute": ("number", {"sample_weight": "weight"}, {"loss": "absolute_error", "subsample": 0.8}),
    "huber": ("number", {"sample_weight": "weight"}, {"loss": "huber", "monotonic_cst": {"size": 1}}),
    "tweedie": ("amount", {"sample_weight": "weight"}, {"loss": "tweedie"}),
    "line search": ("flag", {}, {"loss": "exponential", "leaf_update": "line_search", "n_estimators": 2}),
    "hinge": ("flag", {}, {"loss": "hinge", "max_depth": 3, "max_categories": 40, "metrics": ["accuracy"]}),
    "custom": ("flag", {}, {"loss": logistic, "categorical_features": ["count"], "min_samples_leaf": 200}),
}
BINNING = ("max_bins", "max_categories", "categorical_features")


def split_parameters(params):
    """Return those of the Dataset, and those of the fit."""
    return {name: params[name] for name in BINNING if name in params}, {
        "n_estimators": 4,
        "learning_rate": 0.3,
        "growth": "best_first",
    } | params
