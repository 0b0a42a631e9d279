from libc.stdint cimport uint8_t

from boostcore.runtime.widths cimport node_t, page_row_t, row_t


cdef class RowLeaves:
    cdef readonly row_t n_rows
    cdef readonly Py_ssize_t n_nodes
    cdef readonly int n_threads
    cdef const Py_ssize_t[::1] leaf_nodes       # the node of each leaf
    # Two views of one buffer, of which `is_narrow` says which holds the rows' leaves.
    cdef uint8_t[::1] narrow
    cdef node_t[::1] wide
    cdef bint is_narrow

    cdef void start_tree(self, const Py_ssize_t[::1] leaf_nodes, Py_ssize_t n_nodes) noexcept
    # Of at most BLOCK_ROWS rows. Narrow leaves are widened in `room`.
    cdef const node_t* read(self, row_t start, row_t n_rows, node_t* room) noexcept nogil
    cdef void write(self, row_t start, row_t n_rows, const node_t* leaves) noexcept nogil
    cdef void put_in_leaf(self, row_t page_start, const page_row_t* rows, row_t count, node_t leaf) noexcept nogil


cdef inline node_t leaf_of(RowLeaves leaves, row_t row) noexcept nogil:
    return leaves.narrow[row] if leaves.is_narrow else leaves.wide[row]
