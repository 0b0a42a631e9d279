from libc.stdint cimport int64_t

from boostcore.model.predict.routing cimport BinnedNode
from boostcore.runtime.pool cimport Job
from boostcore.runtime.stages cimport Stage
from boostcore.runtime.widths cimport node_t, row_t
from boostcore.trees.histogram.gradients cimport Gradients
from boostcore.trees.leaves.row_leaves cimport RowLeaves

cdef enum:
    GRADIENT, HESSIAN, COUNT, N_SUMS


cdef class Cells(Job):
    cdef int64_t[:, :, ::1] cells       # by part and leaf
    cdef Py_ssize_t n_leaves, n_parts, n_tasks
    cdef int reserve(self, Py_ssize_t n_parts, Py_ssize_t n_leaves) except -1
    cdef void merge(self, Py_ssize_t first, Py_ssize_t n_parts, Py_ssize_t start, Py_ssize_t stop) noexcept nogil
    cdef void merge_all(self, int n_threads) noexcept
    cdef void drain(self, Py_ssize_t first, Py_ssize_t n_parts, RowLeaves leaves, double* sums) noexcept nogil


cdef class LeafSums(Stage):
    cdef RowLeaves leaves
    cdef Gradients source
    cdef const BinnedNode[::1] nodes
    cdef Cells cells
    cdef int n_threads                  # that the pass may use
    cdef object whole_sums              # by node, as `finish` last found them, before they were unscaled
    cdef int start(self, const BinnedNode[::1] nodes, Gradients source) except -1
    # A row of the leaf after the last is left out.
    cdef void add_block(self, row_t start, row_t n_rows, const node_t* leaves, int thread) noexcept nogil
    cdef finish(self, earlier_sums)


cdef inline int check_sums(const double[:, ::1] sums, Py_ssize_t n_nodes) except -1:
    if sums.shape[0] != n_nodes or sums.shape[1] != N_SUMS:
        raise ValueError(f"The sums must be a gradient, a hessian and a count for each of {n_nodes} nodes.")
    return 0
