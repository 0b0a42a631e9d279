from libc.stdint cimport int64_t, uint64_t

from boostcore.runtime.widths cimport row_t
from boostcore.trees.leaves.row_leaves cimport RowLeaves


cdef struct Residual:
    double value
    int64_t weight


cdef class Residuals:
    cdef readonly RowLeaves leaves
    cdef const double[::1] targets, scores
    cdef const int64_t[:] weights
    cdef double subsample
    cdef uint64_t bag_key
    cdef const row_t[::1] number_view
    cdef const row_t* numbers
    cdef Residual at(self, row_t row) noexcept nogil
    cdef void read(self, row_t start, row_t n_rows, double* values, int64_t* weights) noexcept nogil
