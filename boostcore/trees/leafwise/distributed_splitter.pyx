"""Grows a tree best first on the rows of several processes. The root process searches, and the others only sum.

Each batch is one round trip: the root broadcasts its splits, and gathers the histograms of their smaller children. A
trip costs more than the histogram of a small leaf, so the grower may guess, and a tree takes about one trip a level.
"""

import numpy as np

from boostcore.runtime.memory import Reused

from libc.stdint cimport int64_t, uint64_t
from libc.string cimport memcpy

from boostcore.model.predict.routing cimport BinnedNode
from boostcore.runtime.widths cimport node_t, row_t
from boostcore.trees.core.best_first cimport Leaf, Splitter, has_child_to_search, larger_child, smaller_child
from boostcore.trees.histogram.builder cimport HistogramBuilder
from boostcore.trees.histogram.partition cimport Partition
from boostcore.trees.histogram.split_sample cimport ROW_BITS, Sample
from boostcore.trees.leafwise.node_search cimport SplitSearch


cdef class RootSplitter(Splitter):
    """The root process's side. Its own sample has no rows, and gives only the scales."""

    cdef SplitSearch search
    cdef list histograms             # owns the memory of the leaves' histograms; the tree's root comes first
    cdef int64_t root_squares
    cdef object comm

    def __init__(self, Sample sample, node_t max_leaves, settings, int n_threads, comm):
        self.comm = comm
        self.search = SplitSearch(Partition(sample, 2 * max_leaves, 1), settings, n_threads)

    def grow(self, grower, uint64_t feature_key):
        """Return the nodes of a tree on all the processes' samples as they were last drawn, and their gains."""
        self.search.start_tree(feature_key)
        sizes, histograms, squares = zip(*self.comm.gather(None)[1:])
        self.histograms, self.root_squares = [add_up(histograms)[0]], sum(squares)
        nodes, gains = grower.grow(self, sum(sizes), self.search.gain_unit)
        self.comm.broadcast(None)
        return nodes, gains

    cdef void open_root(self, Leaf* root) noexcept nogil:
        with gil:
            root.histogram, root.squares = first_of(self.histograms[0]), self.root_squares
        self.search.add_root(root, True)
        self.search.search_batch()

    cdef int split_batch(self, Leaf** batch, int n_leaves) except -1 nogil:
        cdef int i
        with gil:
            wanted = [i for i in range(n_leaves) if has_child_to_search(batch[i])]
            if not wanted:
                return 0
            self.comm.broadcast([request_for(batch[i]) for i in wanted])
            histograms, squares = zip(*self.comm.gather(None)[1:])
            for i, parts, square_parts in zip(wanted, zip(*histograms), zip(*squares)):
                self.histograms.append(total := add_up(parts))
                smaller_child(batch[i]).histogram = first_of(total)
                smaller_child(batch[i]).squares = sum(square_parts)
                larger_child(batch[i]).histogram = batch[i].histogram
                self.search.add_children(batch[i], True)
                self.search.search_batch()
        return 0


cdef tuple request_for(const Leaf* parent):
    """Return the rule to split by, the numbers of the two children, and that of the one to sum."""
    rule_bytes = (<char*>&parent.split.rule)[:sizeof(BinnedNode)]
    return rule_bytes, parent.left.number, parent.right.number, smaller_child(parent).number


cdef double* first_of(double[::1] histogram) noexcept:
    return &histogram[0]


cdef add_up(parts):
    total = np.add(parts[0], parts[1] if len(parts) > 1 else 0, dtype=np.float64)
    for part in parts[2:]:
        total += part
    return total


cdef class HistogramServer:
    """The side of every other process."""

    cdef Partition partition
    cdef HistogramBuilder builder
    cdef object comm, sums, wide, narrow

    def __init__(self, Sample sample, node_t max_leaves, int n_threads, comm):
        self.comm = comm
        self.partition = Partition(sample, 2 * max_leaves, n_threads)  # half are for guesses
        self.builder = HistogramBuilder(self.partition, n_threads)
        self.sums, self.wide, self.narrow = np.empty(self.builder.length), Reused(np.float64), Reused(np.int32)

    def serve(self):
        """Sum the sample as it was last drawn, and then the leaves that the root asks for, until its tree is grown."""
        cdef BinnedNode rule
        cdef node_t left, right
        self.partition.reset()
        self.comm.gather((self.partition.size_of(0), self.histograms_of([0]), self.partition.squares_of(0)))
        while (requests := self.comm.broadcast(None)) is not None:
            for rule_bytes, left, right, _ in requests:
                memcpy(&rule, <const char*>rule_bytes, sizeof(BinnedNode))
                self.partition.request_split(&rule, left, right, self.partition.size_of(left))
            with nogil:
                self.partition.split_requested()
            leaves = [smaller for _, _, _, smaller in requests]
            self.comm.gather((self.histograms_of(leaves), [self.partition.squares_of(leaf) for leaf in leaves]))

    cdef histograms_of(self, list leaves):
        cdef row_t n_rows
        cdef node_t leaf
        cdef double* sums = first_of(self.sums)
        sizes = [self.partition.size_of(leaf) for leaf in leaves]
        # Below the top of a tree, the sums fit in half the bytes.
        is_narrow = self.partition.sample.is_64_bit and max(sizes) < 1 << (31 - ROW_BITS)
        histograms = (self.narrow if is_narrow else self.wide).array(len(leaves), self.builder.length)
        for histogram, leaf, n_rows in zip(histograms, leaves, sizes):
            with nogil:
                self.builder.build(leaf, n_rows, sums)
            np.copyto(histogram, self.sums, "unsafe")
        return histograms
