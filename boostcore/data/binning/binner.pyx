"""From values to bins. A missing value takes bin 0, and any other 1 + the number of thresholds below it."""

import numpy as np

from boostcore.runtime.memory import CACHE_LINE, aligned_zeros

from cython cimport floating
from libc.math cimport INFINITY, nextafterf
from libc.string cimport memset

from boostcore.data.tables.numeric_reader cimport NumericReader, ColumnView
from boostcore.runtime.pool cimport RowJob
from boostcore.runtime.vectors cimport count_below, count_below_single
from boostcore.runtime.widths cimport BIN_LIMIT, BLOCK_ROWS, MISSING_BIN, bin_t, divide_up, row_t

MAX_BINS = BIN_LIMIT - 1

cdef enum:
    GROUP = 16        # thresholds that `count_below` takes


cdef class Binner:
    """Makes column i of bins from column `sources[i]` of the cells, by `rules[i]`.

    A rule is either ascending float64 thresholds, or a uint8 table that gives the bin of each category code.
    """

    def __init__(self, sources, rules):
        rules = list(rules)
        tables = [np.empty(0)] + [code_table(rule) if rule.dtype == np.uint8 else search_table(rule) for rule in rules]
        self.n_columns = len(rules)
        self.sources = np.array(sources, np.intp)
        self.by_code = np.array([rule.dtype == np.uint8 for rule in rules], np.uint8)
        self.table_starts = np.cumsum([len(table) for table in tables])
        self.tables = np.concatenate(tables, out=aligned_zeros((self.table_starts[self.n_columns],), np.float64))
        self.single_tables = rounded_down(self.tables)

    cdef void bin_block(
        self, NumericReader cells, Py_ssize_t column, row_t start, row_t n_rows, bin_t* bins
    ) noexcept nogil:
        cdef double values[BLOCK_ROWS]
        cdef float singles[BLOCK_ROWS]
        cdef const double* table = &self.tables[self.table_starts[column]]
        cdef Py_ssize_t length = self.table_starts[column + 1] - self.table_starts[column]
        cdef ColumnView stored
        cdef row_t row
        if cells.columns[self.sources[column]].rows != NULL:
            stored = cells.stored_between(self.sources[column], start, start + n_rows)
            search_sparse(table, length, stored, start, n_rows, bins)
            return
        if not self.by_code[column] and cells.read_singles(self.sources[column], start, n_rows, singles):
            search(&self.single_tables[self.table_starts[column]], length, &singles[0], n_rows, bins)
            return
        cells.read(self.sources[column], start, n_rows, values)
        if self.by_code[column]:
            for row in range(n_rows):
                bins[row] = (<const bin_t*>table)[<Py_ssize_t>values[row]]
        else:
            search(table, length, &values[0], n_rows, bins)

    def bin_stored(self, const Py_ssize_t[::1] starts, const double[::1] values):
        """Return the bins of a CSC matrix's values, and the bin of zero in each column. Every rule is thresholds."""
        cdef bin_t[::1] bins = np.empty(values.shape[0], np.uint8)
        cdef bin_t[::1] zero_bins = np.empty(self.n_columns, np.uint8)
        cdef Py_ssize_t column, length, start, stop
        cdef const double* table
        cdef double zero = 0
        with nogil:
            for column in range(self.n_columns):
                table = &self.tables[self.table_starts[column]]
                length = self.table_starts[column + 1] - self.table_starts[column]
                search(table, length, &zero, 1, &zero_bins[column])
                start, stop = starts[self.sources[column]], starts[self.sources[column] + 1]
                while start < stop:
                    search(table, length, &values[start], min(<row_t>BLOCK_ROWS, stop - start), &bins[start])
                    start += BLOCK_ROWS
        return bins.base, zero_bins.base

    def bin_cells(self, NumericReader cells, bin_t[:, :] bins, int n_threads):
        """Fill `bins`, which is shaped (columns, rows) and contiguous along the rows."""
        cdef BinningJob job = BinningJob()
        if bins.shape[0] != self.n_columns or bins.shape[1] != cells.n_rows:
            raise ValueError("The bins must have a row for each rule, and a column for each row of the cells.")
        job.binner, job.cells, job.bins = self, cells, bins
        job.run_over(cells.n_rows, 1.5 * self.n_columns + 1, n_threads)


cdef class BinningJob(RowJob):
    cdef Binner binner
    cdef NumericReader cells
    cdef bin_t[:, :] bins

    cdef void run_block(self, row_t start, row_t n_rows, int thread) noexcept nogil:
        cdef Py_ssize_t column, n_columns = self.binner.n_columns
        cdef row_t stop = start + n_rows
        for column in range(n_columns):
            # The next block arrives bit by bit, while this one is searched.
            self.cells.prefetch_rows(stop + n_rows * column // n_columns, stop + n_rows * (column + 1) // n_columns)
            self.binner.bin_block(self.cells, column, start, n_rows, &self.bins[column, start])


def empty_bins(n_columns, n_rows):
    """Return room for bins by column. Columns lie an odd number of cache lines apart, so they share no cache set."""
    return aligned_zeros((n_columns, (divide_up(n_rows, CACHE_LINE) | 1) * CACHE_LINE), np.uint8)[:, :n_rows]


cdef code_table(bins):
    return np.pad(bins, (0, 8 * GROUP - len(bins) % (8 * GROUP))).view(np.float64)


cdef rounded_down(const double[::1] thresholds):
    """A float32 is above a threshold just when it is above this, and twice as many of these fit in a vector."""
    cdef float[::1] singles = aligned_zeros((thresholds.shape[0],), np.float32)
    cdef Py_ssize_t i
    for i in range(thresholds.shape[0]):
        singles[i] = <float>thresholds[i]
        if singles[i] > thresholds[i]:
            singles[i] = nextafterf(singles[i], -INFINITY)
    return singles


cdef search_table(const double[::1] thresholds):
    """The thresholds in groups, padded with infinity. Several groups are followed by one more: the last of each."""
    cdef Py_ssize_t i, n_groups = thresholds.shape[0] // GROUP + 1
    if thresholds.shape[0] >= MAX_BINS:
        raise ValueError(f"A column takes at most {MAX_BINS - 1} thresholds.")
    table = np.full((n_groups + (n_groups > 1)) * GROUP, np.inf)
    cdef double[::1] entries = table
    for i in range(thresholds.shape[0]):
        entries[i] = thresholds[i]
    for i in range(n_groups - 1):
        entries[n_groups * GROUP + i] = thresholds[i * GROUP + GROUP - 1]
    return table


cdef inline Py_ssize_t rank_in_group(const floating* group, floating value) noexcept nogil:
    if floating is float:
        return count_below_single(group, value)
    else:
        return count_below(group, value)


cdef void search(
    const floating* table, Py_ssize_t length, const floating* values, row_t n_rows, bin_t* bins
) noexcept nogil:
    # One level of the search for all rows at a time, so that no step waits for the one before.
    cdef bin_t ranks[BLOCK_ROWS]
    cdef row_t row
    if length == GROUP:
        for row in range(n_rows):
            ranks[row] = rank_in_group(table, values[row])
    else:
        for row in range(n_rows):
            ranks[row] = GROUP * rank_in_group(table + length - GROUP, values[row])
        for row in range(n_rows):
            ranks[row] += rank_in_group(table + ranks[row], values[row])
    for row in range(n_rows):
        bins[row] = <bin_t>MISSING_BIN if values[row] != values[row] else <bin_t>(ranks[row] + 1)


cdef void search_sparse(
    const double* table, Py_ssize_t length, ColumnView stored, row_t start, row_t n_rows, bin_t* bins
) noexcept nogil:
    cdef bin_t found[BLOCK_ROWS]
    cdef double zero = 0
    cdef row_t i
    search(table, length, &zero, 1, found)
    memset(bins, found[0], n_rows)
    search(table, length, <const double*>stored.first, stored.n_stored, found)
    for i in range(stored.n_stored):
        bins[stored.rows[i] - start] = found[i]
