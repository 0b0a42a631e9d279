"""Checks an imported model against its source, on *probe rows* that are made from the model's own splits."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

from boostcore.model.model import Model, parts_of
from boostcore.model.trees import LEAF, NO_SET

_MAX_ROWS, _MIN_ROWS, _MAX_CELLS = 256, 2, 2**20
# A threshold may be infinite, but not every library takes a number that float32 cannot hold.
_LARGEST = 1e30
_ZERO_FRACTION, _MISSING_FRACTION = 0.05, 0.1


def probe_rows(model: Model, with_missing: bool = True) -> np.ndarray:
    """Return rows of numbers, each at or just above a threshold of its feature, or the number of a category.

    Thresholds lie where the training rows did, so these rows spread over the leaves as real ones would.
    """
    parts = parts_of(model)
    schema, trees, rng = parts.schema, parts.trees, np.random.default_rng(0)
    n_rows = int(np.clip(_MAX_CELLS // len(schema.names), _MIN_ROWS, _MAX_ROWS))
    rows = np.zeros((n_rows, len(schema.names)))

    splits = np.flatnonzero((trees.feature != LEAF) & (trees.category_set == NO_SET))
    splits = splits[np.argsort(trees.feature[splits])]
    features, firsts, counts = np.unique(trees.feature[splits], return_index=True, return_counts=True)
    drawn = splits[firsts + rng.integers(counts, size=(n_rows, len(features)))]
    cuts = trees.threshold[drawn].clip(-_LARGEST, _LARGEST)
    rows[:, features] = np.where(rng.random(cuts.shape) < 0.5, cuts, np.nextafter(cuts, np.inf))
    if schema.dialect is not None:
        for position, feature in schema.non_numbers.items():
            known = schema.dialect.numbers(position, feature)
            rows[:, position] = rng.choice([*known, max(known, default=0) + 1], n_rows)

    chance = rng.random(rows.shape)
    rows[chance < _ZERO_FRACTION] = 0
    if with_missing:
        rows[chance > 1 - _MISSING_FRACTION] = np.nan
    return rows


def own_prediction(source: Any) -> Callable[[np.ndarray], Any]:
    """Return the method of an estimator or a booster that gives what a `Model` calls the response."""
    return source.predict_proba if hasattr(source, "predict_proba") else source.predict


def require_agreement(
    model: Model,
    rows: np.ndarray,
    predict: Callable[[np.ndarray], Any],
    output: str = "response",
    precision: float = 1e-9,
) -> None:
    """Raise ValueError unless `predict` gives the model's `output`, to within `precision` of the scores' size."""
    # Such as that the rows have no names, which is not the caller's doing.
    with warnings.catch_warnings(action="ignore"):
        theirs = np.asarray(predict(rows), np.float64)
    ours = model.predict(rows, output=output, n_jobs=1)
    if ours.ndim == 1 and theirs.ndim == 2:
        theirs = theirs[:, -1]  # the second of two classes

    parts = parts_of(model)
    size = np.abs(parts.trees.start).max() + np.abs(model.predict(rows, output="raw", n_jobs=1)).max()
    if output == "response" and parts.link.is_multiplicative:
        # An error in the score is a factor in the response, which XGBoost holds in float32.
        limits = np.finfo(np.float32)
        ours, theirs = (np.log(each.clip(limits.tiny, limits.max)) for each in (ours, theirs))
    if output == "response" and (parts.link.classifies or parts.link.is_multiplicative):
        size += 1  # A link rounds even a score of 0.
    error = np.abs(ours - theirs).max() if ours.shape == theirs.shape else np.inf
    if not error <= precision * size:
        raise ValueError(
            f"on {len(rows)} probe rows, the import differs from its own predictions by up to {error:.3g}. It predicts "
            "in a way that boostcore does not know. Keep to the original, or try a newer boostcore"
        )
