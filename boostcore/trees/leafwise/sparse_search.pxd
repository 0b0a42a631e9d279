from libc.stdint cimport int32_t, uint8_t

from boostcore.runtime.pool cimport Job
from boostcore.runtime.widths cimport node_t
from boostcore.trees.core.best_first cimport Leaf, Split
from boostcore.trees.histogram.binned_matrix cimport BinnedMatrix
from boostcore.trees.histogram.column_sums cimport ColumnSums
from boostcore.trees.histogram.gain cimport Penalties
from boostcore.trees.histogram.partition cimport Partition
from boostcore.trees.histogram.sparse_groups cimport SparseGroups


cdef struct NodeHistogram:
    Leaf* leaf                   # its histogram has the feature groups' sums, and then the sparse groups' cells
    bint needs_subtraction       # it holds the parent's sums, from which the smaller sibling's must be taken
    bint is_built                # the feature groups were summed ahead of the search
    const uint8_t* allowed       # by column


cdef struct Siblings:
    # A root, or two siblings with the smaller first.
    NodeHistogram nodes[2]
    int n_nodes


cdef struct SearchRules:
    Penalties penalties
    const signed char* directions


cdef struct Cell:
    double gradient
    double hessian
    double count
    double size          # the sum of the gradients' sizes


cdef struct MarkedRow:
    double gradient
    double hessian
    node_t mark


cdef class SparseSearch(Job):
    cdef BinnedMatrix bins
    cdef SparseGroups groups
    cdef Partition partition
    cdef const SearchRules* rules
    cdef int n_threads
    cdef Py_ssize_t cells_start              # where the sparse groups' cells start in a histogram
    # A bounded column is read by its entries, so each row has a mark, which is that of the leaf that holds it.
    cdef object row_storage
    cdef MarkedRow* rows
    cdef int32_t[::1] mark_of_leaf
    cdef const Siblings* batch
    cdef Py_ssize_t batch_size

    cdef void follow_split(self, const Leaf* parent) noexcept nogil
    cdef void mark_rows(self, const Siblings* batch, Py_ssize_t batch_size) noexcept nogil
    cdef void search(self, Py_ssize_t group, const Siblings* siblings, Split* best) noexcept nogil
    cdef void copy_bundle(self, Py_ssize_t group, double* histogram, Cell* cells) noexcept nogil
    cdef void add_csr_rows(self, Py_ssize_t group, node_t leaf, Cell* cells) noexcept nogil
    cdef void scan_columns(self, Py_ssize_t group, const Siblings* siblings, int node, Split* best) noexcept nogil
    cdef void read_entries(self, int column, node_t leaf, Cell total, Cell stored, ColumnSums sums) noexcept nogil
