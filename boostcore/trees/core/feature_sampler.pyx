"""Draws the columns that a split may use, among those that the interaction constraints allow on its path."""

import numpy as np

from libc.stdint cimport UINT64_MAX

from boostcore.numerics.random cimport shuffle_next


cdef class FeatureSampler:
    def __init__(self, Py_ssize_t n_columns, Py_ssize_t n_features, constraints, node_t max_leaves):
        self.n_features, self.columns = n_features, np.empty(n_columns, np.int32)
        self.groups_of_column = constraints.group_bits(n_columns)
        self.groups_of_leaf = np.empty((max_leaves, self.groups_of_column.shape[1]), np.uint64)
        self.takes_all = n_features >= n_columns and self.groups_of_column.shape[1] == 0

    cdef void start_tree(self) noexcept nogil:
        self.groups_of_leaf[0, :] = UINT64_MAX

    cdef void follow_split(self, int column, node_t leaf, node_t new_leaf) noexcept nogil:
        cdef Py_ssize_t word
        for word in range(self.groups_of_column.shape[1]):
            self.groups_of_leaf[leaf, word] &= self.groups_of_column[column, word]
            self.groups_of_leaf[new_leaf, word] = self.groups_of_leaf[leaf, word]

    cdef Py_ssize_t draw(self, uint64_t key, node_t leaf) noexcept nogil:
        """Put the leaf's drawn columns first in `columns`, and return how many they are."""
        cdef Py_ssize_t i, word, n_candidates = 0, n_words = self.groups_of_column.shape[1]
        cdef uint64_t common
        for i in range(self.columns.shape[0]):
            common = n_words == 0
            for word in range(n_words):
                common |= self.groups_of_column[i, word] & self.groups_of_leaf[leaf, word]
            self.columns[n_candidates] = i
            n_candidates += common != 0
        for i in range(min(self.n_features, n_candidates)):
            shuffle_next(key, &self.columns[0], i, n_candidates)
        return min(self.n_features, n_candidates)
