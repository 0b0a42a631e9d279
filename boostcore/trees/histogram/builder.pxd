from libc.stdint cimport int64_t

from boostcore.runtime.pool cimport Job
from boostcore.runtime.widths cimport node_t, row_t
from boostcore.trees.histogram.accumulator cimport Accumulator, RowAdder
from boostcore.trees.histogram.binned_matrix cimport BinnedMatrix, Tile


cdef struct Request:
    node_t leaf
    row_t n_rows
    double* histogram


cdef struct RowRange:
    # Some of a leaf's rows, counted through the pages, in one tile.
    node_t leaf
    row_t start, stop
    Tile tile
    double* histogram
    int64_t chunks_taken
    int slot                  # of its own cells, which wait for the merger; or WHOLE, if it has all of the leaf's rows
    Accumulator unfinished
    char cache_line_padding[64]


cdef class RangeMerger(Job):
    cdef RowAdder adder
    cdef const RowRange* ranges
    cdef Py_ssize_t n_ranges, n_cut
    cdef Py_ssize_t[::1] first_ranges      # of each leaf and tile whose rows were cut


cdef class HistogramBuilder(Job):
    cdef BinnedMatrix bins
    cdef RowAdder adder
    cdef RangeMerger merger
    cdef readonly Py_ssize_t length
    cdef int n_threads, max_tasks, n_slots
    cdef bytearray request_storage, range_storage
    cdef Request* requests
    cdef RowRange* ranges
    cdef Py_ssize_t n_requests, n_ranges
    cdef Py_ssize_t[::1] first_ranges      # by task
    cdef double[:, ::1] spare_sums         # for each task but the first, which may start within a leaf

    cdef void build(self, node_t leaf, row_t n_rows, double* histogram) noexcept nogil
    cdef void request(self, node_t leaf, row_t n_rows, double* histogram) noexcept nogil
    cdef void build_requested(self) noexcept nogil
    cdef int cut_into_tasks(self) noexcept nogil
    cdef void add_range(self, Request request, Tile tile, row_t start, row_t stop) noexcept nogil
    cdef void add_chunks(self, RowRange* rows, Accumulator* partial) noexcept nogil
    cdef void help_neighbours(self, Py_ssize_t own, Py_ssize_t step, Accumulator* partial) noexcept nogil
