from libc.stdint cimport int64_t, uint64_t

from boostcore.runtime.machine cimport CACHE_LINE, prefetch_far
from boostcore.runtime.widths cimport BLOCK_ROWS, row_t
from boostcore.trees.histogram.gradients cimport in_bag, number_of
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
    cdef void read(self, row_t start, row_t n_rows, double* values, int64_t* weights) noexcept nogil


cdef inline Residual residual_at(Residuals rows, row_t row) noexcept nogil:
    cdef bint counts = rows.subsample == 1 or in_bag(rows.bag_key, rows.subsample, number_of(rows.numbers, row))
    return Residual(rows.targets[row] - rows.scores[row], rows.weights[row] if counts else 0)


cdef inline void prefetch_next_block(Residuals rows, row_t row) noexcept nogil:
    """For each row of a loop that reads nothing from memory, so that the next block can arrive meanwhile."""
    if <size_t>row % (CACHE_LINE // sizeof(double)) == 0:
        prefetch_far(&rows.targets[row] + BLOCK_ROWS)
        prefetch_far(&rows.scores[row] + BLOCK_ROWS)
