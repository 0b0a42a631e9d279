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
    # In the runs that share the row index i, row r adds to `csr_cells[row_starts[i, r]:row_starts[i, r + 1]]`.
    cdef const Py_ssize_t[::1] index_of_run
    cdef Py_ssize_t[:, ::1] row_starts
    cdef int32_t[::1] csr_cells
    cdef void place_columns(self, Py_ssize_t group, const Py_ssize_t[::1] columns)
    cdef void fill_csr(self, Py_ssize_t index, Py_ssize_t first, Py_ssize_t stop, Py_ssize_t n_earlier) noexcept nogil
