"""Leaves out the empty columns of a sparse matrix, of which hashed text may have a million."""

import dataclasses

import numpy as np

from boostcore.data.tables.containers import SparseTable, Table
from boostcore.schema import Schema

_MAX_ALWAYS_KEPT = 256


def are_worth_dropping(n_empty: int, n_columns: int) -> bool:
    """A few cost next to nothing, and up to half of the columns at most double the cost of the rest."""
    return n_empty > max(_MAX_ALWAYS_KEPT, n_columns // 2)


def columns_to_keep(is_filled: np.ndarray) -> np.ndarray:
    """Return their positions, of which there is at least one."""
    if not are_worth_dropping(int(np.count_nonzero(~is_filled)), len(is_filled)):
        return np.arange(len(is_filled))
    return np.flatnonzero(is_filled) if is_filled.any() else np.array([0])


def is_filled(table: Table, schema: Schema) -> np.ndarray:
    """Return whether each feature holds more than a sparse matrix's empty cells. As a category, 0 is a value."""
    if not isinstance(table, SparseTable):
        return np.ones(len(schema.names), bool)
    found = np.zeros(table.n_columns, bool)
    found[table.canonical.indices] = found[list(schema.non_numbers)] = True
    return found


def narrow_table(table: Table, positions: np.ndarray) -> Table:
    if isinstance(table, SparseTable) and len(positions) < table.n_columns:
        return SparseTable(table.canonical[:, positions])
    return table


def narrow_schema(schema: Schema, positions: np.ndarray) -> Schema:
    if len(positions) == len(schema.names):
        return schema
    kept, old = positions.tolist(), schema.non_numbers
    non_numbers = {place: old[position] for place, position in enumerate(kept) if position in old}
    return dataclasses.replace(
        schema, names=tuple(schema.names[position] for position in kept), non_numbers=non_numbers
    )
