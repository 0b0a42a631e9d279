from libc.stdint cimport int32_t

from boostcore.runtime.widths cimport row_t


cdef struct ColumnView:
    const char* first
    Py_ssize_t stride
    int cell_type
    const int32_t* rows     # of a sparse column's cells, and otherwise NULL
    row_t n_stored


cdef struct Grid:
    # Cells of one type of float, evenly spaced. Steps count cells.
    const char* first
    Py_ssize_t row_step, column_step
    bint is_single


cdef inline row_t first_from(const int32_t* rows, row_t count, row_t row) noexcept nogil:
    """The place of the first of some ascending rows that is at least `row`."""
    cdef row_t half, place = 0
    while count > 1:
        half = count // 2
        place += half if rows[place + half - 1] < row else 0
        count -= half
    return place + (count > 0 and rows[place] < row)


cdef class NumericReader:
    cdef readonly row_t n_rows
    cdef readonly Py_ssize_t n_columns
    cdef list arrays
    cdef bytearray storage
    cdef ColumnView* columns
    cdef Py_ssize_t row_bytes    # if each row follows the last in memory, and otherwise 0
    cdef bint find_grid(self, Grid* grid) noexcept nogil
    cdef void prefetch_rows(self, row_t start, row_t stop) noexcept nogil
    cdef void read(self, Py_ssize_t column, row_t start, row_t n_rows, double* values) noexcept nogil
    cdef bint read_singles(self, Py_ssize_t column, row_t start, row_t n_rows, float* values) noexcept nogil
    cdef ColumnView stored_between(self, Py_ssize_t column, row_t start, row_t stop) noexcept nogil
    cdef void add_array(self, array, ColumnView* columns)
    cdef void add_sparse(self, matrix, ColumnView* columns)
