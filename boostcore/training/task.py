"""What a fit learns, numbers or classes, and the numeric targets and final weights that follow from it."""

from __future__ import annotations

import dataclasses
import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from boostcore.data.dataset import Dataset, state_of
from boostcore.data.rows.rows import Rows
from boostcore.data.tables.targets import (
    class_positions,
    find_classes,
    find_labels,
    numeric_target,
    relative_weights,
)
from boostcore.limits import check_classes
from boostcore.losses.registry import CLASSIFICATION_LOSSES
from boostcore.numerics.exact_sums import sum_by_group

_MANY_CLASSES, _FEW_ROWS_A_CLASS = 100, 10


@dataclass(frozen=True, eq=False)
class Task:
    """What is learnt: the `classes`, or None for a regression, and a factor on each class's weights."""

    classes: np.ndarray | None = None
    class_weights: np.ndarray | None = None

    def encode(self, rows: Rows) -> Rows:
        """Return the rows with a float64 target, and with their class's factor in their weights."""
        if self.classes is None:
            return dataclasses.replace(rows, target=numeric_target(rows.target, rows.comm))
        target, weights = class_positions(rows.target, self.classes), relative_weights(rows.weights, rows.comm)
        if self.class_weights is not None:
            weights = self.class_weights[target] * (1.0 if weights is None else weights)
        return dataclasses.replace(rows, target=target.astype(np.float64), weights=weights)


def find_task(data: Dataset, params: Any, classify: bool = False, classes: np.ndarray | None = None) -> Task:
    """`classify` says what a custom loss is for. Unless given, the `classes` are those of the rows."""
    if classify or params.loss in CLASSIFICATION_LOSSES:
        classes = find_classes(state_of(data).rows.target, state_of(data).rows.comm) if classes is None else classes
        check_classes(len(classes), state_of(data).rows.shard.n_rows)
        _warn_if_amounts(classes, state_of(data).rows.shard.n_rows)
        return Task(classes, weigh_classes(params.class_weight, classes, state_of(data).rows))
    if params.class_weight is not None:
        raise ValueError(f"class_weight needs a classification loss, not {params.loss!r}.")
    return Task()


def _warn_if_amounts(classes: np.ndarray, n_rows: int) -> None:
    """Whole prices pass for labels, and a score for each makes a very long fit."""
    if classes.dtype.kind in "iuf" and len(classes) > max(_MANY_CLASSES, n_rows / _FEW_ROWS_A_CLASS):
        warnings.warn(
            f"The target y has {len(classes):,} different numbers in {n_rows:,} rows, and each is taken for a class. "
            "If they are amounts, use a regressor.",
            stacklevel=2,
        )


def weigh_classes(class_weight: Any, classes: np.ndarray, rows: Rows) -> np.ndarray | None:
    """Return the factor of each class under a checked `class_weight`."""
    if class_weight is None:
        return None
    if isinstance(class_weight, Mapping):
        labels = np.fromiter(class_weight, object, len(class_weight))
        factor_at = dict(zip(find_labels(labels, classes).tolist(), class_weight.values(), strict=True))
        # A label that one fold happens to lack is harmless, unless it could be a misspelling of one left out.
        if -1 in factor_at and len(factor_at) <= len(classes):
            unknown = labels[find_labels(labels, classes) < 0][0]
            raise ValueError(f"class_weight names {unknown!r}, which is not among the classes {classes.tolist()}.")
        return np.array([factor_at.get(position, 1.0) for position in range(len(classes))])
    weights = relative_weights(rows.weights, rows.comm)
    positions = class_positions(rows.target, classes)
    totals = sum_by_group(np.ones(len(rows)) if weights is None else weights, positions, len(classes), rows.comm)
    return 1 / np.maximum(totals, 1e-15 * rows.shard.n_rows)
