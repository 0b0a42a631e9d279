"""Sums a leaf's gradients, hessians and rows by column and bin.

Rows are added to integer cells, one word or one pair a bin, which are flushed to the histogram before they overflow.
Threads share the work by columns, or on tall data by stripes of rows, whose sums then meet in the reducer.
"""

import numpy as np

from boostcore.runtime.memory import aligned_zeros

from libc.stdint cimport int64_t

from boostcore.runtime.elementary cimport exact_double
from boostcore.runtime.machine cimport prefetch
from boostcore.runtime.pool cimport Job, parallel_for, threads_worth_using
from boostcore.runtime.sums cimport Reducer
from boostcore.runtime.vectors cimport add_pair
from boostcore.runtime.widths cimport BIN_LIMIT, TILE_COLUMNS, bin_t, divide_up, node_t, page_row_t, row_t, word_t
from boostcore.trees.bins cimport Tile
from boostcore.trees.partition cimport Partition, Span
from boostcore.trees.sample cimport COUNT_BITS, FIELD_BITS, FLUSH_ROWS, LOOK_AHEAD

cdef enum:
    # One cache line more than needed, or the low bins of all columns would compete for the same cache sets.
    COLUMN_CELLS = BIN_LIMIT + 8
    # Fewer rows than this do not repay the reduction of a stripe's sums.
    STRIPE_ROWS = 2048
    UNROLLED = 16

cdef struct Rows:
    const bin_t* bins        # of the page's first row
    Py_ssize_t stride
    const page_row_t* rows
    const word_t* first_words
    const word_t* second_words
    row_t count

ctypedef char packed_t
ctypedef short wide_t

ctypedef fused layout_t:
    packed_t
    wide_t


cdef class HistogramBuilder(Job):
    def __init__(self, Partition partition, int n_threads):
        self.bins, self.partition, self.n_threads = partition.sample.bins, partition, n_threads
        self.length = 3 * self.bins.bin_starts[self.bins.n_columns]
        self.reducer = Reducer((n_threads - 1) // self.bins.n_tiles, self.length)
        self.cells = aligned_zeros((n_threads, TILE_COLUMNS * COLUMN_CELLS * 2), np.uint64)

    cdef void build(self, node_t leaf, row_t n_rows, double* histogram) noexcept nogil:
        cdef int n_threads = threads_worth_using(0.3 * (n_rows * self.bins.n_columns + self.length), self.n_threads)
        cdef int threads_per_tile = divide_up(n_threads, self.bins.n_tiles)
        self.leaf, self.n_rows, self.histogram = leaf, n_rows, histogram
        self.n_stripes = max(1, min(threads_per_tile, n_rows // STRIPE_ROWS))
        self.n_slices = threads_per_tile // self.n_stripes
        parallel_for(self, self.n_stripes * self.bins.n_tiles * self.n_slices, n_threads)
        self.reducer.reduce(histogram, self.n_stripes - 1, n_threads)

    cdef void run(self, Py_ssize_t task, int thread) noexcept nogil:
        """Add one stripe of the leaf's rows, for one slice of one tile's columns."""
        cdef Py_ssize_t stripe = task // (self.bins.n_tiles * self.n_slices), part = task % self.n_slices
        cdef Tile tile = self.bins.tile(task // self.n_slices % self.bins.n_tiles)
        cdef Py_ssize_t skipped = tile.width * part // self.n_slices
        tile.bins += skipped
        tile.first_column += skipped
        self.add_rows(
            tile, tile.width * (part + 1) // self.n_slices - skipped,
            self.n_rows * stripe // self.n_stripes, self.n_rows * (stripe + 1) // self.n_stripes,
            &self.cells[thread, 0], &self.reducer.parts[stripe - 1, 0] if stripe else self.histogram,
        )

    cdef void add_rows(
        self, Tile tile, Py_ssize_t width, row_t first, row_t stop, word_t* cells, double* sums
    ) noexcept nogil:
        """Set `width` columns of `sums` from the leaf's rows `first` to `stop`, counted through the pages."""
        cdef Rows rows
        cdef Span span
        cdef row_t page, page_start, place, place_stop, passed = 0, in_cells = 0
        cdef bint fresh = True
        for page in range(self.bins.n_pages):
            span, page_start = self.partition.spans[self.leaf, page], page * self.bins.page_rows
            place = page_start + span.start + max(first - passed, 0)
            place_stop = page_start + min(<row_t>span.stop, span.start + stop - passed)
            passed += span.stop - span.start
            while place < place_stop:
                if in_cells == FLUSH_ROWS:
                    self.flush(tile.first_column, width, cells, sums, fresh)
                    in_cells, fresh = 0, False
                rows = Rows(
                    tile.bins + page_start * tile.width, tile.width, &self.partition.sample.rows[place],
                    &self.partition.sample.words[0, place], &self.partition.sample.words[1, place],
                    min(place_stop - place, FLUSH_ROWS - in_cells),
                )
                if self.partition.sample.packed:
                    accumulate(<packed_t>0, rows, width, cells)
                else:
                    accumulate(<wide_t>0, rows, width, cells)
                place += rows.count
                in_cells += rows.count
        self.flush(tile.first_column, width, cells, sums, fresh)

    cdef void flush(
        self, Py_ssize_t first_column, Py_ssize_t width, word_t* cells, double* sums, bint fresh
    ) noexcept nogil:
        cdef Py_ssize_t column
        cdef ColumnSums target
        for column in range(width):
            target = column_sums(self.bins, sums, first_column + column)
            if self.partition.sample.packed:
                empty_cells(<packed_t>0, cells + column * COLUMN_CELLS, target, fresh)
            else:
                empty_cells(<wide_t>0, cells + 2 * column * COLUMN_CELLS, target, fresh)

    def build_leaf(self, node_t leaf, row_t n_rows):
        """Return a leaf's histogram, for tests and benchmarks: for each column, an array of three rows by its bins."""
        cdef double[::1] histogram = np.empty(self.length)
        self.build(leaf, n_rows, &histogram[0])
        columns = np.split(np.asarray(histogram), 3 * np.asarray(self.bins.bin_starts[1:self.bins.n_columns]))
        return [sums.reshape(3, -1)[:, :self.bins.n_bins[column]] for column, sums in enumerate(columns)]


cdef void accumulate(layout_t layout, Rows rows, Py_ssize_t width, word_t* cells) noexcept nogil:
    """Add each row's words to the cell of its bin, in every column. `layout` only names the type."""
    cdef const bin_t* bins
    cdef const bin_t* coming
    cdef word_t first, second = 0
    cdef row_t i
    for i in range(rows.count):
        coming = rows.bins + rows.rows[i + LOOK_AHEAD] * rows.stride
        prefetch(coming)
        prefetch(coming + width - 1)
        bins, first = rows.bins + rows.rows[i] * rows.stride, rows.first_words[i]
        if layout_t is wide_t:
            second = rows.second_words[i]
        add_row(layout, bins, 0, width, first, second, cells)
        if width > UNROLLED:
            add_row(layout, bins, UNROLLED, width, first, second, cells)


cdef inline void add_row(
    layout_t layout, const bin_t* bins, Py_ssize_t start, Py_ssize_t width, word_t first, word_t second, word_t* cells
) noexcept nogil:
    # A fixed count with an early exit is unrolled, and a third faster than a loop up to `width`.
    cdef Py_ssize_t column
    for column in range(start, start + UNROLLED):
        if column == width:
            break
        if layout_t is packed_t:
            (cells + column * COLUMN_CELLS)[bins[column]] += first
        else:
            add_pair(cells + 2 * column * COLUMN_CELLS + 2 * <Py_ssize_t>bins[column], first, second)


cdef inline void empty_cells(layout_t layout, word_t* cells, ColumnSums sums, bint fresh) noexcept nogil:
    """Move one column's cells into its sums, which they replace if `fresh`."""
    cdef word_t low_word
    cdef int64_t gradient, hessian
    cdef Py_ssize_t bin
    for bin in range(sums.length):
        if layout_t is packed_t:
            low_word = cells[bin]
            gradient = <int64_t>low_word >> (FIELD_BITS + COUNT_BITS)
            hessian = (low_word >> COUNT_BITS) & ((1 << FIELD_BITS) - 1)
            cells[bin] = 0
        else:
            gradient, low_word = cells[2 * bin], cells[2 * bin + 1]
            hessian = low_word >> COUNT_BITS
            cells[2 * bin] = cells[2 * bin + 1] = 0
        sums.gradients[bin] = exact_double(gradient) + (0.0 if fresh else sums.gradients[bin])
        sums.hessians[bin] = exact_double(hessian) + (0.0 if fresh else sums.hessians[bin])
        sums.counts[bin] = exact_double(low_word & FLUSH_ROWS) + (0.0 if fresh else sums.counts[bin])
