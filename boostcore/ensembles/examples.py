"""Prepares a Dataset's rows for one fit: numeric targets, final weights, and the rows held out."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from boostcore.data.dataset import Dataset, Labelled, Rows
from boostcore.data.targets import class_positions, find_labels, numeric_target, relative_weights
from boostcore.runtime.hashing import Purpose, stream_key, uniforms
from boostcore.runtime.sums import sum_by_group


@dataclass(frozen=True, eq=False)
class Task:
    """What is learnt: the `classes`, or None for a regression, and a factor on each class's weights."""

    classes: np.ndarray | None = None
    class_weights: np.ndarray | None = None

    def encode(self, rows: Rows) -> Rows:
        """Return the rows with a float64 target, and with their class's factor in their weights."""
        if self.classes is None:
            return Rows(rows.columns, numeric_target(rows.target), rows.weights)
        target, weights = class_positions(rows.target, self.classes), relative_weights(rows.weights)
        if self.class_weights is not None:
            weights = self.class_weights[target] * (1.0 if weights is None else weights)
        return Rows(rows.columns, target.astype(np.float64), weights)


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
    weights = relative_weights(rows.weights)
    positions = class_positions(rows.target, classes)
    totals = sum_by_group(np.ones(len(rows)) if weights is None else weights, positions, len(classes))
    return 1 / np.maximum(totals, 1e-15 * len(rows))


def read_validation(validation: Any, data: Dataset, n_threads: int) -> Rows:
    """Return a Dataset, or a tuple of X, y and perhaps weights, in the bins of the training data."""
    if isinstance(validation, Dataset):
        return validation._rows_in(data._binning, n_threads)
    if not isinstance(validation, tuple) or len(validation) not in (2, 3):
        raise TypeError("validation must be a Dataset, (X, y) or (X, y, sample_weight).")
    given = Labelled.read(*validation)
    if given.table.n_rows == 0:
        raise ValueError("X has no rows.")
    return given.binned(data._binning, n_threads)


def hold_out(rows: Rows, fraction: float, by_class: bool, seed: int) -> tuple[Rows, Rows]:
    """Split encoded rows into training and validation rows. Every class keeps at least one training row."""
    draws = uniforms(stream_key(seed, Purpose.VALIDATION, 0), len(rows))
    held = np.zeros(len(rows), bool)
    strata = [np.flatnonzero(rows.target == k) for k in range(int(rows.target.max()) + 1)] if by_class else None
    for members in strata or [np.arange(len(rows))]:
        n_held = min(round(fraction * len(members)), len(members) - 1)
        held[members[np.argpartition(draws[members], n_held)[:n_held]]] = True
    if not held.any():
        raise ValueError(
            f"validation_fraction={fraction} of {len(rows)} rows holds none out. Raise it, give validation data, "
            "or set early_stopping=False."
        )
    return rows.take(np.flatnonzero(~held)), rows.take(np.flatnonzero(held))
