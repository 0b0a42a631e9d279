from libc.stdint cimport int32_t

from boostcore.runtime.widths cimport node_t
from boostcore.trees.histogram.binned_matrix cimport Bins
from boostcore.trees.core.best_first cimport Leaf, Split
from boostcore.trees.histogram.builder cimport ColumnSums
from boostcore.trees.histogram.partition cimport Partition
from boostcore.trees.leafwise.node_histogram cimport Query
from boostcore.trees.histogram.sparse_groups cimport Stripes


cdef struct Cell:
    double gradient
    double hessian
    double count
    double size          # the sum of the gradients' sizes


cdef struct MarkedRow:
    double gradient
    double hessian
    node_t mark


cdef class SparseSearch:
    cdef Bins bins
    cdef Stripes stripes
    cdef Partition partition
    cdef Py_ssize_t lanes_length
    # For thin columns, which are read by column: a row is in the leaf that has its mark.
    cdef object row_storage
    cdef MarkedRow* rows
    cdef int32_t[::1] mark_of_leaf

    cdef void mark_rows(self, const Leaf* leaf) noexcept nogil
    cdef void search(self, Py_ssize_t stripe, const Query* query, Split* best) noexcept nogil
    cdef void copy_lane(self, Py_ssize_t stripe, double* histogram, Cell* cells) noexcept nogil
    cdef void add_listed(self, Py_ssize_t stripe, node_t leaf, Cell* cells) noexcept nogil
    cdef void search_members(self, Py_ssize_t stripe, const Query* query, int side, Split* best) noexcept nogil
    cdef void read_thin(self, int column, node_t leaf, Cell total, Cell stored, ColumnSums sums) noexcept nogil
