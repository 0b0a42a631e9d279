"""Turns `cv` into pairs of training and test rows."""

import numbers
from collections.abc import Iterable
from typing import Any

import numpy as np

from boostcore.data.tables.targets import group_numbers, read_vector
from boostcore.numerics.random import Purpose, stream_key, uniforms

Fold = tuple[np.ndarray, np.ndarray]


def check_cv(name: str, value: Any) -> Any:
    count = isinstance(value, numbers.Integral) and int(value) >= 2
    if (
        value is None
        or count
        or (not isinstance(value, str) and (hasattr(value, "split") or isinstance(value, Iterable)))
    ):
        return value
    raise ValueError(f"{name} must be a number of folds from 2, a splitter or a list of splits, not {value!r}.")


def make_folds(
    cv: Any,
    target: np.ndarray,
    groups: Any,
    seed: int,
    *,
    kept: np.ndarray | None = None,
    n_given: int | None = None,
    by_class: bool = False,
    copies: np.ndarray | None = None,
) -> list[Fold]:
    """Return folds of the rows that `target` covers, which are the rows `kept` of the caller's `n_given`.

    A number of folds shuffles the rows and keeps groups whole. Without groups, it keeps rows together that share a
    number in `copies`, and spreads each class evenly.
    """
    n_given = n_given or len(target)
    kept = np.arange(n_given) if kept is None else kept
    groups = None if groups is None else read_vector(groups, "groups", n_given)
    if isinstance(cv, numbers.Integral):
        units = copies if groups is None else group_numbers(groups[kept], "groups")
        units = np.arange(len(target)) if units is None else units
        strata = class_of_units(units, target) if by_class and groups is None else np.zeros(units.max() + 1)
        return _shuffled_folds(int(cv), units, strata, seed)

    given_target = np.full(n_given, target[0])
    given_target[kept] = target
    splits = cv.split(np.empty((n_given, 0)), given_target, groups) if hasattr(cv, "split") else cv
    place = np.full(n_given, -1)
    place[kept] = np.arange(len(kept))
    try:
        placed = [(place[np.asarray(training)], place[np.asarray(test)]) for training, test in splits]
    except IndexError as error:
        raise ValueError(f"cv must give numbers of the {n_given} rows: {error}.") from None
    folds = [(training[training >= 0], test[test >= 0]) for training, test in placed]
    if not folds or not all(len(training) and len(test) for training, test in folds):
        raise ValueError("cv must give at least one split, each with training rows and test rows that have a weight.")
    return folds


def class_of_units(unit_of_row: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Return the class of each unit's first row. The units must be numbered from 0 without a gap."""
    return target[np.unique(unit_of_row, return_index=True)[1]].astype(np.intp)


def _shuffled_folds(n_folds: int, unit_of_row: np.ndarray, strata: np.ndarray, seed: int) -> list[Fold]:
    if n_folds > len(strata):
        raise ValueError(
            f"cv={n_folds} asks for more folds than the {len(strata)} rows or groups (n_samples={len(strata)})."
        )
    order = np.lexsort((uniforms(stream_key(seed, Purpose.CROSS_VALIDATION, 0), len(strata)), strata))
    fold_of_row = (np.argsort(order) % n_folds)[unit_of_row]
    return [(np.flatnonzero(fold_of_row != fold), np.flatnonzero(fold_of_row == fold)) for fold in range(n_folds)]
