"""Finds each column's lowest and highest distinct values, among all the rows.

Thresholds come from a sample, which may miss a rare flag, a code such as −9999 or the end of a tail. These values make
up for that. Together they are all the values of a column that has no more of them than it has bins.
"""

import numpy as np

from libc.stdint cimport uint64_t
from libc.string cimport memmove

from boostcore.data.tables.numeric_reader cimport NumericReader
from boostcore.runtime.machine cimport bits_of
from boostcore.runtime.pool cimport RowJob
from boostcore.runtime.widths cimport BIN_LIMIT, BLOCK_ROWS, row_t

cdef enum:
    KEPT = BIN_LIMIT // 2      # at each end
    RECENT_BITS = 9


def extreme_values(NumericReader cells, int n_threads):
    """Return an ascending array for each column."""
    cdef ExtremeSearch job = ExtremeSearch()
    job.cells = cells
    job.lowest = lowest = np.full((n_threads, cells.n_columns, 2, KEPT), np.nan)
    job.recent = np.full((n_threads, cells.n_columns, 1 << RECENT_BITS), np.nan)
    job.run_over(cells.n_rows, 1.0 * cells.n_columns, n_threads)
    lowest[:, :, 1] *= -1
    return [extremes_of(lowest[:, column].ravel()) for column in range(cells.n_columns)]


def extremes_of(values):
    """The same for one array. Of the extremes of several parts, it gives those of the whole."""
    distinct = np.unique(values[values == values]).astype(np.float64) + 0.0
    return distinct if len(distinct) <= 2 * KEPT else np.append(distinct[:KEPT], distinct[len(distinct) - KEPT:])


cdef class ExtremeSearch(RowJob):
    cdef NumericReader cells
    # By thread and column: the lowest values, and the lowest of their negatives, each ascending and padded with NaN.
    cdef double[:, :, :, ::1] lowest
    # By thread, column and hash. In a column of few values every one is extreme, and this saves looking it up again.
    cdef double[:, :, ::1] recent

    cdef void run_block(self, row_t start, row_t n_rows, int thread) noexcept nogil:
        cdef double values[BLOCK_ROWS]
        cdef double* lowest
        cdef double* recent
        cdef double low, high
        cdef Py_ssize_t column, row, slot
        for column in range(self.cells.n_columns):
            self.cells.read(column, start, n_rows, values)
            lowest, recent = &self.lowest[thread, column, 0, 0], &self.recent[thread, column, 0]
            low, high = lowest[KEPT - 1], -lowest[2 * KEPT - 1]
            for row in range(n_rows):
                if (values[row] >= low) & (values[row] <= high):
                    continue
                slot = <uint64_t>bits_of(values[row]) * 0x9E3779B97F4A7C15ULL >> (64 - RECENT_BITS)
                if recent[slot] != values[row] and values[row] == values[row]:
                    recent[slot] = values[row]
                    keep_if_low(lowest, values[row])
                    keep_if_low(lowest + KEPT, -values[row])


cdef inline void keep_if_low(double* lowest, double value) noexcept nogil:
    if value >= lowest[KEPT - 1]:
        return
    cdef Py_ssize_t place = 0, stride = KEPT // 2
    while stride:
        place += stride if lowest[place + stride - 1] < value else 0
        stride //= 2
    if lowest[place] != value:
        memmove(lowest + place + 1, lowest + place, (KEPT - 1 - place) * sizeof(double))
        lowest[place] = value
