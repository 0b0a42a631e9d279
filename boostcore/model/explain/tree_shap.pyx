"""Exact path-dependent SHAP values of trees, as an integral over the chance that a feature is known.

A known feature sends a row its own way, and an unknown one sends it both ways, in the training rows' fractions. If each
feature is known with chance t, a leaf is reached with a product of one factor for each feature on its path:

    factor = (1 − t) · fraction + t · follows

`fraction` is the product over that feature's branches, and `follows` is 1 if the row takes them all, or else 0. A
feature's Shapley value is the integral from 0 to 1 of Σ leaves' value · reach · (follows − fraction) / factor. With d
features on a path that is a polynomial of degree d − 1, which quadrature at d / 2 points integrates exactly.

So one walk down the tree multiplies the factors, and the walk back up sums value · reach and credits each split's
feature. Where a feature comes again, its new factor and credit replace the old. Reaches are only ever multiplied by
numbers from 0 to 1, so deep trees lose no digits. A walk takes four points and a block of rows.
"""

import numpy as np

from boostcore.numerics.quadrature import gauss_legendre
from boostcore.runtime.memory import aligned_zeros

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport NAN, isnan
from libc.stdint cimport int32_t, int64_t, uint8_t
from libc.string cimport memset

from boostcore.data.tables.numeric_reader cimport NumericReader
from boostcore.model.predict.routing cimport LEAF
from boostcore.runtime.pool cimport Job, parallel_for, threads_worth_using
from boostcore.runtime.widths cimport divide_up, has_bit, node_t, row_t


cdef extern from "vectors.h":
    # A number at each of four points. Cython takes it for one double, and C does its arithmetic on all four.
    # It must never be cast to, so a plain number is added to `zero` or multiplied, and not assigned or divided.
    ctypedef double quad_t "bc_four_doubles"

cdef enum:
    POINTS = 4
    ROWS = 64                           # few enough that a walk's lowest levels stay in the first-level cache
    NO_NODE = -1
    SPLIT_NANOSECONDS = 3               # for one row and one walk
    BATCH_NANOSECONDS = 20_000_000      # for one block of rows and one batch of trees
    SIGNAL_NANOSECONDS = 100_000_000    # between looks for Ctrl-C

cdef enum Way:
    # A row is astray if a split above, on the same feature, sent it elsewhere.
    LEFT, RIGHT, ASTRAY


cdef struct ShapNode:
    double threshold
    double fraction            # of the branch into this node, times those of the branches above on the same feature
    int32_t slot            # the feature's place among those in use, or LEAF
    int32_t category_set, grouping
    node_t left, parent
    node_t earlier          # where the nearest branch above on this split's feature leads, or NO_NODE
    int32_t depth
    uint8_t side, missing_left

cdef ShapNode example_node
NODE = np.asarray(<ShapNode[:1]>&example_node).dtype


cdef struct ShapLevel:
    # What a walk keeps for the nodes at one depth, which are the two children of one split.
    quad_t flows[2][ROWS]   # by side: the reach on the way down, and Σ value · reach on the way up
    quad_t credits[3][2]    # by way and side: the part of that sum which goes to the split's feature
    uint8_t ways[ROWS]


cdef struct Walk:
    const ShapNode* nodes
    const double* values
    const uint8_t* category_sets
    const uint8_t* groupings
    const quad_t* chances
    row_t n_rows
    ShapLevel* levels
    double* columns         # by slot and row
    quad_t* sums            # the same


@cython.final
cdef class TreeShap:
    """Takes validated `Trees`, and for each node its fraction of its parent's rows.

    `means` has a row for each tree: its expected values.
    """

    cdef readonly object means
    cdef ShapNode[::1] nodes
    cdef double[:, ::1] values                  # by part and node. NaN above leaves that differ
    cdef const Py_ssize_t[::1] tree_starts, slot_features
    cdef const uint8_t[::1] category_sets, groupings
    cdef Py_ssize_t[::1] n_walks                # by tree
    cdef const Py_ssize_t[::1] first_points     # by tree
    cdef const double[:, ::1] rules             # the points, and their weights
    cdef Py_ssize_t n_levels

    def __init__(self, trees, const double[::1] fractions):
        splits = trees.feature != LEAF
        self.slot_features = features = np.unique(trees.feature[splits]).astype(np.intp)
        self.nodes = nodes = np.zeros(len(splits), NODE)
        nodes["slot"] = np.where(splits, np.searchsorted(features, trees.feature), LEAF)
        for name in ("threshold", "category_set", "grouping", "left", "missing_left"):
            nodes[name] = getattr(trees, name)
        self.tree_starts = trees.tree_starts.astype(np.intp)
        self.category_sets, self.groupings = trees.category_sets, trees.groupings
        self.values, self.n_walks = trees.value.T.copy(), np.empty(trees.n_trees, np.intp)
        self.means = np.empty((trees.n_trees, self.values.shape[0]))

        cdef double[::1] scratch = np.empty(np.diff(trees.tree_starts).max(initial=0))
        cdef Py_ssize_t[::1] counts = np.empty(scratch.shape[0], np.intp)
        cdef Py_ssize_t tree, part, first, n_nodes, n_features
        for tree in range(trees.n_trees):
            first, n_nodes = self.tree_starts[tree], self.tree_starts[tree + 1] - self.tree_starts[tree]
            n_features = trace_paths(&self.nodes[first], n_nodes, &fractions[first], &counts[0])
            self.n_walks[tree] = divide_up(n_features, 2 * POINTS)
            for part in range(self.values.shape[0]):
                self.means[tree, part] = merge_leaves(
                    &self.nodes[first], n_nodes, &fractions[first], &self.values[part, first], &scratch[0]
                )
            PyErr_CheckSignals()
        self.n_levels = nodes["depth"].max(initial=0) + 1
        sizes, rule_of_tree = np.unique(POINTS * np.asarray(self.n_walks), return_inverse=True)
        self.rules = np.hstack([np.empty((2, 0)), *map(gauss_legendre, sizes.tolist())])
        self.first_points = (np.cumsum(sizes) - sizes)[rule_of_tree]

    def add_values(self, NumericReader cells, double[:, :, ::1] result, int n_threads):
        """Add every tree's SHAP values to `result`, which is shaped (rows, features, outputs)."""
        cdef Py_ssize_t output, width = self.values.shape[0], trees_per_round = result.shape[2] // width
        cdef ShapJob job = ShapJob(self, cells, result, min(n_threads, max(divide_up(cells.n_rows, ROWS), 1)))
        costs = np.diff(self.tree_starts) // 2 * np.asarray(self.n_walks) * SPLIT_NANOSECONDS
        for output in range(result.shape[2]):
            # The batches depend on the model alone, so a row's sums are rounded alike in every call.
            trees = np.arange(output // width, len(costs), trees_per_round)
            batch_of_tree = np.cumsum(costs[trees]) * ROWS // BATCH_NANOSECONDS
            for batch in np.split(trees, np.flatnonzero(np.diff(batch_of_tree)) + 1):
                job.run_batch(batch, output, costs[batch].sum() + SPLIT_NANOSECONDS * self.slot_features.shape[0])

    cdef void add_tree(self, Py_ssize_t tree, Py_ssize_t part, Walk* walk) noexcept nogil:
        cdef Py_ssize_t number, point
        cdef row_t row
        walk.nodes, walk.values = &self.nodes[self.tree_starts[tree]], &self.values[part, self.tree_starts[tree]]
        for number in range(self.n_walks[tree]):
            point = self.first_points[tree] + number * POINTS
            walk.chances = <const quad_t*>&self.rules[0, point]
            for row in range(walk.n_rows):
                walk.levels[0].flows[0][row] = (<const quad_t*>&self.rules[1, point])[0]
            walk_tree(walk)


cdef Py_ssize_t trace_paths(
    ShapNode* nodes, node_t n_nodes, const double* fractions, Py_ssize_t* n_above
) noexcept nogil:
    """Tell each node of a tree what lies above it, and return the most features on a path. `n_above` is scratch."""
    cdef node_t number, above, child
    cdef Py_ssize_t side, most = 0
    cdef ShapNode* node
    n_above[0] = 0
    for number in range(n_nodes):
        node = &nodes[number]
        if node.slot == LEAF:
            most = max(most, n_above[number])
            continue
        above = number
        while above and nodes[nodes[above].parent].slot != node.slot:
            above = nodes[above].parent
        node.earlier = above if above else NO_NODE
        for side in range(2):
            child = node.left + side
            nodes[child].parent, nodes[child].depth, nodes[child].side = number, node.depth + 1, side
            nodes[child].fraction = fractions[child] * (nodes[above].fraction if above else 1)
            n_above[child] = n_above[number] + (not above)
    return most


cdef double merge_leaves(
    const ShapNode* nodes, node_t n_nodes, const double* fractions, double* values, double* means
) noexcept nogil:
    """Give a split the value that all its leaves share, or NaN, and return the tree's mean. `means` is scratch.

    For any one class, most of a classification tree is such a run of zeros, and a walk need not enter it.
    """
    cdef node_t number, left
    for number in reversed(range(n_nodes)):
        left = nodes[number].left
        if nodes[number].slot == LEAF:
            means[number] = values[number]
        else:
            means[number] = fractions[left] * means[left] + fractions[left + 1] * means[left + 1]
            values[number] = values[left] if values[left] == values[left + 1] else NAN
    return means[0]


cdef void walk_tree(const Walk* walk) noexcept nogil:
    """Depth first, and without recursion, since a tree may be deeper than a thread's stack."""
    cdef node_t number = 0
    while True:
        while isnan(walk.values[number]):
            find_ways(walk, &walk.nodes[number])
            descend(walk, &walk.nodes[number])
            number = walk.nodes[number].left
        while walk.nodes[number].side == RIGHT:
            number = walk.nodes[number].parent
            ascend(walk, &walk.nodes[number])
        if number == 0:
            return
        number += 1


cdef inline void find_ways(const Walk* walk, const ShapNode* node) noexcept nogil:
    # The loops of bytes run over a whole block, since with a known count they are a few vector instructions.
    cdef const double* column = walk.columns + <Py_ssize_t>node.slot * ROWS
    cdef const uint8_t* earlier_ways
    cdef uint8_t ways[ROWS]
    cdef uint8_t earlier_side, group
    cdef double threshold = node.threshold
    cdef row_t row
    if node.grouping >= 0:
        for row in range(ROWS):
            group = walk.groupings[node.grouping + <Py_ssize_t>column[row]]
            ways[row] = not has_bit(walk.category_sets + node.category_set, group)
    elif node.category_set >= 0:
        for row in range(ROWS):
            ways[row] = not has_bit(walk.category_sets + node.category_set, <Py_ssize_t>column[row])
    elif node.missing_left:
        for row in range(ROWS):
            ways[row] = column[row] > threshold
    else:
        for row in range(ROWS):
            ways[row] = not column[row] <= threshold
    if node.earlier != NO_NODE:
        earlier_ways, earlier_side = walk.levels[walk.nodes[node.earlier].depth].ways, walk.nodes[node.earlier].side
        for row in range(ROWS):
            ways[row] = ways[row] if earlier_ways[row] == earlier_side else <uint8_t>ASTRAY
    walk.levels[node.depth + 1].ways = ways


cdef inline void descend(const Walk* walk, const ShapNode* node) noexcept nogil:
    """Give each child its reach, or a leaf its value times that."""
    cdef ShapLevel* below = &walk.levels[node.depth + 1]
    cdef const quad_t* reaches = walk.levels[node.depth].flows[node.side]
    cdef double fraction, value, old_fraction = 1 if node.earlier == NO_NODE else walk.nodes[node.earlier].fraction
    cdef quad_t known = walk.chances[0], unknown = 1 - known, zero = known - known, factor, reach
    cdef quad_t undo = 1 / (unknown * old_fraction + known), old_credit = (1 - old_fraction) * undo
    cdef quad_t ratios[3][2]
    cdef Py_ssize_t side, way
    cdef row_t row
    for side in range(2):
        fraction, value = walk.nodes[node.left + side].fraction, walk.values[node.left + side]
        value = 1 if isnan(value) else value
        factor = unknown * fraction + known
        ratios[side][side] = factor * undo * value
        ratios[1 - side][side] = unknown * fraction * undo * value
        ratios[<int>ASTRAY][side] = zero + (fraction / old_fraction * value if old_fraction else 0)
        below.credits[side][side] = (1 - fraction) * (1 / factor) - old_credit
        below.credits[1 - side][side] = -1 / unknown - old_credit
        below.credits[<int>ASTRAY][side] = zero
    for row in range(walk.n_rows):
        way, reach = below.ways[row], reaches[row]
        below.flows[0][row] = reach * ratios[way][0]
        below.flows[1][row] = reach * ratios[way][1]


cdef inline void ascend(const Walk* walk, const ShapNode* node) noexcept nogil:
    """Add up the children's sums, and credit the split's feature."""
    cdef const ShapLevel* below = &walk.levels[node.depth + 1]
    cdef quad_t* flows = walk.levels[node.depth].flows[node.side]
    cdef quad_t* sums = walk.sums + <Py_ssize_t>node.slot * ROWS
    cdef quad_t left, right
    cdef Py_ssize_t way
    cdef row_t row
    for row in range(walk.n_rows):
        way, left, right = below.ways[row], below.flows[0][row], below.flows[1][row]
        sums[row] += left * below.credits[way][0] + right * below.credits[way][1]
        flows[row] = left + right


@cython.final
cdef class ShapJob(Job):
    """A task takes one block of rows through a batch of one output's trees."""

    cdef TreeShap shap
    cdef NumericReader cells
    cdef double[:, :, ::1] result
    cdef const Py_ssize_t[::1] trees
    cdef Py_ssize_t output, first_block
    cdef uint8_t[:, ::1] levels             # by thread, as are the next two
    cdef double[:, :, ::1] columns, sums

    def __init__(self, TreeShap shap, NumericReader cells, result, int n_threads):
        self.shap, self.cells, self.result = shap, cells, result
        self.levels = aligned_zeros((n_threads, shap.n_levels * sizeof(ShapLevel)), np.uint8)
        self.columns = aligned_zeros((n_threads, shap.slot_features.shape[0], ROWS), np.float64)
        self.sums = aligned_zeros((n_threads, shap.slot_features.shape[0], ROWS * POINTS), np.float64)

    cdef int run_batch(self, trees, Py_ssize_t output, int64_t nanoseconds_per_row) except -1:
        cdef Py_ssize_t n_blocks = divide_up(self.cells.n_rows, ROWS)
        cdef int n_threads = threads_worth_using(<double>self.cells.n_rows * nanoseconds_per_row, self.levels.shape[0])
        cdef Py_ssize_t blocks_per_call = n_threads * (1 + SIGNAL_NANOSECONDS // (1 + nanoseconds_per_row * ROWS))
        self.trees, self.output, self.first_block = trees, output, 0
        while self.first_block < n_blocks:
            with nogil:
                parallel_for(self, min(blocks_per_call, n_blocks - self.first_block), n_threads)
            PyErr_CheckSignals()
            self.first_block += blocks_per_call
        return 0

    cdef void run(self, Py_ssize_t task, int thread) noexcept nogil:
        cdef row_t row, start = (self.first_block + task) * ROWS
        cdef Py_ssize_t number, slot, feature, n_slots = self.shap.slot_features.shape[0]
        cdef const double* four
        cdef Walk walk
        walk.n_rows, walk.levels = min(<row_t>ROWS, self.cells.n_rows - start), <ShapLevel*>&self.levels[thread, 0]
        with cython.boundscheck(False):  # a model may have no sets, or no splits at all
            walk.category_sets, walk.groupings = &self.shap.category_sets[0], &self.shap.groupings[0]
            walk.columns, walk.sums = &self.columns[thread, 0, 0], <quad_t*>&self.sums[thread, 0, 0]
        memset(walk.sums, 0, n_slots * ROWS * sizeof(quad_t))
        for slot in range(n_slots):
            self.cells.read(self.shap.slot_features[slot], start, walk.n_rows, walk.columns + slot * ROWS)
        for number in range(self.trees.shape[0]):
            self.shap.add_tree(self.trees[number], self.output % self.shap.values.shape[0], &walk)
        for slot in range(n_slots):
            feature = self.shap.slot_features[slot]
            for row in range(walk.n_rows):
                four = &self.sums[thread, slot, row * POINTS]
                self.result[start + row, feature, self.output] += (four[0] + four[1]) + (four[2] + four[3])
