from libc.stdint cimport int64_t, uint32_t

from boostcore.numerics.exact_sums cimport Reducer
from boostcore.runtime.pool cimport Job
from boostcore.runtime.widths cimport bin_t, node_t, page_row_t, row_t, packed_t
from boostcore.trees.core.best_first cimport Leaf
from boostcore.trees.histogram.binned_matrix cimport BinnedMatrix, Tile
from boostcore.trees.histogram.partition cimport Partition


cdef struct ColumnSums:
    # One column of a histogram: three runs of `length` whole numbers, held in doubles.
    double* gradients
    double* hessians
    double* counts
    Py_ssize_t length


cdef inline ColumnSums group_sums(BinnedMatrix bins, double* histogram, Py_ssize_t group) noexcept nogil:
    cdef double* first = histogram + 3 * bins.bin_starts[group]
    cdef Py_ssize_t length = bins.bin_starts[group + 1] - bins.bin_starts[group]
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


cdef struct PageRows:
    # Some of a leaf's rows within one page, with the two planes of their packed gradients.
    const bin_t* bins        # of the page's first row
    Py_ssize_t stride
    const page_row_t* rows
    const packed_t* high
    const packed_t* low
    row_t count


cdef struct Accumulator:
    # One thread's progress on a tile. The rows that it has added are partly in `cells` and partly in `sums`.
    Tile tile
    packed_t* cells
    double* sums
    row_t n_rows
    row_t rows_before_overflow    # how many more may be added safely, were they all to fall in the fullest cell
    uint32_t flushed              # a bit for each feature group that has been flushed


cdef class HistogramBuilder(Job):
    cdef BinnedMatrix bins
    cdef Partition partition
    cdef Reducer reducer
    cdef int n_threads
    cdef readonly Py_ssize_t length
    cdef packed_t[:, ::1] cells        # by thread; all zero between tasks

    cdef node_t leaf
    cdef row_t n_rows
    cdef double* histogram
    cdef int n_ranges, n_slices
    cdef Py_ssize_t n_chunks               # in each row range
    cdef int64_t[:, ::1] chunks_taken      # by task, a cache line apart

    cdef int count_row_ranges(self, row_t n_rows) noexcept nogil
    cdef void build(self, node_t leaf, row_t n_rows, double* histogram) noexcept nogil
    cdef Accumulator accumulate_tile(self, const Leaf* leaf, Tile tile, int thread) noexcept nogil
    cdef void add_rows(self, node_t leaf, row_t first, row_t stop, Accumulator* partial) noexcept nogil
    cdef PageRows rows_at(self, row_t page, row_t place, row_t count, Tile tile) noexcept nogil
    cdef PageRows rows_after(self, node_t leaf, row_t page, row_t place, Tile tile) noexcept nogil
    cdef void add_to_cells(self, PageRows rows, PageRows coming, Accumulator* partial) noexcept nogil
    cdef void flush_crowded_groups(self, Accumulator* partial) noexcept nogil
    cdef void finish(self, Accumulator* partial) noexcept nogil
    cdef void finish_group(self, Accumulator* partial, Py_ssize_t group) noexcept nogil
    cdef void flush(self, Accumulator* partial, Py_ssize_t group) noexcept nogil
