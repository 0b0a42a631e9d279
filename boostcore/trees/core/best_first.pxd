from boostcore.model.predict.routing cimport BinnedNode
from boostcore.runtime.widths cimport node_t, row_t


cdef struct Split:
    double gain              # less the price, and 0 where there is no split
    double price             # what a set of categories was charged, since chance alone lets it gain
    BinnedNode rule
    row_t n_left


cdef struct Leaf:
    node_t number            # a left child takes over its parent's, and a right child takes the next free one
    node_t node
    int depth
    bint may_split
    row_t n_rows
    Split split


cdef class Splitter:
    # Finds splits for the grower. Both methods set `split` in each of their leaves that `may_split`.
    cdef void open_root(self, Leaf* root) noexcept nogil
    cdef void divide(self, const BinnedNode* rule, Leaf* left, Leaf* right) noexcept nogil
