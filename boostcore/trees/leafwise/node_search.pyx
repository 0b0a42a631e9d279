"""Sums and searches every column for the best split of a root or of two siblings.

The smaller sibling is summed from its rows, and the larger is their parent less the smaller. One task finishes,
subtracts and scans a feature group before the next, so that its sums stay in the first-level cache.
"""

import numpy as np

from libc.string cimport memset

from boostcore.numerics.random cimport draw
from boostcore.runtime.pool cimport parallel_for, threads_worth_using
from boostcore.runtime.widths cimport divide_up
from boostcore.trees.core.best_first cimport larger_child, smaller_child
from boostcore.trees.histogram.builder cimport Accumulator, ColumnSums, group_sums
from boostcore.trees.histogram.gain cimport beats, in_units, split_categories, split_ordered
from boostcore.trees.histogram.partition cimport Partition
from boostcore.trees.leafwise.sparse_search cimport Cell

cdef enum:
    FOUND_PER_THREAD = 4     # one for each node, and two that keep the threads a cache line apart


cdef class SplitSearch(Job):
    """Each leaf may use the settings' `n_features` columns, drawn for it alone among those that its path allows."""

    def __init__(self, Partition partition, settings, int n_threads):
        self.category_penalty, constraints = settings.category_penalty, settings.constraints
        self.sample, self.bins, self.n_threads = partition.sample, partition.sample.bins, n_threads
        self.penalties = settings.penalties
        self.builder = HistogramBuilder(partition, n_threads)
        self.sparse = SparseSearch(partition, self.builder.length)
        self.histogram_length = self.builder.length + self.bins.sparse_groups.n_cells * sizeof(Cell) // sizeof(double)
        self.n_csr_groups = self.bins.sparse_groups.n_groups - self.bins.sparse_groups.n_bundles
        self.directions = constraints.direction_array(self.bins.n_columns)
        self.siblings.directions = &self.directions[0]
        self.features = FeatureSampler(self.bins.n_columns, settings.n_features, constraints, partition.spans.shape[0])
        self.allowed = np.ones((2, self.bins.n_columns), np.uint8)
        self.storage = bytearray(FOUND_PER_THREAD * n_threads * sizeof(Split))
        self.found = <Split*><char*>self.storage

    cdef void start_tree(self, uint64_t feature_key) noexcept:
        """Take up the units of the sample as it was last drawn."""
        self.siblings.penalties = in_units(self.penalties, self.sample.gradient_scale, self.sample.hessian_scale)
        self.siblings.chance_gain = self.category_penalty * self.sample.chance_gain
        self.feature_key = feature_key
        self.features.start_tree()

    cdef void search_root(self, Leaf* root, bint is_built) noexcept nogil:
        """The leaf's `histogram` is filled from its rows, unless it `is_built` already."""
        self.siblings.nodes[0] = NodeHistogram(root, False, is_built, &self.allowed[0, 0])
        self.search(self.siblings.nodes, 1)

    cdef void search_children(self, const Leaf* parent, bint is_built) noexcept nogil:
        """`is_built` is of the smaller child. The larger is found by subtraction if it has its parent's histogram."""
        cdef Leaf* larger = larger_child(parent)
        self.sparse.mark_of_leaf[parent.right.number] = self.sparse.mark_of_leaf[parent.number]
        self.features.follow_split(parent.split.rule.column, parent.number, parent.right.number)
        self.siblings.nodes[0] = NodeHistogram(smaller_child(parent), False, is_built, &self.allowed[0, 0])
        self.siblings.nodes[1] = NodeHistogram(larger, larger.histogram == parent.histogram, False, &self.allowed[1, 0])
        self.search(self.siblings.nodes, 2)

    cdef void search(self, NodeHistogram* nodes, int n_nodes) noexcept nogil:
        """Complete the histograms, and set the split of each leaf that may have one."""
        cdef double per_row = 0.4 * self.bins.n_groups + self.bins.sparse_groups.nanoseconds_per_row
        cdef double nanoseconds = 0.6 * self.histogram_length
        cdef NodeHistogram* own
        cdef Split* found
        cdef int node, thread
        self.siblings.n_nodes = n_nodes
        self.sparse.mark_rows(nodes[0].leaf)
        for node in range(n_nodes):
            own = &nodes[node]
            if not self.features.takes_all:
                self.draw_features(own.leaf, &self.allowed[node, 0])
            if needs_summing(own):
                nanoseconds += per_row * own.leaf.n_rows
                own.is_built = self.builder.count_row_ranges(own.leaf.n_rows) > 1
                if own.is_built:
                    self.builder.build(own.leaf.number, own.leaf.n_rows, own.leaf.histogram)

        cdef int n_threads = threads_worth_using(nanoseconds, self.n_threads)
        self.n_slices = divide_up(n_threads, max(self.bins.n_tiles, 1))
        memset(self.found, 0, FOUND_PER_THREAD * n_threads * sizeof(Split))
        parallel_for(self, self.bins.n_tiles * self.n_slices + self.n_csr_groups, n_threads)
        for thread in range(n_threads):
            for node in range(n_nodes):
                found = &self.found[FOUND_PER_THREAD * thread + node]
                if beats(found.gain, found.rule.column, &nodes[node].leaf.split):
                    nodes[node].leaf.split = found[0]

    cdef void draw_features(self, const Leaf* leaf, uint8_t* allowed) noexcept nogil:
        cdef Py_ssize_t i, n_drawn = self.features.draw(draw(self.feature_key, leaf.node), leaf.number)
        memset(allowed, 0, self.bins.n_columns)
        for i in range(n_drawn):
            allowed[self.features.columns[i]] = True

    cdef void run(self, Py_ssize_t task, int thread) noexcept nogil:
        cdef Split* best = &self.found[FOUND_PER_THREAD * thread]
        cdef Py_ssize_t csr_group = task - self.bins.n_tiles * self.n_slices
        if csr_group >= 0:
            self.sparse.search(self.bins.sparse_groups.n_bundles + csr_group, &self.siblings, best)
        else:
            self.search_tile(self.bins.tile(task // self.n_slices, task % self.n_slices, self.n_slices), thread, best)

    cdef void search_tile(self, Tile tile, int thread, Split* best) noexcept nogil:
        cdef const NodeHistogram* nodes = self.siblings.nodes
        cdef Py_ssize_t group, column, n_dense = self.bins.dense_columns.shape[0]
        cdef const Penalties* penalties = &self.siblings.penalties
        cdef ColumnSums sums[2]
        cdef int node, n_bins
        cdef Accumulator partial
        # A larger sibling is summed from its rows only if the parent gave up its histogram.
        if self.siblings.n_nodes > 1 and needs_summing(&nodes[1]):
            partial = self.builder.accumulate_tile(nodes[1].leaf, tile, thread)
            self.builder.finish(&partial)
        if needs_summing(&nodes[0]):
            partial = self.builder.accumulate_tile(nodes[0].leaf, tile, thread)
        for group in range(tile.first_group, tile.first_group + tile.width):
            if needs_summing(&nodes[0]):
                self.builder.finish_group(&partial, group - tile.first_group)
            if group >= n_dense:
                self.sparse.search(group - n_dense, &self.siblings, best)
                continue
            column = self.bins.dense_columns[group]
            n_bins = self.bins.n_bins[column]
            for node in range(self.siblings.n_nodes):
                sums[node] = group_sums(self.bins, nodes[node].leaf.histogram, group)
                if nodes[node].needs_subtraction:
                    subtract(sums[node], sums[0])
                if not (nodes[node].leaf.may_split and nodes[node].allowed[column]):
                    continue
                if self.bins.is_categorical[column]:
                    split_categories(sums[node], column, n_bins, self.siblings.chance_gain, penalties, &best[node])
                else:
                    split_ordered(sums[node], column, n_bins, self.directions[column], penalties, &best[node])


cdef inline bint needs_summing(const NodeHistogram* node) noexcept nogil:
    return not (node.needs_subtraction or node.is_built)


cdef inline void subtract(ColumnSums parent, ColumnSums child) noexcept nogil:
    # A column's three runs of sums are adjacent.
    cdef Py_ssize_t i
    for i in range(3 * parent.length):
        parent.gradients[i] -= child.gradients[i]
