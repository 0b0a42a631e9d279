"""Finds the leaf of every row in a block of binned rows. Refitting and prediction both come through here.

A tree is replayed as the steps that grew it. All rows start in leaf 0, and each step moves some rows of one leaf
to a new leaf. With leaves numbered in one byte, a step is a compare and a blend on whole vectors of rows,
and one such pass takes a run of leaves that share a rule, as those of a symmetric tree do.
"""

import numpy as np

cimport cython
from libc.stdint cimport int8_t, int32_t, uint8_t
from libc.string cimport memcmp, memset

from boostcore.runtime.vectors cimport test_bits
from boostcore.runtime.widths cimport BLOCK_ROWS, SET_BYTES, bin_t, has_bit, node_t, row_t

cdef enum:
    BYTE_LEAVES = 256

cdef struct Run:
    # Rows of `n_sources` leaves from `source` on, whose bins are not from low to low + span, move up by `distance`.
    uint8_t source, n_sources, distance, low, span

cdef BinnedNode example_node
BINNED_NODE = np.asarray(<BinnedNode[:1]>&example_node).dtype
MAX_ROUTED_LEAVES = BYTE_LEAVES


cdef class BinColumns:
    """A `BinTable` of bytes, as compiled loops read it."""

    def __init__(self, table):
        cdef const Py_ssize_t[::1] starts = table.starts
        cdef const int32_t[::1] rows = table.rows
        cdef const bin_t[::1] bins = table.bins, zero_bins = table.zero_bins
        cdef Py_ssize_t column, start
        self.table, self.whole, self.n_columns, self.n_rows = table, {}, table.n_columns, table.n_rows
        self.storage = bytearray(self.n_columns * sizeof(BinColumn))
        self.columns = <BinColumn*><char*>self.storage
        for column in range(self.n_columns):
            start = starts[column]
            with cython.boundscheck(False):  # there may be no stored cells
                self.columns[column] = BinColumn(
                    &bins[0] + start, True, zero_bins[column], &rows[0] + start, starts[column + 1] - start
                )
        for column, array in table.dense.items():
            BinColumns.replace(self, column, array)

    def replace(self, Py_ssize_t column, array):
        cdef const bin_t[::1] bins = array
        if bins.shape[0] != self.n_rows:
            raise ValueError(f"The columns differ in length: {bins.shape[0]} and {self.n_rows}.")
        self.whole[column] = array
        with cython.boundscheck(False):  # a process may have no rows
            self.columns[column] = BinColumn(&bins[0], False, 0, NULL, 0)


cdef class Router:
    """Well-formed trees, whose nodes start at `tree_starts`, as steps. `leaf_nodes` gives the node of each leaf."""

    def __init__(self, const BinnedNode[::1] nodes, tree_starts=None):
        self.nodes = nodes
        self.tree_starts = np.array([0, nodes.shape[0]] if tree_starts is None else tree_starts, np.intp)
        cdef Py_ssize_t tree, first_node, n_trees = self.tree_starts.shape[0] - 1
        self.storage = bytearray((self.first_leaf(n_trees) - n_trees + 1) * sizeof(RouteStep))
        self.steps = <RouteStep*><char*>self.storage
        self.leaf_nodes = np.empty(self.first_leaf(n_trees), np.intp)
        cdef Py_ssize_t[::1] leaf_nodes = self.leaf_nodes
        cdef node_t[:, ::1] origins = np.empty((nodes.shape[0], 2), np.int32)
        for tree in range(n_trees):
            first_node = self.tree_starts[tree]
            plan_steps(
                nodes[first_node:self.tree_starts[tree + 1]], first_node, origins,
                self.steps + self.first_leaf(tree) - tree, &leaf_nodes[self.first_leaf(tree)],
            )

    cdef Py_ssize_t first_leaf(self, Py_ssize_t tree) noexcept nogil:
        # A tree of n nodes has (n + 1) / 2 leaves, and one step fewer.
        return (self.tree_starts[tree] + tree) // 2

    cdef void route(
        self, Py_ssize_t tree, const BinColumn* columns, row_t start, row_t n_rows, node_t* leaves
    ) noexcept nogil:
        cdef const RouteStep* steps = self.steps + self.first_leaf(tree) - tree
        cdef node_t n_steps = self.first_leaf(tree + 1) - self.first_leaf(tree) - 1
        if n_steps < BYTE_LEAVES:
            replay(steps, n_steps, columns, start, n_rows, leaves)
        else:
            descend(steps, columns, start, n_rows, leaves)


cdef void plan_steps(
    const BinnedNode[::1] nodes, Py_ssize_t first_node, node_t[:, ::1] origins, RouteStep* steps, Py_ssize_t* leaf_nodes
) noexcept nogil:
    """`origins` is scratch: for each node, the leaf that holds its rows, and the step that made it."""
    cdef node_t number, leaf, maker, side, place
    cdef const BinnedNode* node
    cdef RouteStep* step
    origins[0, 0] = 0
    for number in range(nodes.shape[0]):
        node, leaf = &nodes[number], origins[number, 0]
        if node.column == LEAF:
            leaf_nodes[leaf] = first_node + number
            continue
        place = node.left // 2
        if number > 0:
            maker = origins[number, 1]
            steps[maker].next_step[leaf != steps[maker].source] = place
        step = &steps[place]
        step.column, step.source = node.column, leaf
        # The missing bin is 0, so leaving it out of the range sends it right.
        step.low = not node.missing_left
        step.span = node.bin - step.low
        step.left_categories = NULL
        if node.is_set:
            step.left_categories = &node.left_categories[0]
        for side in range(2):
            step.next_step[side] = LEAF
            origins[node.left + side, 0] = place + 1 if side else leaf
            origins[node.left + side, 1] = place
    find_runs(steps, nodes.shape[0] // 2)


cdef void find_runs(RouteStep* steps, node_t n_steps) noexcept nogil:
    cdef node_t number, first = 0
    for number in range(n_steps):
        # A run may not reach the leaves that it makes itself.
        if not (
            steps[number].source == steps[first].source + number - first and steps[number].source <= first
            and have_one_rule(&steps[first], &steps[number])
        ):
            first = number
        steps[first].n_alike = number + 1 - first


cdef inline bint have_one_rule(const RouteStep* one, const RouteStep* other) noexcept nogil:
    if one.column != other.column:
        return False
    if one.left_categories != NULL and other.left_categories != NULL:
        return memcmp(one.left_categories, other.left_categories, SET_BYTES) == 0
    return one.left_categories == other.left_categories and one.low == other.low and one.span == other.span


cdef void replay(
    const RouteStep* steps, node_t n_steps, const BinColumn* columns, row_t start, row_t n_rows, node_t* leaves
) noexcept nogil:
    cdef uint8_t byte_leaves[BLOCK_ROWS]
    cdef uint8_t in_set[BLOCK_ROWS]
    cdef bin_t room[BLOCK_ROWS]
    cdef const bin_t* bins
    cdef uint8_t low, span
    cdef Run run
    cdef node_t number = 0
    cdef row_t row
    memset(byte_leaves, 0, BLOCK_ROWS)
    while number < n_steps:
        bins = bins_from(&columns[steps[number].column], start, n_rows, room)
        low, span = steps[number].low, steps[number].span
        if steps[number].left_categories != NULL:
            test_bits(steps[number].left_categories, bins, n_rows, in_set)
            bins, low, span = &in_set[0], 1, 254
        run = Run(steps[number].source, steps[number].n_alike, number + 1 - steps[number].source, low, span)
        # With a known count the pass is a handful of vector instructions, and no test.
        if n_rows == BLOCK_ROWS:
            move_run(run, bins, BLOCK_ROWS, byte_leaves)
        else:
            move_run(run, bins, n_rows, byte_leaves)
        number += run.n_sources
    for row in range(n_rows):
        leaves[row] = byte_leaves[row]


cdef inline void move_run(Run run, const bin_t* bins, row_t n_rows, uint8_t* leaves) noexcept nogil:
    # Before AVX-512 only signed bytes compare in one instruction, so both ranges are shifted to start at -128.
    cdef uint8_t leaf_shift = 128 - run.source, bin_shift = 128 - run.low
    cdef int8_t leaf_stop = run.n_sources - 128, last_bin = run.span - 128
    cdef uint8_t moves
    cdef row_t row
    for row in range(n_rows):
        moves = (<int8_t>(leaves[row] + leaf_shift) < leaf_stop) & (<int8_t>(bins[row] + bin_shift) > last_bin)
        leaves[row] += run.distance if moves else 0


cdef void descend(
    const RouteStep* steps, const BinColumn* columns, row_t start, row_t n_rows, node_t* leaves
) noexcept nogil:
    """For large trees: take every row one level down at a time, so that their loads overlap."""
    cdef node_t waiting_rows[BLOCK_ROWS]
    cdef node_t waiting_steps[BLOCK_ROWS]
    cdef const RouteStep* step
    cdef node_t row, number, i, n_left, n_waiting = n_rows
    cdef bin_t bin, room
    cdef bint moves
    for row in range(n_rows):
        waiting_rows[row], waiting_steps[row] = row, 0
    while n_waiting:
        n_left = 0
        for i in range(n_waiting):
            row, number = waiting_rows[i], waiting_steps[i]
            step = &steps[number]
            bin = bins_from(&columns[step.column], start + row, 1, &room)[0]
            if step.left_categories == NULL:
                moves = <bin_t>(bin - step.low) > step.span
            else:
                moves = not has_bit(step.left_categories, bin)
            leaves[row] = step.source + moves * (number + 1 - step.source)
            waiting_rows[n_left], waiting_steps[n_left] = row, step.next_step[moves]
            n_left += step.next_step[moves] != LEAF
        n_waiting = n_left
