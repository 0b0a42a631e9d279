from boostcore.runtime.widths cimport row_t


cdef struct ColumnView:
    const char* first
    Py_ssize_t stride
    int cell_type


cdef class Cells:
    cdef readonly row_t n_rows
    cdef readonly Py_ssize_t n_columns
    cdef list arrays
    cdef bytearray storage
    cdef ColumnView* columns
    cdef void read(self, Py_ssize_t column, row_t start, row_t n_rows, double* values) noexcept nogil
