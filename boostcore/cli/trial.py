"""Splits the rows for a trial fit, which is measured on rows that it has never seen."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from boostcore.numerics.random import Purpose, stream_key, uniforms

HELD_FRACTION = 0.2
MAX_ROWS, MAX_CELLS = 10**6, 10**7


@dataclass(frozen=True)
class Split:
    training: list[pa.Table]
    held: list[pa.Table]


def split_sample(
    tables: Iterable[pa.Table], n_rows: int, group: str | None, label: str | None, copies: np.ndarray | None
) -> Split:
    """Draw the rows, or whole groups, from all of the data, and no more of them than memory easily holds.

    Without a column `group`, the rows that share a number in `copies` are the groups.
    The first row of each class in the column `label` is trained on, so that no held-out row is of an unknown one.
    """
    split = Split([], [])
    classes: set[object] = set()
    draw_of: dict[object, float] = {}
    n_passed = 0
    for number, table in enumerate(tables):
        share = min(MAX_ROWS / n_rows, MAX_CELLS / (n_rows * table.num_columns), 1)
        draws = uniforms(stream_key(0, Purpose.VALIDATION, 1 + number), len(table))
        firsts = [] if label is None else _first_rows(table[label], classes)
        draws[firsts] = 0
        if group is not None or copies is not None:
            groups = _groups_of(table, group, copies, n_passed)
            draw_of |= {groups[row]: 0.0 for row in firsts if groups[row] not in draw_of}
            draws = np.array([draw_of.setdefault(*pair) for pair in zip(groups, draws.tolist(), strict=True)])
        n_passed += len(table)
        is_training = draws < share * (1 - HELD_FRACTION)
        split.training.append(table.filter(is_training))
        split.held.append(table.filter(~is_training & (draws < share)))
    return split


def _groups_of(table: pa.Table, group: str | None, copies: np.ndarray | None, first_row: int) -> list[object]:
    if group is None and copies is not None:
        return copies[first_row : first_row + len(table)].tolist()
    return table[group].to_pylist()


def _first_rows(labels: pa.ChunkedArray, seen: set[object]) -> list[int]:
    """Return the first row of each label that has not been seen, and add it to those that have."""
    new = [label for label in labels.unique().drop_null().to_pylist() if label not in seen]
    seen.update(new)
    return [labels.index(label).as_py() for label in new]
