"""The splitter of gradient boosting: partition a leaf, build its smaller child's histogram, and subtract.

A leaf that may yet be split keeps its histogram, which its larger child then takes over. Leaves are
split one after another, with all the threads on each, so this splitter gains nothing by guesses and must get none.
"""

import numpy as np

from boostcore.runtime.memory import aligned_zeros

from libc.stdint cimport uint64_t

from boostcore.runtime.widths cimport VECTOR_BINS, node_t
from boostcore.trees.core.best_first cimport Leaf, Splitter, has_child_to_search, larger_child, smaller_child
from boostcore.trees.histogram.partition cimport Partition
from boostcore.trees.histogram.split_sample cimport Sample
from boostcore.trees.leafwise.node_search cimport SplitSearch

cdef enum:
    WORKING_HISTOGRAMS = 2     # always free between splits, for the two children
    # Routing costs a row a little for each leaf. From this many on, reading the partition is faster.
    MIN_PLACED_LEAVES = 16

# Leaves past this much give up their histograms, and then both of their children are built from rows.
HISTOGRAM_BYTES = 2 ** 29


cdef class GradientSplitter(Splitter):
    cdef readonly Partition partition
    cdef readonly bint places_every_row      # so that the partition ends with each row in its leaf
    cdef SplitSearch search
    cdef double[:, ::1] histograms
    cdef size_t[::1] free_histograms         # a stack of their addresses
    cdef int n_free

    def __init__(self, Sample sample, node_t max_leaves, settings, int n_threads):
        self.partition = Partition(sample, max_leaves, n_threads)
        self.search = SplitSearch(self.partition, settings, n_threads)
        length = VECTOR_BINS * (self.search.histogram_length // VECTOR_BINS + 1)
        n_histograms = WORKING_HISTOGRAMS + min(max_leaves, HISTOGRAM_BYTES // (length * sizeof(double)))
        self.histograms = aligned_zeros((n_histograms, length), np.float64)
        self.free_histograms = np.empty(n_histograms, np.uintp)

    def start_tree(self, uint64_t feature_key):
        """Take up the sample as it was last drawn. Gains come in its units."""
        self.search.start_tree(feature_key)
        self.partition.reset()
        has_every_row = self.partition.sample.n_rows == self.partition.sample.bins.n_rows
        self.places_every_row = has_every_row and self.partition.spans.shape[0] >= MIN_PLACED_LEAVES
        cdef int i
        self.n_free = self.histograms.shape[0]
        for i in range(self.n_free):
            self.free_histograms[i] = <size_t>&self.histograms[self.n_free - 1 - i, 0]

    cdef void open_root(self, Leaf* root) noexcept nogil:
        if root.may_split:
            root.histogram = self.take_histogram()
            self.search.search_root(root, False)
            self.keep_or_release(root)

    cdef int split_batch(self, Leaf** batch, int n_leaves) except -1 nogil:
        cdef int i
        for i in range(n_leaves):
            self.split(batch[i])
        return 0

    cdef void split(self, Leaf* parent) noexcept nogil:
        if has_child_to_search(parent) or self.places_every_row:
            self.partition.split(&parent.split.rule, parent.left.number, parent.right.number, parent.n_rows)
        if not has_child_to_search(parent):
            self.release(parent)
            return
        smaller_child(parent).histogram = self.take_histogram()
        larger_child(parent).histogram = parent.histogram if parent.histogram != NULL else self.take_histogram()
        self.search.search_children(parent, False)
        self.keep_or_release(smaller_child(parent))
        self.keep_or_release(larger_child(parent))

    cdef double* take_histogram(self) noexcept nogil:
        self.n_free -= 1
        return <double*>self.free_histograms[self.n_free]

    cdef void keep_or_release(self, Leaf* leaf) noexcept nogil:
        if leaf.split.gain == 0 or self.n_free < WORKING_HISTOGRAMS:
            self.release(leaf)

    cdef void release(self, Leaf* leaf) noexcept nogil:
        if leaf.histogram != NULL:
            self.free_histograms[self.n_free], leaf.histogram = <size_t>leaf.histogram, NULL
            self.n_free += 1
