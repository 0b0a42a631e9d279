from boostcore.model.predict.routing cimport BinColumns
from boostcore.runtime.widths cimport bin_t, page_row_t, row_t
from boostcore.trees.histogram.sparse_groups cimport SparseGroups


cdef struct Tile:
    # Row r's bins for `width` feature groups from `first_group` on are at `bins + r * stride`.
    bin_t* bins
    Py_ssize_t stride
    Py_ssize_t first_group
    Py_ssize_t width


cdef class BinnedMatrix(BinColumns):
    cdef readonly row_t page_rows
    cdef readonly Py_ssize_t n_pages, n_groups
    cdef Py_ssize_t n_tiles
    cdef const int[::1] n_bins                  # by column, the missing bin included
    cdef const unsigned char[::1] is_categorical
    cdef const Py_ssize_t[::1] dense_columns    # these are the first feature groups, and the bundles follow
    cdef const Py_ssize_t[::1] bin_starts       # where each feature group's bins start in a histogram
    cdef readonly SparseGroups sparse_groups
    cdef list bundles                           # the columns of each
    cdef bin_t[::1] by_row                      # None until `store_by_row`
    cdef int store_by_row(self, int n_threads) except -1
    cdef int transpose(self, list arrays, Py_ssize_t first_group, row_t n_rows, int n_threads) except -1
    cdef Tile tile(self, Py_ssize_t number, Py_ssize_t part, Py_ssize_t n_parts) noexcept nogil


cdef inline void gather(const bin_t* bins, const page_row_t* rows, row_t count, bin_t* gathered) noexcept nogil:
    cdef row_t i, group
    # Unrolled by hand, since the loop's own counting would take as long as the loads.
    for group in range(count // 4):
        for i in range(4):
            gathered[4 * group + i] = bins[rows[4 * group + i]]
    for i in range(count - count % 4, count):
        gathered[i] = bins[rows[i]]
