from libc.stdint cimport uint8_t, uint64_t

from boostcore.runtime.pool cimport Job
from boostcore.trees.histogram.binned_matrix cimport Bins, Tile
from boostcore.trees.core.feature_sampler cimport FeatureDraw
from boostcore.trees.core.best_first cimport Leaf, Split
from boostcore.trees.histogram.builder cimport HistogramBuilder, Tally
from boostcore.trees.histogram.split_sample cimport Sample
from boostcore.trees.leafwise.node_histogram cimport Query, Searched
from boostcore.trees.leafwise.sparse_search cimport SparseSearch
from boostcore.trees.histogram.gain cimport Penalties


cdef class SplitSearch(Job):
    cdef Bins bins
    cdef HistogramBuilder builder
    cdef SparseSearch sparse
    cdef int n_threads, n_slices, n_runs
    cdef readonly Py_ssize_t histogram_length
    cdef FeatureDraw features
    cdef uint64_t feature_key
    cdef Query query
    cdef double category_penalty
    cdef uint8_t[:, ::1] allowed        # by side and column
    cdef const signed char[::1] directions
    cdef bytearray storage
    cdef Split* found                   # by thread and side

    cdef void start_tree(self, Sample sample, Penalties penalties, uint64_t feature_key) noexcept
    cdef void search(self, const Searched* sides, int n_sides) noexcept nogil
    cdef void follow_split(self, int column, const Leaf* left, const Leaf* right) noexcept nogil
    cdef void draw_features(self, const Leaf* leaf, uint8_t* allowed) noexcept nogil
    cdef void search_tile(self, Tile tile, int thread, Split* best) noexcept nogil
    cdef Tally tally_side(self, const Searched* side, Tile tile, int thread) noexcept nogil
