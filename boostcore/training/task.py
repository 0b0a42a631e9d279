"""What a fit learns, numbers or classes, and the numeric targets, final weights and Model that follow from it."""

from __future__ import annotations

import dataclasses
import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from boostcore.checks.parameters import model_shaping
from boostcore.collective.communicator import LOCAL, Communicator
from boostcore.data.dataset import Dataset, state_of
from boostcore.data.rows.rows import Rows
from boostcore.data.tables.labels import storable_classes
from boostcore.data.tables.targets import class_positions, find_classes, find_labels, numeric_target, relative_weights
from boostcore.limits import check_classes
from boostcore.losses.registry import loss_type
from boostcore.model.model import Model
from boostcore.model.parts import ModelParts
from boostcore.model.provenance import Provenance
from boostcore.model.seen_rows import SeenRows
from boostcore.numerics.exact_sums import sum_by_group
from boostcore.runtime.threads import count_threads

_MANY_CLASSES, _FEW_ROWS_A_CLASS = 100, 10


@dataclass(frozen=True, eq=False)
class Task:
    """What is learnt: the `classes`, or None for a regression, and a factor on each class's weights."""

    classes: np.ndarray | None = None
    class_weights: np.ndarray | None = None

    def numbers(self, target: np.ndarray, comm: Communicator = LOCAL, n_threads: int = 1) -> np.ndarray:
        """Return the target as float64: its numbers, or the positions of its classes."""
        if self.classes is None:
            return numeric_target(target, comm)
        return class_positions(target, self.classes, np.float64, n_threads)

    def encode(self, rows: Rows, n_threads: int = 1) -> Rows:
        """Return the rows with a float64 target, and with their class's factor in their weights."""
        target = self.numbers(rows.target, rows.comm, n_threads)
        weights = rows.weights if self.classes is None else relative_weights(rows.weights, rows.comm)
        if self.class_weights is not None:
            weights = self.class_weights[target.astype(np.intp)] * (1.0 if weights is None else weights)
        return dataclasses.replace(rows, target=target, weights=weights)

    def model(self, params: Any, seen: SeenRows, **parts: Any) -> Model:
        """Return the model of a fit under checked `params`. `parts` are its schema, body, link and history."""
        classes = None if self.classes is None else storable_classes(self.classes)
        provenance = Provenance(seen=(seen,))
        return Model(ModelParts(classes=classes, params=model_shaping(params), provenance=provenance, **parts))


def find_task(data: Dataset, params: Any, classify: bool = False, classes: np.ndarray | None = None) -> Task:
    """`classify` says what a custom loss is for. Unless given, the `classes` are those of the rows."""
    rows = state_of(data).rows
    if classify or loss_type(params.loss).classifies:
        classes = find_classes(rows.target, rows.comm, count_threads(params.n_jobs)) if classes is None else classes
        check_classes(len(classes), rows.shard.n_rows)
        _warn_if_amounts(classes, rows.shard.n_rows)
        return Task(classes, weigh_classes(params.class_weight, classes, rows))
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
