"""A table's bins, kept by column: each one either whole, or as its stored cells alone."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from boostcore.collective.communicator import LOCAL, Communicator
from boostcore.data.binning.sharded_bins import count_bins
from boostcore.data.tables.indexing import take_each
from boostcore.runtime.spill import rows_are_on_disk

# Each column that a pass reads or writes on disk needs some megabytes of the page cache.
_COLUMNS_AT_ONCE_ON_DISK = 8


@dataclass(frozen=True, eq=False)
class BinTable:
    """Column c is `dense[c]` if that exists: uint8 bins, uint32 exact ranks, or a category's uint16 codes.

    Otherwise it holds `zero_bins[c]`, but for the cells from `starts[c]` to `starts[c + 1]` of `rows`, which are
    int32 and ascend, and of `bins`. Those are uint8, or for exact and fine bins uint32.
    """

    n_rows: int
    dense: Mapping[int, np.ndarray]
    starts: np.ndarray
    rows: np.ndarray
    bins: np.ndarray
    zero_bins: np.ndarray

    @classmethod
    def of(cls, columns: Iterable[np.ndarray]) -> BinTable:
        """Return the table of these dense columns."""
        dense = dict(enumerate(columns))
        starts, zero_bins = np.zeros(len(dense) + 1, np.intp), np.zeros(len(dense), np.uint8)
        return cls(len(dense.get(0, ())), dense, starts, np.empty(0, np.int32), np.empty(0, np.uint8), zero_bins)

    @property
    def n_columns(self) -> int:
        return len(self.zero_bins)

    def column(self, position: int) -> np.ndarray:
        """Return a column whole."""
        if position in self.dense:
            return self.dense[position]
        stored = slice(*self.starts[position : position + 2])
        column = np.full(self.n_rows, self.zero_bins[position])
        column[self.rows[stored]] = self.bins[stored]
        return column

    def density(self, comm: Communicator = LOCAL) -> float:
        """Return the fraction of the cells that are outside their column's commonest bin."""
        stored = np.count_nonzero(self.bins != np.repeat(self.zero_bins, np.diff(self.starts)))
        n_rows, stored = comm.allreduce_sum((self.n_rows, stored))
        by_bin = count_bins(self, sorted(self.dense), comm)
        return float(stored + sum(n_rows - counts.max() for counts in by_bin)) / (n_rows * self.n_columns)

    def is_single_bin(self, positions: np.ndarray, comm: Communicator = LOCAL) -> np.ndarray:
        """Return whether the rows of all processes have the same bin, for each of these columns of bytes."""
        counts, cell_columns = np.diff(self.starts), np.repeat(np.arange(self.n_columns), np.diff(self.starts))
        has_zeros = counts < self.n_rows
        lowest, highest = np.where(has_zeros, self.zero_bins, np.uint8(255)), self.zero_bins * has_zeros
        np.minimum.at(lowest, cell_columns, self.bins)
        np.maximum.at(highest, cell_columns, self.bins)
        for position in positions[np.isin(positions, list(self.dense))].tolist():
            column = self.dense[position]
            lowest[position], highest[position] = column.min(initial=255), column.max(initial=0)
        return np.asarray(comm.allreduce_max(highest[positions]) == ~comm.allreduce_max(~lowest[positions]))

    def select(self, positions: np.ndarray) -> BinTable:
        """Return the table of these columns, whose positions ascend."""
        if len(positions) == self.n_columns:
            return self
        counts, rows, bins = self._stored(np.isin(np.arange(self.n_columns), positions))
        dense = {place: self.dense[each] for place, each in enumerate(positions.tolist()) if each in self.dense}
        return BinTable(self.n_rows, dense, np.append(0, np.cumsum(counts)), rows, bins, self.zero_bins[positions])

    def with_dense(self, columns: Mapping[int, np.ndarray]) -> BinTable:
        """Return the table with these whole columns in place of its own, or after them."""
        n_added = max(max(columns, default=0) + 1 - self.n_columns, 0)
        starts, zero_bins = np.pad(self.starts, (0, n_added), "edge"), np.pad(self.zero_bins, (0, n_added))
        table = dataclasses.replace(self, dense={**self.dense, **columns}, starts=starts, zero_bins=zero_bins)
        counts, is_replaced = np.diff(starts), np.isin(np.arange(len(zero_bins)), list(columns))
        if not counts[is_replaced].any():
            return table
        _, rows, bins = table._stored(~is_replaced)
        return dataclasses.replace(table, starts=np.append(0, np.cumsum(counts * ~is_replaced)), rows=rows, bins=bins)

    def with_sparse(self, zero_bins: Mapping[int, int]) -> BinTable:
        """Return the table with some whole columns stored as their cells outside a given bin."""
        if not zero_bins:
            return self
        counts, all_zero_bins, rows, bins, passed = np.diff(self.starts), self.zero_bins.copy(), [], [], 0
        for position, zero_bin in sorted(zero_bins.items()):
            found, start = np.flatnonzero(self.dense[position] != zero_bin).astype(np.int32), self.starts[position]
            rows += [self.rows[passed:start], found]
            bins += [self.bins[passed:start], self.dense[position][found]]
            counts[position], all_zero_bins[position], passed = len(found), zero_bin, self.starts[position + 1]
        return BinTable(
            self.n_rows,
            {position: column for position, column in self.dense.items() if position not in zero_bins},
            np.append(0, np.cumsum(counts)),
            np.concatenate([*rows, self.rows[passed:]]),
            np.concatenate([*bins, self.bins[passed:]]),
            all_zero_bins,
        )

    def same_as(self, other: BinTable) -> bool:
        whole = {*self.dense, *other.dense}
        if not all(np.array_equal(self.column(position), other.column(position)) for position in whole):
            return False
        rest = np.isin(np.arange(self.n_columns), list(whole), invert=True)
        return all(map(np.array_equal, self._stored(rest), other._stored(rest)))

    def take(self, rows: np.ndarray, n_threads: int = 1) -> BinTable:
        whole, columns = list(self.dense.values()), []
        step = _COLUMNS_AT_ONCE_ON_DISK if rows_are_on_disk(self.n_rows) else max(len(whole), 1)
        for first in range(0, len(whole), step):
            columns += take_each(whole[first : first + step], rows, n_threads)
        taken = {"n_rows": len(rows), "dense": dict(zip(self.dense, columns, strict=True))}
        if len(self.rows):
            from scipy.sparse import csc_array

            cells = csc_array((self.bins, self.rows, self.starts), (self.n_rows, self.n_columns)).tocsr()[rows].tocsc()
            taken |= {
                "starts": cells.indptr.astype(np.intp),
                "rows": cells.indices.astype(np.int32),
                "bins": cells.data,
            }
        return dataclasses.replace(self, **taken)  # type: ignore[arg-type]

    def _stored(self, chosen: np.ndarray) -> tuple[np.ndarray, ...]:
        counts = np.diff(self.starts)
        cells = np.repeat(chosen, counts)
        return counts[chosen], self.rows[cells], self.bins[cells]


NO_COLUMNS = BinTable.of([])
