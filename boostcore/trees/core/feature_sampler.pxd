from libc.stdint cimport int32_t, uint64_t

from boostcore.runtime.widths cimport node_t


cdef class FeatureSampler:
    cdef Py_ssize_t n_features
    cdef bint takes_all
    cdef int32_t[::1] columns               # the last draw's come first
    cdef const uint64_t[:, ::1] groups_of_column
    cdef uint64_t[:, ::1] groups_of_leaf    # the interaction groups that hold every column on its path

    cdef void start_tree(self) noexcept nogil
    cdef void follow_split(self, int column, node_t leaf, node_t new_leaf) noexcept nogil
    cdef Py_ssize_t draw(self, uint64_t key, node_t leaf) noexcept nogil
