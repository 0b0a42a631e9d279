"""Groups sparse columns into stripes, each of which one task sums and searches.

A stripe is either a bundle, whose columns share one lane, or a run of columns whose entries are listed row by row.
Its first cell holds the whole leaf, so a column's zero bin is never summed: it is what the other bins leave.
"""

import numpy as np

from boostcore.runtime.pool import parallel_map

from libc.stdint cimport uint64_t

from boostcore.model.predict.routing cimport BinColumn, BinColumns
from boostcore.runtime.machine cimport lowest_bit
from boostcore.runtime.widths cimport BIN_LIMIT, bin_t, row_t

cdef enum:
    OPEN_BUNDLES = 64          # one bit for each
    # With fewer entries a bin than this, a column is thin: reading it again is cheaper than keeping its histograms.
    THIN_ENTRIES_PER_BIN = 8
    THIN_CELLS = 2

cdef Member example_member
MEMBER = np.asarray(<Member[:1]>&example_member).dtype


cdef class Entries(BinColumns):
    """A table's stored cells outside the zero bin. `counts` has their number in each column."""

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

    def find_bundles(self, candidates, double fewest_entries):
        """Return groups of columns that share no row and fit in a lane, each with at least `fewest_entries`."""
        bundles = []
        while True:
            groups = [np.array(group, np.intp) for group in self.bundle_once(candidates) if len(group) > 1]
            kept = [group for group in groups if self.counts[group].sum() >= fewest_entries]
            bundles += kept
            if 2 * len(kept) < OPEN_BUNDLES:
                return bundles
            candidates = np.setdiff1d(candidates, np.concatenate(kept))

    cdef list bundle_once(self, const Py_ssize_t[::1] columns):
        """Put each column in the first open bundle that has room for its bins, and none of its rows."""
        cdef uint64_t[::1] bundles_of_row = np.zeros(self.n_rows, np.uint64)
        cdef Py_ssize_t[::1] room = np.full(OPEN_BUNDLES, BIN_LIMIT - 1)
        cdef Py_ssize_t number, place, bundle, n_cells
        cdef BinColumn column
        cdef uint64_t taken
        groups = [[] for _ in range(OPEN_BUNDLES)]
        for number in columns:
            column, n_cells, taken = self.columns[number], self.high_bins[number] - self.low_bins[number] + 1, 0
            for bundle in range(OPEN_BUNDLES):
                taken |= <uint64_t>(room[bundle] < n_cells) << bundle
            for place in range(column.n_stored):
                if column.bins[place] != column.zero_bin:
                    taken |= bundles_of_row[column.rows[place]]
            if ~taken:
                bundle = lowest_bit(~taken)
                groups[bundle].append(number)
                room[bundle] -= n_cells
                for place in range(column.n_stored):
                    bundles_of_row[column.rows[place]] |= <uint64_t>(column.bins[place] != column.zero_bin) << bundle
        return groups

    def merge(self, const Py_ssize_t[::1] bundle):
        """Return a bundle's lane: 0 where no column has an entry, and then each column's bins in turn."""
        cdef bin_t[::1] lane = np.zeros(self.n_rows, np.uint8)
        cdef Py_ssize_t number, place, first = 1
        cdef BinColumn column
        for number in bundle:
            column = self.columns[number]
            for place in range(column.n_stored):
                if column.bins[place] != column.zero_bin:
                    lane[column.rows[place]] = first + column.bins[place] - self.low_bins[number]
            first += self.high_bins[number] - self.low_bins[number] + 1
        return lane.base


cdef class Stripes:
    """The `bundles`, and then the `runs` of columns to list."""

    def __init__(self, Entries entries, bundles, runs):
        self.entries, self.n_bundles, self.n_stripes = entries, len(bundles), len(bundles) + len(runs)
        self.member_starts = np.cumsum([0, *map(len, bundles), *map(len, runs)])
        self.members = np.zeros(self.member_starts[self.n_stripes], MEMBER)
        self.cell_starts = np.zeros(self.n_stripes + 1, np.intp)
        for stripe, columns in enumerate([*bundles, *runs]):
            self.place_members(stripe, columns)
        if self.n_cells > 2 ** 31 - 1:
            raise ValueError(f"The sparse columns have {self.n_cells:,} bins in all. Lower max_bins.")

        firsts = np.cumsum([0, *[entries.counts[columns].sum() for columns in runs]])
        self.listed = np.empty(firsts[len(runs)], np.int32)
        self.row_starts = np.zeros((len(runs), entries.n_rows + 2), np.intp)
        self.nanoseconds_per_row = 5.0 * len(runs) + 2.0 * self.listed.shape[0] / max(entries.n_rows, 1)

        def list_run(Py_ssize_t run):
            cdef Py_ssize_t first = firsts[run]
            with nogil:
                self.list_rows(self.n_bundles + run, first)

        parallel_map(list_run, range(len(runs)), max(len(runs), 1))

    cdef void place_members(self, Py_ssize_t stripe, const Py_ssize_t[::1] columns):
        cdef const Py_ssize_t[::1] counts = self.entries.counts
        cdef Py_ssize_t place, column, low, high
        cdef bint is_thin
        self.n_cells += 1
        for place in range(columns.shape[0]):
            column = columns[place]
            low, high = self.entries.low_bins[column], self.entries.high_bins[column]
            is_thin = stripe >= self.n_bundles and counts[column] < THIN_ENTRIES_PER_BIN * (high - low + 1 - THIN_CELLS)
            self.members[self.member_starts[stripe] + place] = Member(column, self.n_cells, low, high, is_thin)
            self.n_cells += THIN_CELLS if is_thin else high - low + 1
            self.n_thin += is_thin
        self.cell_starts[stripe + 1] = self.n_cells

    cdef void list_rows(self, Py_ssize_t stripe, Py_ssize_t n_earlier) noexcept nogil:
        """A counting sort of a stripe's entries by row. A thin column's all go to its first cell."""
        # Counted two places on and filled one place on, which leaves each row's start in its own place.
        cdef Py_ssize_t* starts = &self.row_starts[stripe - self.n_bundles, 0]
        cdef Py_ssize_t number, place
        cdef BinColumn column
        cdef Member member
        cdef row_t row
        starts[0] = starts[1] = n_earlier
        for number in range(self.member_starts[stripe], self.member_starts[stripe + 1]):
            column = self.entries.columns[self.members[number].column]
            for place in range(column.n_stored):
                starts[<row_t>column.rows[place] + 2] += column.bins[place] != column.zero_bin
        for row in range(self.entries.n_rows):
            starts[row + 2] += starts[row + 1]
        for number in range(self.member_starts[stripe], self.member_starts[stripe + 1]):
            member = self.members[number]
            column = self.entries.columns[member.column]
            for place in range(column.n_stored):
                if column.bins[place] != column.zero_bin:
                    row = column.rows[place]
                    self.listed[starts[row + 1]] = member.first_cell + (
                        0 if member.is_thin else column.bins[place] - member.low_bin
                    )
                    starts[row + 1] += 1
