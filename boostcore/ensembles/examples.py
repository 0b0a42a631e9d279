"""Prepares a Dataset's rows for one fit: numeric targets, final weights, and the rows held out."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from boostcore.data.dataset import Dataset, Labelled, Rows
from boostcore.data.tables import Table
from boostcore.data.targets import (
    class_positions,
    find_classes,
    find_labels,
    group_numbers,
    numeric_target,
    read_vector,
    relative_weights,
)
from boostcore.ensembles.folds import Fold, make_folds
from boostcore.losses.catalogue import CLASSIFICATION_LOSSES
from boostcore.model.model import Model
from boostcore.runtime.hashing import Purpose, stream_key, uniforms
from boostcore.runtime.sums import sum_by_group
from boostcore.runtime.threads import count_threads


@dataclass(frozen=True, eq=False)
class Task:
    """What is learnt: the `classes`, or None for a regression, and a factor on each class's weights."""

    classes: np.ndarray | None = None
    class_weights: np.ndarray | None = None

    def encode(self, rows: Rows) -> Rows:
        """Return the rows with a float64 target, and with their class's factor in their weights."""
        if self.classes is None:
            return dataclasses.replace(rows, target=numeric_target(rows.target))
        target, weights = class_positions(rows.target, self.classes), relative_weights(rows.weights)
        if self.class_weights is not None:
            weights = self.class_weights[target] * (1.0 if weights is None else weights)
        return dataclasses.replace(rows, target=target.astype(np.float64), weights=weights)


def find_task(data: Dataset, params: Any, classify: bool = False, earlier: Model | None = None) -> Task:
    """`classify` says what a custom loss is for. A model that training goes on from keeps its classes."""
    if classify or params.loss in CLASSIFICATION_LOSSES:
        classes = find_classes(data._rows.target) if earlier is None or earlier.classes is None else earlier.classes
        return Task(classes, weigh_classes(params.class_weight, classes, data._rows))
    if params.class_weight is not None:
        raise ValueError(f"class_weight needs a classification loss, not {params.loss!r}.")
    return Task()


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


def split_rows(
    data: Dataset, validation: Any, groups: Any, task: Task, params: Any, earlier: Model | None
) -> tuple[Rows, Rows | None]:
    """Return the encoded training rows, and the validation rows: those given, or those that `params` hold out."""
    n_threads = count_threads(params.n_jobs)
    rows = task.encode(_with_scores(data._rows, data._values, earlier, n_threads))
    if validation is not None:
        if params.cv is not None:
            raise ValueError("Give validation data or cv, not both.")
        try:
            return rows, task.encode(_read_validation(validation, data, earlier, n_threads))
        except (ValueError, TypeError) as error:
            kind = TypeError if isinstance(error, TypeError) else ValueError
            raise kind(f"In the validation data: {error}") from error
    if not params.early_stopping:
        return rows, None
    if params.cv is not None:
        # The last split of a forward-in-time splitter trains on the most rows.
        training, held = dataset_folds(params.cv, data, rows, groups, task, params.random_state)[-1]
    else:
        training, held = _hold_out(data, rows, groups, task, params)
    return rows.take(training), rows.take(held)


def dataset_folds(cv: Any, data: Dataset, rows: Rows, groups: Any, task: Task, seed: int) -> list[Fold]:
    """Return folds of a Dataset's encoded rows. Without `groups`, its queries are the groups."""
    if groups is None and rows.queries is not None:
        groups = np.zeros(len(data), np.intp)
        groups[slice(None) if data._kept is None else data._kept] = rows.queries
    folds = make_folds(
        cv, rows.target, groups, seed, kept=data._kept, n_given=len(data), by_class=task.classes is not None
    )
    if (queries := rows.queries) is not None and any(
        np.isin(queries[test], queries[rest]).any() for rest, test in folds
    ):
        raise ValueError("cv puts rows of one query on both sides. Use a number of folds, or a splitter of groups.")
    return folds


def _with_scores(rows: Rows, values: Callable[[], Table | None], earlier: Model | None, n_threads: int) -> Rows:
    if earlier is None or (table := values()) is None:
        return rows
    return dataclasses.replace(rows, earlier_scores=earlier._body.scores(table, earlier.n_rounds, n_threads))


def _read_validation(validation: Any, data: Dataset, earlier: Model | None, n_threads: int) -> Rows:
    """Return a Dataset, or the arguments of `Labelled.read`, in the bins of the training data."""
    if isinstance(validation, Dataset):
        rows = _with_scores(validation._rows_in(data._binning, n_threads), validation._values, earlier, n_threads)
    elif isinstance(validation, tuple) and 2 <= len(validation) <= 5:
        X, y, weights, offset, query_id = (*validation, None, None, None)[:5]
        source = data._binning.schema.offset
        given = Labelled.read(X, y, weights, source if offset is None and isinstance(source, str) else offset, query_id)
        if given.table.n_rows == 0:
            raise ValueError("X has no rows.")
        rows = given.with_columns(data._binning.apply(given.table, n_threads))
        rows = _with_scores(rows, lambda: given.table, earlier, n_threads)
    else:
        raise TypeError("validation must be a Dataset, (X, y) or (X, y, sample_weight).")
    for name, ours, theirs in [
        ("offset", data._rows.offsets, rows.offsets),
        ("query_id", data._rows.queries, rows.queries),
    ]:
        if ours is not None and theirs is None:
            raise ValueError(f"the training rows have {name}, so these need it too.")
    return rows


def row_groups(data: Dataset, rows: Rows, groups: Any) -> np.ndarray | None:
    """Return the number of each row's group, or else of its query."""
    if groups is None:
        return rows.queries
    kept = slice(None) if data._kept is None else data._kept
    return group_numbers(read_vector(groups, "groups", len(data))[kept], "groups")


def _hold_out(data: Dataset, rows: Rows, groups: Any, task: Task, params: Any) -> Fold:
    """Hold out whole groups or queries, or else a fraction of each class, which keeps at least one training row."""
    units = row_groups(data, rows, groups)
    unit_of_row = np.arange(len(rows)) if units is None else np.unique(units, return_inverse=True)[1]
    draws = uniforms(stream_key(params.random_state, Purpose.VALIDATION, 0), int(unit_of_row.max()) + 1)
    held, strata = np.zeros(len(draws), bool), [np.arange(len(draws))]
    if task.classes is not None and units is None:
        strata = [np.flatnonzero(rows.target == label) for label in np.unique(rows.target)]
    for members in strata:
        n_held = min(round(params.validation_fraction * len(members)), len(members) - 1)
        held[members[np.argpartition(draws[members], n_held)[:n_held]]] = True
    if not held.any():
        raise ValueError(
            f"validation_fraction={params.validation_fraction} of {len(draws)} {'rows' if units is None else 'groups'} "
            "holds none out. Raise it, give validation data, or set early_stopping=False."
        )
    return np.flatnonzero(~held[unit_of_row]), np.flatnonzero(held[unit_of_row])
