"""From values to bins. A missing value takes bin 0, and any other 1 + the number of thresholds below it."""

import numpy as np

from boostcore.runtime.memory import CACHE_LINE, aligned_zeros

from libc.math cimport INFINITY
from libc.stdint cimport int64_t, uint64_t

from boostcore.data.cells cimport Cells
from boostcore.runtime.machine cimport bits_of
from boostcore.runtime.pool cimport RowJob
from boostcore.runtime.widths cimport BIN_LIMIT, BLOCK_ROWS, MISSING_BIN, bin_t, divide_up, row_t

MAX_BINS = BIN_LIMIT - 1

cdef enum:
    LOOKUP = -1       # in place of a search tree's depth
    SEARCHES = 8      # run side by side, since each step of one waits for a load


cdef class Binner:
    """Makes column i of bins from column `sources[i]` of the cells, by `rules[i]`.

    A rule is either ascending float64 thresholds, or a uint8 table that gives the bin of each category code.
    """

    def __init__(self, sources, rules):
        tables, depths = [np.empty(0, np.uint64)], []
        for rule in rules:
            if rule.dtype == np.uint8:
                depths.append(LOOKUP)
                tables.append(np.pad(rule, (0, 8 - len(rule) % 8)).view(np.uint64))
            elif len(rule) < MAX_BINS:
                depths.append(len(rule).bit_length())
                tables.append(search_tree(rule, depths[len(depths) - 1]))
            else:
                raise ValueError(f"A column takes at most {MAX_BINS - 1} thresholds.")
        self.n_columns = len(depths)
        self.sources = np.array(sources, np.intp)
        self.depths = np.array(depths, np.intc)
        self.table_starts = np.cumsum([len(table) for table in tables])
        self.tables = np.concatenate(tables)

    cdef void bin_block(self, Cells cells, Py_ssize_t column, row_t start, row_t n_rows, bin_t* bins) noexcept nogil:
        cdef double values[BLOCK_ROWS]
        cdef const uint64_t* table = &self.tables[self.table_starts[column]]
        cdef row_t row
        cells.read(self.sources[column], start, n_rows, values)
        if self.depths[column] == LOOKUP:
            for row in range(n_rows):
                bins[row] = (<const bin_t*>table)[<Py_ssize_t>values[row]]
        else:
            search(table, self.depths[column], values, n_rows, bins)

    def bin_cells(self, Cells cells, bin_t[:, :] bins, int n_threads):
        """Fill `bins`, which is shaped (columns, rows) and contiguous along the rows."""
        cdef BinningJob job = BinningJob()
        if bins.shape[0] != self.n_columns or bins.shape[1] != cells.n_rows:
            raise ValueError("The bins must have a row for each rule, and a column for each row of the cells.")
        job.binner, job.cells, job.bins = self, cells, bins
        job.run_over(cells.n_rows, 1.5 * self.n_columns + 1, n_threads)


cdef class BinningJob(RowJob):
    cdef Binner binner
    cdef Cells cells
    cdef bin_t[:, :] bins

    cdef void run_block(self, row_t start, row_t n_rows, int thread) noexcept nogil:
        cdef Py_ssize_t column
        for column in range(self.binner.n_columns):
            self.binner.bin_block(self.cells, column, start, n_rows, &self.bins[column, start])


def empty_bins(n_columns, n_rows):
    """Return room for bins by column. Columns lie an odd number of cache lines apart, so they share no cache set."""
    return aligned_zeros((n_columns, (divide_up(n_rows, CACHE_LINE) | 1) * CACHE_LINE), np.uint8)[:, :n_rows]


cdef inline uint64_t ordered_bits(double value) noexcept nogil:
    """An integer that sorts as the number does, and compares in fewer instructions."""
    cdef int64_t bits = bits_of(value + 0.0)  # adding 0 turns −0 into 0
    return <uint64_t>bits ^ (<uint64_t>(bits >> 63) | 0x8000000000000000ULL)


cdef search_tree(const double[::1] thresholds, int depth):
    """Lay the thresholds out as a complete binary tree, in which node k has the children 2k and 2k + 1."""
    cdef uint64_t[::1] tree = np.zeros(1 << depth, np.uint64)
    cdef int level, place, rank
    for level in range(depth):
        for place in range(1 << level):
            rank = ((2 * place + 1) << (depth - level - 1)) - 1
            tree[(1 << level) + place] = ordered_bits(thresholds[rank] if rank < thresholds.shape[0] else INFINITY)
    return np.asarray(tree)


cdef void search(const uint64_t* tree, int depth, const double* values, row_t n_rows, bin_t* bins) noexcept nogil:
    cdef uint64_t keys[BLOCK_ROWS]
    cdef bin_t ranks[BLOCK_ROWS]
    cdef size_t nodes[SEARCHES]
    cdef row_t row, group, n_groups = divide_up(n_rows, SEARCHES)
    cdef int _level, lane
    for row in range(n_rows):
        keys[row] = ordered_bits(values[row])
    for row in range(n_rows, n_groups * SEARCHES):
        keys[row] = 0
    for group in range(n_groups):
        for lane in range(SEARCHES):
            nodes[lane] = 1
        for _level in range(depth):
            for lane in range(SEARCHES):
                nodes[lane] += nodes[lane] + (tree[nodes[lane]] < keys[group * SEARCHES + lane])
        for lane in range(SEARCHES):
            ranks[group * SEARCHES + lane] = <bin_t>(nodes[lane] - (1 << depth))
    for row in range(n_rows):
        bins[row] = <bin_t>MISSING_BIN if values[row] != values[row] else <bin_t>(ranks[row] + 1)
