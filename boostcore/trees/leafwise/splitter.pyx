"""The splitter of gradient boosting: partition a leaf, build its smaller child's histogram, and subtract."""

import numpy as np

from boostcore.runtime.memory import aligned_zeros

from libc.stdint cimport int32_t, uint64_t

from boostcore.model.predict.routing cimport BinnedNode
from boostcore.runtime.widths cimport VECTOR_BINS, node_t
from boostcore.trees.core.best_first cimport Leaf, Splitter
from boostcore.trees.histogram.partition cimport Partition
from boostcore.trees.histogram.split_sample cimport Sample
from boostcore.trees.leafwise.node_search cimport SplitSearch
from boostcore.trees.leafwise.node_histogram cimport Searched
from boostcore.trees.histogram.gain cimport Penalties

cdef enum:
    NO_SLOT = -1
    WORKING_SLOTS = 2     # always free between splits, for the two children
    # Routing costs a row a little for each leaf. From this many on, reading the partition is faster.
    MIN_PLACED_LEAVES = 16

# Leaves past this much give up their histograms, and then both of their children are built from rows.
HISTOGRAM_BYTES = 2 ** 29


cdef class GradientSplitter(Splitter):
    cdef Sample sample
    cdef readonly Partition partition
    cdef readonly bint places_every_row      # so that the partition ends with each row in its leaf
    cdef SplitSearch search
    cdef Penalties penalties
    cdef double[:, ::1] histograms
    cdef int32_t[::1] slot_of_leaf
    cdef int32_t[::1] free_slots
    cdef int n_free

    def __init__(self, Sample sample, Penalties penalties, node_t max_leaves, settings, int n_threads):
        self.sample, self.penalties = sample, penalties
        self.partition = Partition(sample, max_leaves, n_threads)
        self.search = SplitSearch(self.partition, settings, n_threads)
        length = VECTOR_BINS * (self.search.histogram_length // VECTOR_BINS + 1)
        n_slots = WORKING_SLOTS + min(max_leaves, HISTOGRAM_BYTES // (length * sizeof(double)))
        self.histograms = aligned_zeros((n_slots, length), np.float64)
        self.free_slots = np.empty(n_slots, np.int32)
        self.slot_of_leaf = np.empty(max_leaves, np.int32)

    def start_tree(self, uint64_t feature_key):
        """Take up the sample as it was last drawn. Gains come in its units."""
        self.search.start_tree(self.sample, self.penalties, feature_key)
        self.partition.reset()
        self.places_every_row = (
            self.sample.n_rows == self.sample.bins.n_rows and self.slot_of_leaf.shape[0] >= MIN_PLACED_LEAVES
        )
        cdef int slot
        self.n_free = self.free_slots.shape[0]
        for slot in range(self.n_free):
            self.free_slots[slot] = self.n_free - 1 - slot

    cdef void open_root(self, Leaf* root) noexcept nogil:
        cdef Searched searched
        if root.may_split:
            searched = self.with_new_slot(root)
            self.search.search(&searched, 1)
            self.keep_or_release(root)

    cdef void divide(self, const BinnedNode* rule, Leaf* left, Leaf* right) noexcept nogil:
        cdef int32_t parent_slot = self.slot_of_leaf[left.number]
        if left.may_split or right.may_split or self.places_every_row:
            self.partition.split(rule, left.number, right.number, left.n_rows + right.n_rows)
        if not (left.may_split or right.may_split):
            self.release(left)
            return
        self.search.follow_split(rule.column, left, right)
        cdef Leaf* smaller = left if left.n_rows <= right.n_rows else right
        cdef Leaf* larger = right if smaller == left else left
        cdef Searched searched[2]
        searched[0] = self.with_new_slot(smaller)
        if parent_slot == NO_SLOT:
            searched[1] = self.with_new_slot(larger)
        else:
            self.slot_of_leaf[larger.number] = parent_slot
            searched[1] = Searched(larger, &self.histograms[parent_slot, 0], True, False, NULL)
        self.search.search(searched, 2)
        self.keep_or_release(smaller)
        self.keep_or_release(larger)

    cdef Searched with_new_slot(self, Leaf* leaf) noexcept nogil:
        self.n_free -= 1
        self.slot_of_leaf[leaf.number] = self.free_slots[self.n_free]
        return Searched(leaf, &self.histograms[self.slot_of_leaf[leaf.number], 0], False, False, NULL)

    cdef void keep_or_release(self, const Leaf* leaf) noexcept nogil:
        if leaf.split.gain == 0 or self.n_free < WORKING_SLOTS:
            self.release(leaf)

    cdef void release(self, const Leaf* leaf) noexcept nogil:
        if self.slot_of_leaf[leaf.number] != NO_SLOT:
            self.free_slots[self.n_free] = self.slot_of_leaf[leaf.number]
            self.slot_of_leaf[leaf.number] = NO_SLOT
            self.n_free += 1
