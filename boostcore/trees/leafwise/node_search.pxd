from libc.stdint cimport uint8_t, uint64_t

from boostcore.runtime.pool cimport Job
from boostcore.trees.core.best_first cimport Leaf, Split
from boostcore.trees.core.feature_sampler cimport FeatureSampler
from boostcore.trees.histogram.binned_matrix cimport BinnedMatrix, Tile
from boostcore.trees.histogram.builder cimport HistogramBuilder
from boostcore.trees.histogram.gain cimport Penalties
from boostcore.trees.histogram.split_sample cimport Sample
from boostcore.trees.leafwise.sparse_search cimport NodeHistogram, SiblingSearch, SparseSearch


cdef class SplitSearch(Job):
    cdef Sample sample
    cdef BinnedMatrix bins
    cdef Penalties penalties
    cdef HistogramBuilder builder
    cdef SparseSearch sparse
    cdef int n_threads, n_slices, n_csr_groups
    cdef readonly Py_ssize_t histogram_length
    cdef FeatureSampler features
    cdef uint64_t feature_key
    cdef SiblingSearch siblings
    cdef double category_penalty
    cdef uint8_t[:, ::1] allowed        # by node and column
    cdef const signed char[::1] directions
    cdef bytearray storage
    cdef Split* found                   # by thread and node

    cdef void start_tree(self, uint64_t feature_key) noexcept
    cdef void search_root(self, Leaf* root, bint is_built) noexcept nogil
    cdef void search_children(self, const Leaf* parent, bint is_built) noexcept nogil
    cdef void search(self, NodeHistogram* nodes, int n_nodes) noexcept nogil
    cdef void draw_features(self, const Leaf* leaf, uint8_t* allowed) noexcept nogil
    cdef void search_tile(self, Tile tile, int thread, Split* best) noexcept nogil
