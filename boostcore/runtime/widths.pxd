# Every width and size that two modules must agree on.

from libc.stdint cimport int32_t, uint8_t, uint16_t, uint64_t

ctypedef Py_ssize_t row_t        # a row of the whole table, or a count of rows
ctypedef uint16_t page_row_t     # a row within its page
ctypedef uint8_t bin_t
ctypedef int32_t node_t          # a node within its tree
ctypedef uint64_t packed_t       # integers side by side in 64 bits: some or all of a gradient, a hessian and a count

cdef enum:
    MISSING_BIN = 0              # real values take bins from 1 up
    BIN_LIMIT = 256
    SET_BYTES = 32               # a set of bins, one bit each
    BLOCK_ROWS = 512             # rows that a streaming loop holds in the first-level cache
    PAGE_LIMIT = 65536           # rows that a page_row_t can tell apart
    TILE_GROUPS = 32             # feature groups whose bins lie side by side for each row
    VECTOR_BINS = 8              # a histogram pads each feature group to whole vectors of doubles
    THREAD_LIMIT = 256


cdef inline Py_ssize_t divide_up(Py_ssize_t count, Py_ssize_t size) noexcept nogil:
    return (count + size - 1) // size


cdef inline bint has_bit(const uint8_t* bits, Py_ssize_t position) noexcept nogil:
    return (bits[position >> 3] >> (position & 7)) & 1


cdef inline void set_bit(uint8_t* bits, Py_ssize_t position) noexcept nogil:
    bits[position >> 3] |= 1 << (position & 7)
