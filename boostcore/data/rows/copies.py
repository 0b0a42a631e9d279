"""Finds rows that are copies of one another, as oversampling, joins and repeated exports make them.

A row that is held out while its copy is trained on rewards memorising. But rows may also be equal by nature: in a table
of weekdays and hours every row comes many times, and a hold-out that kept them together could learn nothing. So equal
rows count as copies only if they share their targets, and are far more common than the columns' own values explain.
"""

import math

import numpy as np

from boostcore.collective.row_shard import RowShard
from boostcore.data.binning.bin_mapper import Binning
from boostcore.data.binning.bin_table import BinTable
from boostcore.data.binning.binner import MAX_BINS
from boostcore.data.tables.containers import Table
from boostcore.numerics.random import Purpose, stream_key, uniforms_at
from boostcore.schema import Schema

_KEY = stream_key(0, Purpose.COPIES, 0)
_SURVEYED_ROWS = 2**17
# Fewer copies than this fraction of the rows do not mislead a hold-out.
_MIN_COPIED_FRACTION = 0.02
# How many times more often than by chance rows must be equal, and how many times less often their targets differ.
_MARGIN = 4


def find_copies(columns: BinTable, target: np.ndarray, shard: RowShard) -> np.ndarray | None:
    """Return a number for each row of the whole fit, which copies share, or None if the table has hardly any."""
    hashes = _hash_rows(columns)
    is_surveyed = uniforms_at(_KEY, hashes) < _SURVEYED_ROWS / shard.n_rows
    n_twins = shard.comm.allreduce(_count_twins, (hashes[is_surveyed], target[is_surveyed]))
    if not n_twins or _are_explained(columns, shard, n_twins):
        return None
    return np.unique(shard.allgather(hashes), return_inverse=True)[1]


def find_copies_in_table(table: Table, schema: Schema, target: np.ndarray, n_threads: int) -> np.ndarray | None:
    """The same for rows that are not binned yet."""
    columns = Binning.learn(table, schema, MAX_BINS, n_threads).apply(table, n_threads)
    return find_copies(columns, target, RowShard(table.n_rows))


def _hash_rows(columns: BinTable) -> np.ndarray:
    """Add up a random number for each cell's column and bin, so that it does not matter which columns are sparse."""

    def terms(positions: np.ndarray | int, bins: np.ndarray) -> np.ndarray:
        return (uniforms_at(_KEY, np.asarray(positions << 16 | bins.astype(np.intp))) * 2**36).astype(np.intp)

    positions = np.arange(columns.n_columns)
    zero_terms = terms(positions, columns.zero_bins)
    hashes = np.full(columns.n_rows, np.delete(zero_terms, list(columns.dense)).sum())
    for position, column in columns.dense.items():
        hashes += terms(position, np.arange(int(column.max(initial=0)) + 1)).take(column)
    position_of_cell = np.repeat(positions, np.diff(columns.starts))
    np.add.at(hashes, columns.rows, terms(position_of_cell, columns.bins) - zero_terms[position_of_cell])
    return hashes


def _count_twins(parts: list[tuple[np.ndarray, np.ndarray]]) -> float:
    """Return how many equal rows the average row has, or 0 if they are few or their targets differ."""
    hashes, target = map(np.concatenate, zip(*parts, strict=True))
    n_equal = _count_equal(hashes)
    is_repeated = n_equal > 0
    if np.count_nonzero(is_repeated) <= 2 * _MIN_COPIED_FRACTION * len(hashes):
        return 0.0
    target_numbers = np.unique(target, return_inverse=True)[1]
    n_agreeing = _count_equal(np.unique(hashes, return_inverse=True)[1] * len(hashes) + target_numbers)
    differing = 1 - math.fsum(n_agreeing[is_repeated] / n_equal[is_repeated]) / np.count_nonzero(is_repeated)
    differing_by_chance = 1 - _count_equal(target_numbers).sum() / (len(hashes) * (len(hashes) - 1))
    return n_equal.sum() / len(hashes) if _MARGIN * differing < differing_by_chance else 0.0


def _count_equal(values: np.ndarray) -> np.ndarray:
    """Return for each value how many others equal it."""
    _, places, counts = np.unique(values, return_inverse=True, return_counts=True)
    return counts[places] - 1


def _are_explained(columns: BinTable, shard: RowShard, n_twins: float) -> bool:
    """Whether a row would have about as many equal ones if the columns were independent."""
    n_rows, comm = shard.n_rows, shard.comm
    expected_twins, may_vary = float(n_rows), np.diff(columns.starts) > 0
    may_vary[list(columns.dense)] = True
    for position in np.flatnonzero(comm.allreduce_max(may_vary)).tolist():
        column = columns.column(position)
        counts = comm.allreduce_sum(np.bincount(column, minlength=256**column.itemsize))
        expected_twins *= math.fsum((counts[counts > 0] / n_rows) ** 2)
        if _MARGIN * expected_twins < n_twins:
            return False
    return True
