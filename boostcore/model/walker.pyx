"""Predicts by walking each tree from its root on the raw values: for deep trees, few rows, and leaf numbers.

A row is first copied into slots, one for each feature and way of sending its missing values. NaN fails every
comparison and so goes right; a slot that sends it left holds −inf in its place. The categories' slots come last.
"""

import numpy as np

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport int32_t, uint8_t

from boostcore.data.cells cimport Cells
from boostcore.model.routing cimport LEAF
from boostcore.runtime.pool cimport RowJob
from boostcore.runtime.widths cimport has_bit, node_t, row_t

cdef enum:
    WALKS_AT_ONCE = 96     # few enough that their slots stay in the first-level cache
    STEPS_AT_ONCE = 3

cdef enum SlotKind:
    MISSING_RIGHT, MISSING_LEFT, CATEGORY

cdef struct Node:
    # A leaf reads slot 0, which is always 0, and goes left to itself. So a walk may take more steps than it needs.
    double threshold     # or where the set of categories starts
    int32_t slot
    int32_t to_left      # how many nodes further on the left child is

cdef Node example_node
NODE = np.asarray(<Node[:1]>&example_node).dtype


cdef struct Walk:
    # One row on its way down one tree.
    const Node* node
    const double* slots
    Py_ssize_t number


cdef inline const Node* step(
    const Node* node, const double* slots, Py_ssize_t first_category_slot, const uint8_t* sets
) noexcept nogil:
    cdef double value = slots[node.slot]
    cdef Py_ssize_t goes_right = not value <= node.threshold
    if first_category_slot and node.slot >= first_category_slot:
        goes_right = not has_bit(sets + <Py_ssize_t>node.threshold, <Py_ssize_t>value)
    return node + (node.to_left + goes_right)


cdef inline Py_ssize_t advance(
    Walk* walks, Py_ssize_t n_walks, Py_ssize_t first_category_slot, const uint8_t* sets, const Node** leaves
) noexcept nogil:
    """Take each walk some steps on, keep those that have not arrived, and return how many they are."""
    cdef Py_ssize_t i, _step, n_left = 0
    cdef Walk walk
    for i in range(n_walks):
        for _step in range(STEPS_AT_ONCE):
            walks[i].node = step(walks[i].node, walks[i].slots, first_category_slot, sets)
    for i in range(n_walks):
        walk = walks[i]
        leaves[walk.number], walks[n_left] = walk.node, walk
        n_left += walk.node.to_left != 0
    return n_left


@cython.final
cdef class Walker:
    """Takes validated `Trees`."""

    cdef const Node[::1] nodes
    cdef const Py_ssize_t[::1] tree_starts, slot_features, slot_kinds
    cdef Py_ssize_t n_slots, first_category_slot
    cdef const uint8_t[::1] category_sets
    cdef const double[:, ::1] values

    def __init__(self, trees):
        splits, by_set = trees.feature != LEAF, trees.category_set >= 0
        keys = np.where(by_set, CATEGORY, trees.missing_left).astype(np.intp) << 32 | trees.feature
        slots = np.union1d(keys[splits], [LEAF])
        self.slot_kinds, self.slot_features = slots >> 32, slots & 0xFFFFFFFF
        self.n_slots, self.first_category_slot = len(slots), np.searchsorted(slots >> 32, CATEGORY)
        numbers = np.arange(len(splits)) - np.repeat(trees.tree_starts[:trees.n_trees], np.diff(trees.tree_starts))
        self.nodes = nodes = np.zeros(len(splits), NODE)
        nodes["threshold"][splits] = np.where(by_set, trees.category_set, trees.threshold)[splits]
        nodes["slot"][splits] = np.searchsorted(slots, keys[splits])
        nodes["to_left"][splits] = (trees.left - numbers)[splits]
        self.tree_starts = trees.tree_starts.astype(np.intp)
        self.category_sets, self.values = trees.category_sets, trees.value

    cdef void fill_slot(self, Py_ssize_t slot, const double* values, row_t n_rows, double* rows) noexcept nogil:
        cdef double missing = -INFINITY
        cdef bint replace = self.slot_kinds[slot] == MISSING_LEFT
        cdef row_t row
        for row in range(n_rows):
            rows[row * self.n_slots + slot] = missing if replace and values[row] != values[row] else values[row]

    cdef void finish(self, Walk* walks, Py_ssize_t n_walks, const Node** leaves) noexcept nogil:
        """Take the walks to their leaves side by side, so that their loads overlap and nothing branches."""
        cdef const uint8_t* sets = &self.category_sets[0]
        while n_walks:
            # Two copies of the loop, so that a model of numbers alone never asks what a node holds.
            if self.first_category_slot < self.n_slots:
                n_walks = advance(walks, n_walks, self.first_category_slot, sets, leaves)
            else:
                n_walks = advance(walks, n_walks, 0, NULL, leaves)

    cdef const Node* root(self, Py_ssize_t tree) noexcept nogil:
        return &self.nodes[self.tree_starts[tree]]

    cdef double value_at(self, const Node* node, Py_ssize_t part) noexcept nogil:
        return self.values[node - &self.nodes[0], part]

    def add_row_scores(self, const double[::1] row, double[::1] scores):
        """Add every tree's values for one encoded row."""
        cdef Walk walks[WALKS_AT_ONCE]
        cdef const Node* leaves[WALKS_AT_ONCE]
        cdef double[::1] slots = np.zeros(self.n_slots)
        cdef Py_ssize_t i, part, output = 0, first = 0, n_trees = self.tree_starts.shape[0] - 1, n_walks
        for i in range(1, self.n_slots):
            self.fill_slot(i, &row[self.slot_features[i]], 1, &slots[0])
        while first < n_trees:
            n_walks = min(<Py_ssize_t>WALKS_AT_ONCE, n_trees - first)
            for i in range(n_walks):
                walks[i] = Walk(self.root(first + i), &slots[0], i)
            self.finish(walks, n_walks, leaves)
            for i in range(n_walks):
                for part in range(self.values.shape[1]):
                    scores[output] += self.value_at(leaves[i], part)
                    output = output + 1 if output + 1 < scores.shape[0] else 0
            first += n_walks

    def add_scores(self, Cells cells, trees, double[:, :] scores, int n_threads):
        """Add the range `trees` to `scores`, which is shaped (outputs, rows)."""
        cdef ScoreJob job = ScoreJob(self, cells, trees, n_threads)
        job.scores = scores
        job.run_over(cells.n_rows, 10.0 * len(trees) + self.n_slots, n_threads)

    def find_leaves(self, Cells cells, trees, node_t[:, :] leaves, int n_threads):
        """Fill `leaves`, which is shaped (rows, trees), with the node that each row ends in."""
        cdef LeafJob job = LeafJob(self, cells, trees, n_threads)
        job.numbers = leaves
        job.run_over(cells.n_rows, 10.0 * len(trees) + self.n_slots, n_threads)


cdef class WalkJob(RowJob):
    cdef Walker walker
    cdef Cells cells
    cdef Py_ssize_t first_tree, stop_tree
    cdef double[:, ::1] slots        # by thread

    def __init__(self, Walker walker, Cells cells, trees, int n_threads):
        self.walker, self.cells, self.first_tree, self.stop_tree = walker, cells, trees.start, trees.stop
        self.slots = np.zeros((n_threads, min(<row_t>WALKS_AT_ONCE, cells.n_rows) * walker.n_slots))

    cdef void arrive(self, Py_ssize_t tree, const Node** leaves, row_t start, row_t n_rows) noexcept nogil:
        pass

    cdef void run_block(self, row_t start, row_t n_rows, int thread) noexcept nogil:
        cdef row_t stop = start + n_rows
        while start < stop:
            self.walk_rows(start, min(<row_t>WALKS_AT_ONCE, stop - start), &self.slots[thread, 0])
            start += WALKS_AT_ONCE

    cdef void walk_rows(self, row_t start, row_t n_rows, double* slots) noexcept nogil:
        cdef Walk walks[WALKS_AT_ONCE]
        cdef const Node* leaves[WALKS_AT_ONCE]
        cdef double values[WALKS_AT_ONCE]
        cdef Py_ssize_t slot, tree, row
        for slot in range(1, self.walker.n_slots):
            self.cells.read(self.walker.slot_features[slot], start, n_rows, values)
            self.walker.fill_slot(slot, values, n_rows, slots)
        for tree in range(self.first_tree, self.stop_tree):
            for row in range(n_rows):
                walks[row] = Walk(self.walker.root(tree), slots + row * self.walker.n_slots, row)
            self.walker.finish(walks, n_rows, leaves)
            self.arrive(tree, leaves, start, n_rows)


cdef class ScoreJob(WalkJob):
    cdef double[:, :] scores

    cdef void arrive(self, Py_ssize_t tree, const Node** leaves, row_t start, row_t n_rows) noexcept nogil:
        cdef Py_ssize_t row, part, width = self.walker.values.shape[1]
        cdef Py_ssize_t first_output = tree * width % self.scores.shape[0]
        for part in range(width):
            for row in range(n_rows):
                self.scores[first_output + part, start + row] += self.walker.value_at(leaves[row], part)


cdef class LeafJob(WalkJob):
    cdef node_t[:, :] numbers

    cdef void arrive(self, Py_ssize_t tree, const Node** leaves, row_t start, row_t n_rows) noexcept nogil:
        cdef row_t row
        for row in range(n_rows):
            self.numbers[start + row, tree - self.first_tree] = leaves[row] - self.walker.root(tree)
