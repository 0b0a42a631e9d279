"""Arranges the sparse columns in *sparse groups*, each of which one task sums and searches.

A sparse group is either a bundle, whose columns make one feature group, or a run of columns stored as CSR. In a
histogram it has a range of *cells*. The first holds the sums of the whole leaf, and the others those of one bin each.
A column's zero bin is never summed: it is what its other bins leave of the first cell. A *bounded* column has so few
entries that it keeps only two cells, for their total and for a bound on its gain.
"""

import numpy as np

from boostcore.runtime.pool import parallel_map

from libc.stdint cimport uint64_t

from boostcore.model.predict.routing cimport BinColumn
from boostcore.runtime.machine cimport lowest_bit
from boostcore.runtime.widths cimport BIN_LIMIT, bin_t, row_t

cdef enum:
    OPEN_BUNDLES = 64          # one bit for each
    # With fewer entries a bin than this, a column is bounded: reading it again is cheaper than keeping its cells.
    MIN_ENTRIES_PER_BIN = 8
    BOUNDED_CELLS = 2
    # A row index takes memory for every row, so runs share one until it has this many entries a row.
    MIN_ENTRIES_PER_ROW = 8
    MIN_ROW_INDICES = 2

cdef SparseColumn example_column
SPARSE_COLUMN = np.asarray(<SparseColumn[:1]>&example_column).dtype


cdef class SparseEntries(BinColumns):
    """A table's entries: its stored bins, outside the zero bin. `counts` has their number in each column."""

    def __init__(self, table):
        super().__init__(table)
        self.counts = np.zeros(self.n_columns, np.intp)
        self.low_bins, self.high_bins = np.zeros((2, self.n_columns), np.int32)
        cdef Py_ssize_t[::1] counts = self.counts
        cdef Py_ssize_t number, place, count
        cdef BinColumn column
        cdef bin_t bin, low, high
        for number in range(self.n_columns):
            column, count, low, high = self.columns[number], 0, BIN_LIMIT - 1, 0
            for place in range(column.n_stored):
                bin = column.bins[place]
                if bin != column.zero_bin:
                    count, low, high = count + 1, min(low, bin), max(high, bin)
            counts[number], self.low_bins[number], self.high_bins[number] = count, low, high

    def find_bundles(self, candidates, double min_entries):
        """Return sets of columns that share no row and fit in a byte, each with at least `min_entries`."""
        bundles = []
        while True:
            found = [np.array(bundle, np.intp) for bundle in self.bundle_once(candidates) if len(bundle) > 1]
            kept = [bundle for bundle in found if self.counts[bundle].sum() >= min_entries]
            bundles += kept
            if 2 * len(kept) < OPEN_BUNDLES:
                return bundles
            candidates = np.setdiff1d(candidates, np.concatenate(kept))

    cdef list bundle_once(self, const Py_ssize_t[::1] columns):
        """Put each column in the first open bundle that has room for its bins, and none of its rows."""
        cdef uint64_t[::1] bundles_of_row = np.zeros(self.n_rows, np.uint64)
        cdef Py_ssize_t[::1] free_bins = np.full(OPEN_BUNDLES, BIN_LIMIT - 1)
        cdef Py_ssize_t number, place, bundle, n_cells
        cdef BinColumn column
        cdef uint64_t taken
        bundles = [[] for _ in range(OPEN_BUNDLES)]
        for number in columns:
            column, n_cells, taken = self.columns[number], self.high_bins[number] - self.low_bins[number] + 1, 0
            for bundle in range(OPEN_BUNDLES):
                taken |= <uint64_t>(free_bins[bundle] < n_cells) << bundle
            for place in range(column.n_stored):
                if column.bins[place] != column.zero_bin:
                    taken |= bundles_of_row[column.rows[place]]
            if ~taken:
                bundle = lowest_bit(~taken)
                bundles[bundle].append(number)
                free_bins[bundle] -= n_cells
                for place in range(column.n_stored):
                    bundles_of_row[column.rows[place]] |= <uint64_t>(column.bins[place] != column.zero_bin) << bundle
        return bundles

    def merge(self, const Py_ssize_t[::1] bundle):
        """Return a bundle's bins: 0 where no column has an entry, and then each column's bins in turn."""
        cdef bin_t[::1] merged = np.zeros(self.n_rows, np.uint8)
        cdef Py_ssize_t number, place, first = 1
        cdef BinColumn column
        for number in bundle:
            column = self.columns[number]
            for place in range(column.n_stored):
                if column.bins[place] != column.zero_bin:
                    merged[column.rows[place]] = first + column.bins[place] - self.low_bins[number]
            first += self.high_bins[number] - self.low_bins[number] + 1
        return merged.base


cdef class SparseGroups:
    """The `bundles`, and then the `runs` of columns to store as CSR."""

    def __init__(self, SparseEntries entries, bundles, runs):
        self.entries, self.n_bundles, self.n_groups = entries, len(bundles), len(bundles) + len(runs)
        self.column_starts = np.cumsum([0, *map(len, bundles), *map(len, runs)])
        self.columns = np.zeros(self.column_starts[self.n_groups], SPARSE_COLUMN)
        self.cell_starts = np.zeros(self.n_groups + 1, np.intp)
        for group, columns in enumerate([*bundles, *runs]):
            self.place_columns(group, columns)
        if self.n_cells > 2 ** 31 - 1:
            raise ValueError(f"The sparse columns have {self.n_cells:,} bins in all. Lower max_bins.")

        n_entries = sum(entries.counts[run].sum() for run in runs)
        self.csr_cells = np.empty(n_entries, np.int32)
        self.nanoseconds_per_row = 5.0 * len(runs) + 2.0 * n_entries / max(entries.n_rows, 1)
        n_affordable = max(n_entries // (MIN_ENTRIES_PER_ROW * max(entries.n_rows, 1)), MIN_ROW_INDICES)
        self.index_rows(runs, min(len(runs), n_affordable))

    def index_rows(self, runs, n_indices):
        """Store the runs' entries by row, with each of `n_indices` row indices shared by neighbouring runs."""
        self.index_of_run = np.arange(len(runs)) * n_indices // max(len(runs), 1)
        self.row_starts = np.zeros((n_indices, self.entries.n_rows + 2), np.intp)
        cdef const Py_ssize_t[::1] first_runs = np.searchsorted(self.index_of_run, np.arange(n_indices + 1))
        earlier_entries = np.cumsum([0, *[self.entries.counts[run].sum() for run in runs]])

        def fill_index(Py_ssize_t index):
            cdef Py_ssize_t first = self.column_starts[self.n_bundles + first_runs[index]]
            cdef Py_ssize_t stop = self.column_starts[self.n_bundles + first_runs[index + 1]]
            cdef Py_ssize_t n_earlier = earlier_entries[first_runs[index]]
            with nogil:
                self.fill_csr(index, first, stop, n_earlier)

        parallel_map(fill_index, range(n_indices), max(n_indices, 1))

    cdef void place_columns(self, Py_ssize_t group, const Py_ssize_t[::1] columns):
        cdef const Py_ssize_t[::1] counts = self.entries.counts
        cdef Py_ssize_t place, column, low, high, first = self.column_starts[group]
        cdef bint has_few_entries, is_bounded
        self.n_cells += 1
        for place in range(columns.shape[0]):
            column = columns[place]
            low, high = self.entries.low_bins[column], self.entries.high_bins[column]
            has_few_entries = counts[column] < MIN_ENTRIES_PER_BIN * (high - low + 1 - BOUNDED_CELLS)
            is_bounded = has_few_entries and group >= self.n_bundles
            self.columns[first + place] = SparseColumn(column, self.n_cells, low, high, is_bounded)
            self.n_cells += BOUNDED_CELLS if is_bounded else high - low + 1
            self.n_bounded += is_bounded
        self.cell_starts[group + 1] = self.n_cells

    cdef void fill_csr(self, Py_ssize_t index, Py_ssize_t first, Py_ssize_t stop, Py_ssize_t n_earlier) noexcept nogil:
        """Sort the entries of `columns[first:stop]` by row. A bounded column's all go to its first cell."""
        # Row r is counted in `starts[r + 2]` and filled through `starts[r + 1]`, which so ends as the start of r + 1.
        cdef Py_ssize_t* starts = &self.row_starts[index, 0]
        cdef Py_ssize_t number, place, offset
        cdef BinColumn column
        cdef SparseColumn sparse
        cdef row_t row
        starts[0] = starts[1] = n_earlier
        for number in range(first, stop):
            column = self.entries.columns[self.columns[number].column]
            for place in range(column.n_stored):
                starts[<row_t>column.rows[place] + 2] += column.bins[place] != column.zero_bin
        for row in range(self.entries.n_rows):
            starts[row + 2] += starts[row + 1]
        for number in range(first, stop):
            sparse = self.columns[number]
            column = self.entries.columns[sparse.column]
            for place in range(column.n_stored):
                if column.bins[place] != column.zero_bin:
                    row = column.rows[place]
                    offset = 0 if sparse.is_bounded else column.bins[place] - sparse.low_bin
                    self.csr_cells[starts[row + 1]] = sparse.first_cell + offset
                    starts[row + 1] += 1
