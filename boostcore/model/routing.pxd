from libc.stdint cimport int32_t, uint8_t

from boostcore.runtime.widths cimport MISSING_BIN, SET_BYTES, bin_t, has_bit, node_t, row_t

cdef enum:
    LEAF = -1


cdef struct BinnedNode:
    # A node of a tree over bins. Its children come after it, and the right one is `left + 1`.
    int32_t column                  # or LEAF
    node_t left
    int32_t bin                     # the last real bin that goes left
    int32_t next_bin                # in a weighted tree, the first that one of its rows takes right, or 0
    uint8_t missing_left
    uint8_t is_set                  # whether the bins in `members` go left instead
    uint8_t members[SET_BYTES]


cdef struct Step:
    # Step k of a tree moves the rows of leaf `source` that do not go left to the new leaf k + 1.
    int32_t column
    node_t source
    node_t next_step[2]             # the next step for the rows that stayed and for those that moved, or LEAF
    bin_t low                       # the bins from low to low + span go left
    bin_t span
    const uint8_t* members          # or, unless NULL, these


cdef inline bint goes_left(const BinnedNode* node, Py_ssize_t bin) noexcept nogil:
    if node.is_set:
        return has_bit(node.members, bin)
    return node.missing_left if bin == MISSING_BIN else bin <= node.bin


cdef class BinColumns:
    cdef readonly row_t n_rows
    cdef readonly Py_ssize_t n_columns
    cdef list arrays
    cdef bytearray storage
    cdef const bin_t** columns


cdef class Router:
    cdef const BinnedNode[::1] nodes
    cdef bytearray storage
    cdef Step* steps
    cdef const Py_ssize_t[::1] tree_starts
    cdef readonly object leaf_nodes
    cdef Py_ssize_t first_leaf(self, Py_ssize_t tree) noexcept nogil
    cdef void route(
        self, Py_ssize_t tree, const bin_t** columns, row_t start, row_t n_rows, node_t* leaves
    ) noexcept nogil
