"""The training rows as the learner reads them.

Bins are kept twice: by column, for partitions and routing, and by row, for histograms. The rows are cut into pages,
each of which one thread works on alone. No result depends on where the cuts fall.
"""

import numpy as np

from boostcore.runtime.memory import aligned_zeros

from boostcore.model.routing cimport BinColumns
from boostcore.runtime.pool cimport RowJob
from boostcore.runtime.widths cimport BLOCK_ROWS, PAGE_LIMIT, TILE_COLUMNS, bin_t, divide_up, row_t

cdef enum:
    VECTOR_BINS = 8           # a histogram pads each column to whole vectors of doubles
    FEWEST_PAGE_ROWS = 4096


cdef class Bins(BinColumns):
    """Column i holds bins below `n_bins[i]`, which are ordered unless `is_categorical[i]`."""

    def __init__(self, arrays, n_bins, is_categorical, int n_threads):
        super().__init__(arrays)
        self.n_bins = np.array(n_bins, np.intc)
        self.is_categorical = np.array(is_categorical, np.uint8)
        self.bin_starts = np.cumsum([0] + [divide_up(count, VECTOR_BINS) * VECTOR_BINS for count in n_bins])

        cdef Py_ssize_t n_sharing = max(1, min(n_threads, self.n_rows // FEWEST_PAGE_ROWS))
        self.n_pages = n_sharing * divide_up(self.n_rows, n_sharing * PAGE_LIMIT)
        self.page_rows = BLOCK_ROWS * divide_up(self.n_rows, self.n_pages * BLOCK_ROWS)
        self.n_pages = divide_up(self.n_rows, self.page_rows)

        self.n_tiles = divide_up(self.n_columns, TILE_COLUMNS)
        self.by_row = aligned_zeros((self.n_rows * self.n_columns,), np.uint8)
        Transposer(self, 0, self.n_columns).run_over(self.n_rows, 0.5 * self.n_columns, n_threads)

    cdef Tile tile(self, Py_ssize_t number) noexcept nogil:
        cdef Py_ssize_t first = self.n_columns * number // self.n_tiles
        return Tile(&self.by_row[first * self.n_rows], first, self.n_columns * (number + 1) // self.n_tiles - first)

    def replace(self, Py_ssize_t column, array):
        """Give a column other bins, in both layouts."""
        if array is not self.arrays[column]:
            super().replace(column, array)
            Transposer(self, column, column + 1).run_over(self.n_rows, 0.5, 1)


cdef class Transposer(RowJob):
    cdef Bins bins
    cdef Py_ssize_t first_column, stop_column

    def __init__(self, Bins bins, Py_ssize_t first_column, Py_ssize_t stop_column):
        self.bins, self.first_column, self.stop_column = bins, first_column, stop_column

    cdef void run_block(self, row_t start, row_t n_rows, int thread) noexcept nogil:
        cdef Tile tile
        cdef const bin_t* source
        cdef bin_t* target
        cdef Py_ssize_t number, column, row, first, stop
        for number in range(self.bins.n_tiles):
            tile = self.bins.tile(number)
            first = max(self.first_column, tile.first_column)
            stop = min(self.stop_column, tile.first_column + tile.width)
            for column in range(first, stop):
                source = self.bins.columns[column] + start
                target = tile.bins + start * tile.width + (column - tile.first_column)
                for row in range(n_rows):
                    target[row * tile.width] = source[row]
