from libc.stdint cimport int32_t, uint8_t
from libc.string cimport memset

from boostcore.data.tables.numeric_reader cimport first_from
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
    uint8_t is_set                  # whether the bins in `left_categories` go left instead
    uint8_t left_categories[SET_BYTES]


cdef inline bint goes_left(const BinnedNode* node, Py_ssize_t bin) noexcept nogil:
    if node.is_set:
        return has_bit(node.left_categories, bin)
    return node.missing_left if bin == MISSING_BIN else bin <= node.bin


cdef struct BinColumn:
    const bin_t* bins
    # A sparse column has bins for `n_stored` ascending rows, and every other row is in `zero_bin`.
    bint is_sparse
    bin_t zero_bin
    const int32_t* rows
    row_t n_stored


cdef inline const bin_t* bins_from(const BinColumn* column, row_t start, row_t n_rows, bin_t* room) noexcept nogil:
    """The bins of some successive rows. Those of a sparse column are written out in `room`."""
    if not column.is_sparse:
        return column.bins + start
    cdef row_t place = first_from(column.rows, column.n_stored, start)
    memset(room, column.zero_bin, n_rows)
    while place < column.n_stored and column.rows[place] < start + n_rows:
        room[column.rows[place] - start] = column.bins[place]
        place += 1
    return room


cdef class BinColumns:
    cdef readonly row_t n_rows
    cdef readonly Py_ssize_t n_columns
    cdef object table
    cdef dict whole
    cdef bytearray storage
    cdef BinColumn* columns
