"""What "auto" means."""

import copy
import math
from typing import Any

from boostcore.ensembles.parameters import TrainingParameters

_SAMPLED_ROWS_PER_LEAF = 5000


def resolve_auto(given: TrainingParameters, n_rows: int) -> TrainingParameters:
    """Replace each "auto" by a value for `n_rows` training rows. `early_stopping` must be settled already."""
    resolved = copy.copy(given)

    def choose(name: str, value: Any) -> None:
        if getattr(resolved, name) == "auto":
            setattr(resolved, name, value)

    if callable(given.loss) and given.n_estimators == "auto" and not given.metrics:
        raise ValueError("A custom loss needs a whole number for n_estimators, or metrics to choose one by.")
    choose("n_estimators", 10_000 if given.early_stopping else 100)
    choose("learning_rate", 0.1)
    choose("max_leaf_nodes", 31)
    choose("min_samples_leaf", min(max(n_rows // 20, 1), 20))
    choose("l2_regularization", 0.0)
    choose("max_features", 1.0)
    choose("subsample", 1.0)
    choose("n_iter_no_change", 20)
    choose("split_subsample", _split_subsample(resolved, n_rows))
    return resolved


def _split_subsample(resolved: TrainingParameters, n_rows: int) -> float:
    n_leaves = min(resolved.max_leaf_nodes or n_rows, 2 ** min(resolved.max_depth or 62, 62))
    # Small trees still need a good sample to tell the best features from the next best.
    rate = _SAMPLED_ROWS_PER_LEAF * max(n_leaves, 31) / (n_rows * resolved.subsample)
    return rate if rate <= 0.5 else 1.0


def count_features(max_features: Any, n_features: int) -> int:
    """Return how many features a checked `max_features` stands for."""
    if isinstance(max_features, int):
        if max_features > n_features:
            raise ValueError(f"max_features is {max_features}, but X has only {n_features} features.")
        return max_features
    named = {None: n_features, "sqrt": math.sqrt(n_features), "log2": math.log2(n_features)}
    return max(int(named[max_features] if max_features in named else max_features * n_features), 1)
