"""Divides a Dataset's rows into those that a fit trains on and those that it validates on."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np

from boostcore.checks.validators import prefixing_errors
from boostcore.collective.communicator import LOCAL, Communicator
from boostcore.data.dataset import Dataset, state_of
from boostcore.data.rows.copies import find_copies
from boostcore.data.rows.rows import RawRows, Rows
from boostcore.data.tables.containers import Table
from boostcore.data.tables.offsets import offset_or_column
from boostcore.data.tables.targets import (
    group_numbers,
    read_vector,
)
from boostcore.model.model import Model, parts_of
from boostcore.numerics.quantiles import select
from boostcore.numerics.random import Purpose, stream_key, uniforms
from boostcore.runtime.threads import count_threads
from boostcore.training.folds import Fold, class_of_units, make_folds
from boostcore.training.task import Task


class Division(NamedTuple):
    """The encoded rows to train and to validate on, and the group or query of each of the team's training rows."""

    training: Rows
    validation: Rows | None
    groups: np.ndarray | None


def split_rows(data: Dataset, validation: Any, groups: Any, task: Task, params: Any, earlier: Model | None) -> Division:
    """The validation rows are those given, or those that `params` hold out. Under `cv` there are none."""
    n_threads = count_threads(params.n_jobs)
    rows = task.encode(_with_scores(state_of(data).rows, state_of(data).values, earlier, n_threads))
    groups = _row_groups(data, rows, groups)
    if validation is not None:
        if params.cv is not None:
            raise ValueError("Give validation data or cv, not both.")
        with prefixing_errors("In the validation data"):
            return Division(rows, task.encode(_read_validation(validation, data, earlier, n_threads)), groups)
    if not params.early_stopping or params.cv is not None:
        return Division(rows, None, groups)
    is_held = _hold_out(rows, groups, task, params)
    training_groups = None if groups is None else groups[~rows.shard.allgather(is_held)]
    return Division(rows.where(~is_held), rows.where(is_held), training_groups)


def dataset_folds(cv: Any, data: Dataset, rows: Rows, groups: Any, task: Task, seed: int) -> list[Fold]:
    """Return folds of a Dataset's encoded rows. Without `groups`, its queries are the groups."""
    if groups is None and rows.queries is not None:
        groups = np.zeros(len(data), np.intp)
        groups[slice(None) if state_of(data).kept is None else state_of(data).kept] = rows.queries
    target, kept = rows.shard.allgather(rows.target), _kept_rows(data)
    by_class, copies = task.classes is not None, copies_among(rows) if groups is None else None
    folds = make_folds(cv, target, groups, seed, kept=kept, n_given=len(data), by_class=by_class, copies=copies)
    if (queries := rows.queries) is not None and any(
        np.isin(queries[test], queries[rest]).any() for rest, test in folds
    ):
        raise ValueError("cv puts rows of one query on both sides. Use a number of folds, or a splitter of groups.")
    return folds


def copies_among(rows: Rows) -> np.ndarray | None:
    return find_copies(rows.columns, rows.target, rows.shard)


def _kept_rows(data: Dataset) -> np.ndarray | None:
    state = state_of(data)
    return None if state.kept is None else state.rows.shard.allgather(state.kept)


def _with_scores(
    rows: Rows, values: Callable[[], Iterable[Table] | None], earlier: Model | None, n_threads: int
) -> Rows:
    if earlier is None or (tables := values()) is None:
        return rows
    scores, start = np.empty((parts_of(earlier).body.n_outputs, len(rows))), 0
    for table in tables:
        scores[:, start : start + table.n_rows] = parts_of(earlier).body.scores(table, earlier.n_rounds, n_threads)
        start += table.n_rows
    return dataclasses.replace(rows, earlier_scores=scores)


def _read_validation(validation: Any, data: Dataset, earlier: Model | None, n_threads: int) -> Rows:
    """Return a Dataset, or the arguments of `RawRows.read`, in the bins of the training data."""
    if isinstance(validation, Dataset):
        rows = _with_scores(
            state_of(validation).rows_in(state_of(data).binning, n_threads),
            state_of(validation).values,
            earlier,
            n_threads,
        )
    elif isinstance(validation, tuple) and 2 <= len(validation) <= 5:
        X, y, weights, offset, query_id = (*validation, None, None, None)[:5]
        source = state_of(data).binning.schema.offset
        given = RawRows.read(X, y, weights, offset_or_column(offset, source), query_id)
        if given.table.n_rows == 0:
            raise ValueError("X has no rows.")
        rows = given.with_columns(state_of(data).binning.apply(given.table, n_threads))
        rows = _with_scores(rows, lambda: [given.table], earlier, n_threads)
    else:
        raise TypeError("validation must be a Dataset, (X, y) or (X, y, sample_weight).")
    for name, ours, theirs in [
        ("offset", state_of(data).rows.offsets, rows.offsets),
        ("query_id", state_of(data).rows.queries, rows.queries),
    ]:
        if ours is not None and theirs is None:
            raise ValueError(f"the training rows have {name}, so these need it too.")
    return rows


def _row_groups(data: Dataset, rows: Rows, groups: Any) -> np.ndarray | None:
    """Return the number of each row's group, or else of its query."""
    if groups is None:
        return rows.queries
    kept = _kept_rows(data)
    return group_numbers(read_vector(groups, "groups", len(data))[slice(None) if kept is None else kept], "groups")


def _hold_out(rows: Rows, groups: np.ndarray | None, task: Task, params: Any) -> np.ndarray:
    """Return a mask of whole groups or queries, or else of a fraction of each class, which keeps a training row."""
    key, fraction = stream_key(params.random_state, Purpose.VALIDATION, 0), params.validation_fraction
    strata = np.zeros(len(rows), np.intp) if task.classes is None else rows.target.astype(np.intp)
    n_strata = 1 if task.classes is None else len(task.classes)
    if groups is not None:
        distinct, unit_of_row = np.unique(groups, return_inverse=True)
        strata, n_strata, name = np.zeros(len(distinct), np.intp), 1, "groups"
    elif (copies := copies_among(rows)) is not None:
        unit_of_row, strata, name = copies, class_of_units(copies, rows.shard.allgather(strata)), "different rows"
    else:
        return _lowest_draws(rows.shard.uniforms(key), strata, n_strata, fraction, "rows", rows.comm)
    # Every process knows all the units.
    is_held = _lowest_draws(uniforms(key, len(strata)), strata, n_strata, fraction, name)[unit_of_row]
    return is_held if rows.shard.global_rows is None else is_held[rows.shard.global_rows]


def _lowest_draws(
    draws: np.ndarray, strata: np.ndarray, n_strata: int, fraction: float, units: str, comm: Communicator = LOCAL
) -> np.ndarray:
    sizes = comm.allreduce_sum(np.bincount(strata, minlength=n_strata))
    n_held = np.minimum(np.rint(fraction * sizes), sizes - 1)
    if n_held.max() < 1:
        raise ValueError(
            f"validation_fraction={fraction} of {sizes.sum()} {units} holds none out. Raise it, give validation data, "
            "or set early_stopping=False."
        )
    return draws <= np.where(n_held > 0, select(draws, None, strata, n_held, comm), -1)[strata]
