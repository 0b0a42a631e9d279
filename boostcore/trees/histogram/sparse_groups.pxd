from libc.stdint cimport int32_t

from boostcore.model.predict.routing cimport BinColumns


cdef struct SparseColumn:
    # A column of a sparse group. Its cells hold the bins from `low_bin` to `high_bin`, unless it is bounded.
    int32_t column
    int32_t first_cell
    int32_t low_bin
    int32_t high_bin
    int32_t is_bounded


cdef class SparseEntries(BinColumns):
    cdef readonly object counts
    cdef int32_t[::1] low_bins, high_bins
    cdef list bundle_once(self, const Py_ssize_t[::1] columns)


cdef class SparseGroups:
    cdef SparseEntries entries
    cdef readonly Py_ssize_t n_groups, n_bundles, n_cells, n_bounded
    cdef readonly double nanoseconds_per_row
    cdef SparseColumn[::1] columns
    cdef Py_ssize_t[::1] column_starts, cell_starts     # by group
    # Row r of CSR group g adds to the cells `csr_cells[row_starts[g, r]:row_starts[g, r + 1]]`.
    cdef Py_ssize_t[:, ::1] row_starts
    cdef int32_t[::1] csr_cells
    cdef void place_columns(self, Py_ssize_t group, const Py_ssize_t[::1] columns)
    cdef void fill_csr(self, Py_ssize_t group, Py_ssize_t n_earlier) noexcept nogil
