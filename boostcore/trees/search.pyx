"""Searches every column for the best split of a root or of two siblings. On a tie the lowest column wins."""

import numpy as np

from libc.stdint cimport uint8_t, uint64_t
from libc.string cimport memset

from boostcore.runtime.hashing cimport draw, shuffle_next
from boostcore.runtime.pool cimport Job, parallel_for, threads_worth_using
from boostcore.trees.bins cimport Bins
from boostcore.trees.growth cimport Leaf, Split
from boostcore.trees.histogram cimport ColumnSums, column_sums
from boostcore.trees.splitting cimport make_cumulative, split_categories, split_ordered


cdef class SplitSearch(Job):
    """Each leaf may use `n_features` columns, drawn for it alone among those that its path allows."""

    def __init__(self, Bins bins, Py_ssize_t n_features, constraints, Py_ssize_t max_leaves, int n_threads):
        self.directions = constraints.direction_array(bins.n_columns)
        self.groups_of_column = constraints.group_bits(bins.n_columns)
        self.groups_of_leaf = np.empty((max_leaves, self.groups_of_column.shape[1]), np.uint64)
        self.bins, self.n_features = bins, n_features
        self.n_threads = threads_worth_using(2.0 * bins.bin_starts[bins.n_columns], n_threads)
        self.n_tasks = max(self.n_threads, bins.n_tiles)
        self.allowed = np.ones((2, bins.n_columns), np.uint8)
        self.shuffled = np.empty(bins.n_columns, np.int32)
        self.storage = bytearray(2 * self.n_tasks * sizeof(Split))
        self.found = <Split*><char*>self.storage

    cdef void search(self, const Searched* searched, int n_searched) noexcept nogil:
        """Leave the histograms cumulative, and set the split of each leaf that may have one."""
        cdef int side, task
        self.n_searched = n_searched
        for side in range(n_searched):
            self.searched[side] = searched[side]
            if self.n_features < self.bins.n_columns or self.groups_of_column.shape[1]:
                self.draw_features(searched[side].leaf, &self.allowed[side, 0])
        parallel_for(self, self.n_tasks, self.n_threads)
        for task in range(self.n_tasks):
            for side in range(n_searched):
                if self.found[2 * task + side].gain > searched[side].leaf.split.gain:
                    searched[side].leaf.split = self.found[2 * task + side]

    cdef void follow_split(self, int column, const Leaf* left, const Leaf* right) noexcept nogil:
        cdef Py_ssize_t word
        cdef uint64_t groups
        for word in range(self.groups_of_column.shape[1]):
            # The root's left child is node 1, and the root is in every group.
            groups = self.groups_of_column[column, word]
            groups &= groups if left.node == 1 else self.groups_of_leaf[left.number, word]
            self.groups_of_leaf[left.number, word] = self.groups_of_leaf[right.number, word] = groups

    cdef void draw_features(self, const Leaf* leaf, uint8_t* allowed) noexcept nogil:
        cdef uint64_t shared, key = draw(self.feature_key, leaf.node)
        cdef Py_ssize_t i, word, n_candidates = 0, n_words = self.groups_of_column.shape[1] if leaf.node else 0
        memset(allowed, 0, self.bins.n_columns)
        for i in range(self.bins.n_columns):
            shared = n_words == 0
            for word in range(n_words):
                shared |= self.groups_of_column[i, word] & self.groups_of_leaf[leaf.number, word]
            self.shuffled[n_candidates] = i
            n_candidates += shared != 0
        for i in range(min(self.n_features, n_candidates)):
            shuffle_next(key, &self.shuffled[0], i, n_candidates)
            allowed[self.shuffled[i]] = True

    cdef void run(self, Py_ssize_t task, int thread) noexcept nogil:
        cdef Split best[2]
        cdef ColumnSums sums[2]
        cdef int side, column, n_columns = self.bins.n_columns
        best[0].gain = best[1].gain = 0
        for column in range(n_columns * task // self.n_tasks, n_columns * (task + 1) // self.n_tasks):
            for side in range(self.n_searched):
                sums[side] = column_sums(self.bins, self.searched[side].histogram, column)
                if self.searched[side].is_parents:
                    subtract(sums[side], sums[0])
                else:
                    make_cumulative(sums[side])
                if not (self.searched[side].leaf.may_split and self.allowed[side, column]):
                    continue
                if self.bins.is_categorical[column]:
                    split_categories(sums[side], column, self.bins.n_bins[column], &self.penalties, &best[side])
                else:
                    split_ordered(
                        sums[side], column, self.bins.n_bins[column], self.directions[column], &self.penalties,
                        &best[side],
                    )
        self.found[2 * task], self.found[2 * task + 1] = best[0], best[1]


cdef inline void subtract(ColumnSums parent, ColumnSums child) noexcept nogil:
    # A column's three runs of sums are adjacent.
    cdef Py_ssize_t i
    for i in range(3 * parent.length):
        parent.gradients[i] -= child.gradients[i]
