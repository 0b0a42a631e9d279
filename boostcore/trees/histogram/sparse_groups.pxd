from libc.stdint cimport int32_t

from boostcore.model.predict.routing cimport BinColumns


cdef struct Member:
    # A sparse column of a stripe. Its cells hold the bins from `low_bin` to `high_bin`, unless it is thin.
    int32_t column
    int32_t first_cell
    int32_t low_bin
    int32_t high_bin
    int32_t is_thin


cdef class Entries(BinColumns):
    cdef readonly object counts
    cdef int32_t[::1] low_bins, high_bins
    cdef list bundle_once(self, const Py_ssize_t[::1] columns)


cdef class Stripes:
    cdef Entries entries
    cdef readonly Py_ssize_t n_stripes, n_bundles, n_cells, n_thin
    cdef readonly double nanoseconds_per_row
    cdef Member[::1] members
    cdef Py_ssize_t[::1] member_starts, cell_starts     # by stripe
    # Listed stripe s has the cells from `row_starts[s, r]` to `row_starts[s, r + 1]` of `listed` in row r.
    cdef Py_ssize_t[:, ::1] row_starts
    cdef int32_t[::1] listed
    cdef void place_members(self, Py_ssize_t stripe, const Py_ssize_t[::1] columns)
    cdef void list_rows(self, Py_ssize_t stripe, Py_ssize_t n_earlier) noexcept nogil
