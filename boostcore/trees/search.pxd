from libc.stdint cimport int32_t, uint8_t, uint64_t

from boostcore.runtime.pool cimport Job
from boostcore.trees.bins cimport Bins, Tile
from boostcore.trees.growth cimport Leaf, Split
from boostcore.trees.histogram cimport HistogramBuilder
from boostcore.trees.searched cimport Query, Searched
from boostcore.trees.sparse_search cimport SparseSearch


cdef class SplitSearch(Job):
    cdef Bins bins
    cdef HistogramBuilder builder
    cdef SparseSearch sparse
    cdef int n_threads, n_slices, n_runs
    cdef readonly Py_ssize_t histogram_length
    cdef Py_ssize_t n_features
    cdef uint64_t feature_key
    cdef Query query
    cdef uint8_t[:, ::1] allowed        # by side and column
    cdef int32_t[::1] shuffled
    cdef const signed char[::1] directions
    cdef const uint64_t[:, ::1] groups_of_column
    cdef uint64_t[:, ::1] groups_of_leaf    # the interaction groups that hold every column on its path
    cdef bytearray storage
    cdef Split* found                   # by thread and side

    cdef void search(self, const Searched* sides, int n_sides) noexcept nogil
    cdef void follow_split(self, int column, const Leaf* left, const Leaf* right) noexcept nogil
    cdef void draw_features(self, const Leaf* leaf, uint8_t* allowed) noexcept nogil
    cdef void search_tile(self, Tile tile, int thread, Split* best) noexcept nogil
