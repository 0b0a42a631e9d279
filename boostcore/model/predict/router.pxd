from libc.stdint cimport uint8_t

from boostcore.model.predict.masked_trees cimport MaskedTrees
from boostcore.model.predict.routing cimport BinColumn, BinnedNode
from boostcore.runtime.widths cimport node_t, row_t


cdef class Router:
    cdef const BinnedNode[::1] nodes
    cdef readonly object leaf_nodes
    cdef MaskedTrees masked             # or None, for a tree that is too large
    cdef node_t[::1] leaf_of_node, leaf_of_exit
    cdef bint fits_bytes
    cdef bint renumbers                 # in a full symmetric tree, each exit is its leaf already
    cdef uint8_t byte_leaf_of_exit[256]
    cdef void route(self, const BinColumn* columns, row_t start, row_t n_rows, node_t* leaves) noexcept nogil
    cdef void descend(self, const BinColumn* columns, row_t start, row_t n_rows, node_t* leaves) noexcept nogil
