from libc.stdint cimport int32_t, uint8_t

from boostcore.runtime.widths cimport node_t
from boostcore.trees.core.best_first cimport Leaf, Split
from boostcore.trees.histogram.binned_matrix cimport BinnedMatrix
from boostcore.trees.histogram.builder cimport ColumnSums
from boostcore.trees.histogram.gain cimport Penalties
from boostcore.trees.histogram.partition cimport Partition
from boostcore.trees.histogram.sparse_groups cimport SparseGroups


cdef struct NodeHistogram:
    Leaf* leaf                   # its histogram has the feature groups' sums, and then the sparse groups' cells
    bint needs_subtraction       # it holds the parent's sums, from which the smaller sibling's must be taken
    bint is_built                # the feature groups were summed ahead of the search
    const uint8_t* allowed       # by column


cdef struct SiblingSearch:
    # What one search covers: a root, or two siblings with the smaller first.
    NodeHistogram nodes[2]
    int n_nodes
    Penalties penalties
    double chance_gain           # times `category_penalty`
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


cdef class SparseSearch:
    cdef BinnedMatrix bins
    cdef SparseGroups groups
    cdef Partition partition
    cdef Py_ssize_t cells_start              # where the sparse groups' cells start in a histogram
    # A bounded column is read by its entries, so each row has a mark, which is that of the leaf that holds it.
    cdef object row_storage
    cdef MarkedRow* rows
    cdef int32_t[::1] mark_of_leaf

    cdef void mark_rows(self, const Leaf* leaf) noexcept nogil
    cdef void search(self, Py_ssize_t group, const SiblingSearch* siblings, Split* best) noexcept nogil
    cdef void copy_bundle(self, Py_ssize_t group, double* histogram, Cell* cells) noexcept nogil
    cdef void add_csr_rows(self, Py_ssize_t group, node_t leaf, Cell* cells) noexcept nogil
    cdef void scan_columns(self, Py_ssize_t group, const SiblingSearch* siblings, int node, Split* best) noexcept nogil
    cdef void read_entries(self, int column, node_t leaf, Cell total, Cell stored, ColumnSums sums) noexcept nogil
