from libc.stdint cimport int32_t, int64_t, uint8_t

from boostcore.model.predict.routing cimport BinnedNode
from boostcore.runtime.pool cimport Job
from boostcore.runtime.widths cimport SET_BYTES, bin_t, node_t, page_row_t, row_t, packed_t
from boostcore.trees.histogram.split_sample cimport Sample


cdef struct Span:
    # A leaf's places in one page's list of rows.
    int32_t start
    int32_t stop


cdef struct Division:
    # The rows of `leaf` whose bins in `column` are not among `staying_bins` move to `new_leaf`.
    node_t leaf, new_leaf
    Py_ssize_t column
    uint8_t staying_bins[SET_BYTES]


cdef class Partition(Job):
    cdef Sample sample
    cdef int n_threads
    cdef Span[:, ::1] spans                  # by leaf and page
    cdef int64_t[:, ::1] squares             # likewise, as `sum_squares` gives them, if the sample measures them
    cdef bin_t[:, ::1] spare_bins            # by thread
    cdef page_row_t[:, ::1] spare_rows       # by thread
    cdef packed_t[:, :, ::1] spare_planes    # by thread and plane

    cdef bytearray storage
    cdef Division* divisions                 # all of this tree's, in order
    cdef Py_ssize_t n_done, n_requested
    cdef Py_ssize_t n_parts                  # runs of the requested divisions, each of which is a task for every page
    cdef row_t requested_rows

    cdef void reset(self) noexcept nogil
    cdef row_t size_of(self, node_t leaf) noexcept nogil
    cdef int64_t squares_of(self, node_t leaf) noexcept nogil
    cdef void request_split(self, const BinnedNode* rule, node_t leaf, node_t new_leaf, row_t n_rows) noexcept nogil
    cdef void split_requested(self) noexcept nogil
    cdef void divide(self, const Division* division, Py_ssize_t page, int thread) noexcept nogil
    cdef int keep_only(self, const node_t[::1] leaves) except -1


# Fills `bins` with the set of the bins that a split sends left.
cdef void list_left_bins(const BinnedNode* rule, uint8_t* bins) noexcept nogil
