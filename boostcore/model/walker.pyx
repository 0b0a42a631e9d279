"""Predicts by walking each tree from its root on the raw values: for deep trees, few rows, and leaf numbers."""

import numpy as np

from libc.stdint cimport int32_t, uint8_t

from boostcore.data.cells cimport Cells
from boostcore.model.routing cimport LEAF
from boostcore.runtime.pool cimport RowJob
from boostcore.runtime.widths cimport BLOCK_ROWS, has_bit, node_t, row_t

cdef enum:
    NO_SET = -1
    TREES_AT_ONCE = 64

cdef struct Node:
    double threshold
    int32_t column       # among the features that some tree uses, or LEAF
    node_t left
    int32_t category_set
    int32_t missing_left

cdef Node example_node
NODE = np.asarray(<Node[:1]>&example_node).dtype


cdef struct Walk:
    # One row on its way down one tree.
    const Node* root
    const double* row
    node_t node


cdef class Walker:
    """Takes validated `Trees`."""

    cdef const Node[::1] nodes
    cdef const Py_ssize_t[::1] tree_starts
    cdef const Py_ssize_t[::1] used_features
    cdef const uint8_t[::1] category_sets
    cdef const double[:, ::1] values

    def __init__(self, trees):
        splits = trees.feature != LEAF
        self.used_features = used_features = np.unique(trees.feature[splits]).astype(np.intp)
        self.nodes = nodes = np.zeros(len(splits), NODE)
        nodes["column"] = np.where(splits, np.searchsorted(used_features, trees.feature), LEAF)
        for field in ("threshold", "left", "category_set", "missing_left"):
            nodes[field] = getattr(trees, field)
        self.tree_starts = trees.tree_starts.astype(np.intp)
        self.category_sets, self.values = trees.category_sets, trees.value

    cdef void finish(self, Walk* walks, int n_walks, row_t stride) noexcept nogil:
        """Take the walks to their leaves one level at a time, so that their loads overlap and nothing branches."""
        cdef int waiting[BLOCK_ROWS]
        cdef int i, n_left, n_waiting = 0
        cdef Walk* walk
        cdef const Node* node
        cdef double value
        cdef bint goes_left
        for i in range(n_walks):
            walks[i].node, waiting[n_waiting] = 0, i
            n_waiting += walks[i].root.column != LEAF
        while n_waiting:
            n_left = 0
            for i in range(n_waiting):
                walk = &walks[waiting[i]]
                node = walk.root + walk.node
                value = walk.row[node.column * stride]
                if node.category_set == NO_SET:
                    goes_left = (value <= node.threshold) | ((value != value) & node.missing_left)
                else:
                    goes_left = has_bit(&self.category_sets[node.category_set], <Py_ssize_t>value)
                walk.node = node.left + 1 - goes_left
                waiting[n_left] = waiting[i]
                n_left += walk.root[walk.node].column != LEAF
            n_waiting = n_left

    def add_row_scores(self, const double[::1] row, double[::1] scores):
        """Add every tree's values for one encoded row."""
        cdef Walk walks[TREES_AT_ONCE]
        cdef double[::1] used = np.empty(self.used_features.shape[0] + 1)
        cdef Py_ssize_t i, part, output = 0, first = 0, n_trees = self.tree_starts.shape[0] - 1, n_walks
        for i in range(self.used_features.shape[0]):
            used[i] = row[self.used_features[i]]
        while first < n_trees:
            n_walks = min(<Py_ssize_t>TREES_AT_ONCE, n_trees - first)
            for i in range(n_walks):
                walks[i].root, walks[i].row = &self.nodes[self.tree_starts[first + i]], &used[0]
            self.finish(walks, n_walks, 1)
            for i in range(n_walks):
                for part in range(self.values.shape[1]):
                    scores[output] += self.values[self.tree_starts[first + i] + walks[i].node, part]
                    output = output + 1 if output + 1 < scores.shape[0] else 0
            first += n_walks

    def add_scores(self, Cells cells, trees, double[:, :] scores, int n_threads):
        """Add the range `trees` to `scores`, which is shaped (outputs, rows)."""
        cdef ScoreJob job = ScoreJob(self, cells, trees, n_threads)
        job.scores = scores
        job.run_over(cells.n_rows, 10.0 * len(trees) + 1, n_threads)

    def find_leaves(self, Cells cells, trees, node_t[:, :] leaves, int n_threads):
        """Fill `leaves`, which is shaped (rows, trees), with the node that each row ends in."""
        cdef LeafJob job = LeafJob(self, cells, trees, n_threads)
        job.leaves = leaves
        job.run_over(cells.n_rows, 10.0 * len(trees) + 1, n_threads)


cdef class WalkJob(RowJob):
    cdef Walker walker
    cdef Cells cells
    cdef Py_ssize_t first_tree, stop_tree
    cdef double[:, :, ::1] blocks

    def __init__(self, Walker walker, Cells cells, trees, int n_threads):
        self.walker, self.cells, self.first_tree, self.stop_tree = walker, cells, trees.start, trees.stop
        # An odd number of cache lines from one column to the next, so that they share no cache set.
        self.blocks = np.empty((n_threads, walker.used_features.shape[0] + 1, min(BLOCK_ROWS + 8, cells.n_rows)))

    cdef void arrive(self, Py_ssize_t tree, const Walk* walks, row_t start, row_t n_rows) noexcept nogil:
        pass

    cdef void run_block(self, row_t start, row_t n_rows, int thread) noexcept nogil:
        cdef Walk walks[BLOCK_ROWS]
        cdef Py_ssize_t column, tree, row
        for column in range(self.walker.used_features.shape[0]):
            self.cells.read(self.walker.used_features[column], start, n_rows, &self.blocks[thread, column, 0])
        for tree in range(self.first_tree, self.stop_tree):
            for row in range(n_rows):
                walks[row].root = &self.walker.nodes[self.walker.tree_starts[tree]]
                walks[row].row = &self.blocks[thread, 0, row]
            self.walker.finish(walks, n_rows, self.blocks.shape[2])
            self.arrive(tree, walks, start, n_rows)


cdef class ScoreJob(WalkJob):
    cdef double[:, :] scores

    cdef void arrive(self, Py_ssize_t tree, const Walk* walks, row_t start, row_t n_rows) noexcept nogil:
        cdef Py_ssize_t row, part, width = self.walker.values.shape[1]
        cdef Py_ssize_t first_output = tree * width % self.scores.shape[0]
        cdef const double* values = &self.walker.values[self.walker.tree_starts[tree], 0]
        for part in range(width):
            for row in range(n_rows):
                self.scores[first_output + part, start + row] += values[walks[row].node * width + part]


cdef class LeafJob(WalkJob):
    cdef node_t[:, :] leaves

    cdef void arrive(self, Py_ssize_t tree, const Walk* walks, row_t start, row_t n_rows) noexcept nogil:
        cdef row_t row
        for row in range(n_rows):
            self.leaves[start + row, tree - self.first_tree] = walks[row].node
