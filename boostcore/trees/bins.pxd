from boostcore.model.routing cimport BinColumns
from boostcore.runtime.widths cimport bin_t, row_t


cdef struct Tile:
    # Row r's bins for the columns from `first_column` on are at `bins + r * width`.
    bin_t* bins
    Py_ssize_t first_column
    Py_ssize_t width


cdef class Bins(BinColumns):
    cdef readonly row_t page_rows
    cdef readonly Py_ssize_t n_pages
    cdef Py_ssize_t n_tiles
    cdef const int[::1] n_bins                  # the missing bin included
    cdef const unsigned char[::1] is_categorical
    cdef const Py_ssize_t[::1] bin_starts       # where each column's bins start in a histogram
    cdef bin_t[::1] by_row
    cdef Tile tile(self, Py_ssize_t number) noexcept nogil
