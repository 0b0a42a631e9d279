from libc.stdint cimport int64_t, uint32_t

from boostcore.runtime.pool cimport Job
from boostcore.numerics.exact_sums cimport Reducer
from boostcore.runtime.widths cimport bin_t, node_t, page_row_t, row_t, word_t
from boostcore.trees.histogram.binned_matrix cimport Bins, Tile
from boostcore.trees.histogram.partition cimport Partition


cdef struct ColumnSums:
    # One column of a histogram: three runs of `length` whole numbers, held in doubles.
    double* gradients
    double* hessians
    double* counts
    Py_ssize_t length


cdef inline ColumnSums lane_sums(Bins bins, double* histogram, Py_ssize_t lane) noexcept nogil:
    cdef double* first = histogram + 3 * bins.bin_starts[lane]
    cdef Py_ssize_t length = bins.bin_starts[lane + 1] - bins.bin_starts[lane]
    return ColumnSums(first, first + length, first + 2 * length, length)


cdef inline void make_cumulative(ColumnSums sums) noexcept nogil:
    cdef double gradient = 0, hessian = 0, count = 0
    cdef Py_ssize_t bin
    for bin in range(sums.length):
        gradient += sums.gradients[bin]
        hessian += sums.hessians[bin]
        count += sums.counts[bin]
        sums.gradients[bin], sums.hessians[bin], sums.counts[bin] = gradient, hessian, count


cdef inline double in_bin(const double* cumulative, Py_ssize_t bin) noexcept nogil:
    return cumulative[bin] - cumulative[bin - 1] if bin else cumulative[0]


cdef struct Rows:
    const bin_t* bins        # of the page's first row
    Py_ssize_t stride
    const page_row_t* rows
    const word_t* first_words
    const word_t* second_words
    row_t count


cdef struct Tally:
    # One thread's sums of a tile, some of which are still in the cells.
    Tile tile
    word_t* cells
    double* sums
    row_t n_rows
    row_t room               # for more rows, even if they all fell in one cell
    uint32_t flushed         # a bit for each lane that has been flushed


cdef class HistogramBuilder(Job):
    cdef Bins bins
    cdef Partition partition
    cdef Reducer reducer
    cdef int n_threads
    cdef readonly Py_ssize_t length
    cdef word_t[:, ::1] cells        # by thread; all zero between tasks

    cdef node_t leaf
    cdef row_t n_rows
    cdef double* histogram
    cdef int n_bands, n_slices
    cdef Py_ssize_t n_strips               # in each band
    cdef int64_t[:, ::1] strips_taken      # by task, a cache line apart

    cdef int count_bands(self, row_t n_rows) noexcept nogil
    cdef void build(self, node_t leaf, row_t n_rows, double* histogram) noexcept nogil
    cdef Tally tally_tile(self, node_t leaf, row_t n_rows, Tile tile, int thread, double* histogram) noexcept nogil
    cdef void add_rows(self, node_t leaf, row_t first, row_t stop, Tally* tally) noexcept nogil
    cdef Rows rows_at(self, row_t page, row_t place, row_t count, Tile tile) noexcept nogil
    cdef Rows rows_after(self, node_t leaf, row_t page, row_t place, Tile tile) noexcept nogil
    cdef void add_to_cells(self, Rows rows, Rows coming, Tally* tally) noexcept nogil
    cdef void make_room(self, Tally* tally) noexcept nogil
    cdef void finish(self, Tally* tally) noexcept nogil
    cdef void finish_lane(self, Tally* tally, Py_ssize_t lane) noexcept nogil
    cdef void flush(self, Tally* tally, Py_ssize_t lane) noexcept nogil
