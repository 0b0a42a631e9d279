from boostcore.data.tables.numeric_reader cimport NumericReader
from boostcore.runtime.widths cimport bin_t, row_t


cdef class Binner:
    cdef readonly Py_ssize_t n_columns
    cdef const Py_ssize_t[::1] sources
    cdef const Py_ssize_t[::1] table_starts
    cdef const unsigned char[::1] by_code
    cdef const double[::1] tables
    cdef const float[::1] single_tables
    cdef void bin_block(
        self, NumericReader cells, Py_ssize_t column, row_t start, row_t n_rows, bin_t* bins
    ) noexcept nogil
