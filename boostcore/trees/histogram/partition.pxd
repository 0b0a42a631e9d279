from libc.stdint cimport int32_t, uint8_t

from boostcore.model.predict.routing cimport BinnedNode
from boostcore.runtime.pool cimport Job
from boostcore.runtime.widths cimport SET_BYTES, bin_t, node_t, page_row_t, row_t, packed_t
from boostcore.trees.histogram.split_sample cimport Sample


cdef struct Span:
    # A leaf's places in one page's list of rows.
    int32_t start
    int32_t stop


cdef class Partition(Job):
    cdef Sample sample
    cdef int n_threads
    cdef Span[:, ::1] spans                  # by leaf and page
    cdef bin_t[:, ::1] spare_bins            # by thread
    cdef page_row_t[:, ::1] spare_rows       # by thread
    cdef packed_t[:, :, ::1] spare_planes    # by thread and plane

    cdef node_t leaf, new_leaf
    cdef Py_ssize_t column
    cdef uint8_t staying_bins[SET_BYTES]

    cdef void reset(self) noexcept nogil
    cdef row_t size_of(self, node_t leaf) noexcept nogil
    cdef void split(self, const BinnedNode* rule, node_t leaf, node_t new_leaf, row_t n_rows) noexcept nogil


# Fills `bins` with the set of the bins that a split sends left.
cdef void list_left_bins(const BinnedNode* rule, uint8_t* bins) noexcept nogil
