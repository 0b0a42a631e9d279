from libc.stdint cimport int32_t, uint8_t, uint64_t

from boostcore.runtime.pool cimport Job
from boostcore.trees.bins cimport Bins
from boostcore.trees.growth cimport Leaf, Split
from boostcore.trees.splitting cimport Penalties


cdef struct Searched:
    Leaf* leaf
    double* histogram
    # The histogram is either newly built, or its parent's, from which its sibling's is still to be taken.
    bint is_parents


cdef class SplitSearch(Job):
    cdef Bins bins
    cdef int n_threads, n_tasks, n_searched
    cdef Py_ssize_t n_features
    cdef Penalties penalties
    cdef uint64_t feature_key
    cdef Searched searched[2]
    cdef uint8_t[:, ::1] allowed        # by searched leaf and column
    cdef int32_t[::1] shuffled
    cdef const signed char[::1] directions
    cdef const uint64_t[:, ::1] groups_of_column
    cdef uint64_t[:, ::1] groups_of_leaf    # the interaction groups that hold every column on its path
    cdef bytearray storage
    cdef Split* found                   # by task and searched leaf

    cdef void search(self, const Searched* searched, int n_searched) noexcept nogil
    cdef void follow_split(self, int column, const Leaf* left, const Leaf* right) noexcept nogil
    cdef void draw_features(self, const Leaf* leaf, uint8_t* allowed) noexcept nogil
