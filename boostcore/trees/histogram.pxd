from boostcore.runtime.pool cimport Job
from boostcore.runtime.sums cimport Reducer
from boostcore.runtime.widths cimport node_t, row_t, word_t
from boostcore.trees.bins cimport Bins, Tile
from boostcore.trees.partition cimport Partition


cdef struct ColumnSums:
    # One column of a histogram: three runs of `length` whole numbers, held in doubles.
    double* gradients
    double* hessians
    double* counts
    Py_ssize_t length


cdef inline ColumnSums column_sums(Bins bins, double* histogram, Py_ssize_t column) noexcept nogil:
    cdef double* first = histogram + 3 * bins.bin_starts[column]
    cdef Py_ssize_t length = bins.bin_starts[column + 1] - bins.bin_starts[column]
    return ColumnSums(first, first + length, first + 2 * length, length)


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
    cdef int n_stripes, n_slices

    cdef void build(self, node_t leaf, row_t n_rows, double* histogram) noexcept nogil
    cdef void add_rows(
        self, Tile tile, Py_ssize_t width, row_t first, row_t stop, word_t* cells, double* sums
    ) noexcept nogil
    cdef void flush(
        self, Py_ssize_t first_column, Py_ssize_t width, word_t* cells, double* sums, bint fresh
    ) noexcept nogil
