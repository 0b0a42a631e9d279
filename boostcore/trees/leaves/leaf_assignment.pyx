"""Routes every row through a grown tree, to set its leaves from all of their residuals and to move the scores."""

import numpy as np

from boostcore.runtime.stages import run_stages
from boostcore.trees.leaves.row_leaves import ScoreUpdate

from libc.stdint cimport uint8_t
from libc.string cimport memcpy

from boostcore.model.predict.router cimport Router
from boostcore.model.predict.routing cimport LEAF, BinColumns, BinnedNode, bins_from
from boostcore.runtime.pool cimport Job, parallel_for, threads_worth_using
from boostcore.runtime.stages cimport Stage
from boostcore.runtime.vectors cimport separate_rows, test_bits
from boostcore.runtime.widths cimport BLOCK_ROWS, SET_BYTES, bin_t, node_t, page_row_t, row_t
from boostcore.trees.histogram.binned_matrix cimport gather
from boostcore.trees.histogram.gradients cimport Gradients
from boostcore.trees.histogram.partition cimport Partition, Span, list_left_bins
from boostcore.trees.leaves.leaf_sums cimport LeafSums
from boostcore.trees.leaves.row_leaves cimport RowLeaves

cdef enum:
    CUT_LEAF = -1


cdef class LeafAssignment(Stage):
    """Routes the rows of `bins`. Its `leaves` are those of the tree that it was last given."""

    cdef readonly RowLeaves leaves
    cdef readonly LeafSums sums
    cdef BinColumns bins
    cdef Router router
    cdef Rerouter rerouter

    def __init__(self, BinColumns bins, int n_threads):
        self.bins, self.leaves = bins, RowLeaves(bins.n_rows, n_threads)
        self.sums, self.n_rows, self.nanoseconds_per_row = LeafSums(self.leaves), bins.n_rows, 1.0

    def add_tree(self, nodes, values, scores):
        """Route the rows, and add to their scores the values of their nodes, as a `ScoreUpdate` does."""
        self.start_tree(Router(nodes))
        run_stages([self, ScoreUpdate(self.leaves, values, scores)], self.leaves.n_threads)

    def assign_and_sum(self, nodes, Gradients source, partition=None, differs=None):
        """Route the rows, and return for each node the gradient, hessian and number of its rows in the bag.

        A `Partition` of all the rows into the tree's leaves saves the routing. `differs` comes with it, and marks the
        columns in which it has other bins than ours.
        """
        self.start_tree(Router(nodes, in_masks=partition is None))
        self.sums.start(self.router.nodes, source)
        if partition is not None:
            if self.rerouter is None or partition is not self.rerouter.partition:
                self.rerouter = Rerouter(partition, self.bins, differs, self.leaves)
            self.rerouter.reroute(self.router.nodes, self.leaves.leaf_nodes)
        run_stages([self, self.sums] if partition is None else [self.sums], self.sums.n_threads)
        return self.sums.finish(None)

    def assign_pruned_and_sum(self, nodes, old_nodes):
        """Do the same for the last tree with some branches cut. `old_nodes` has each node's number in that tree."""
        cdef Reassignment moves = Reassignment()
        old_leaf_nodes, self.router = self.router.leaf_nodes, Router(nodes)
        new_leaf_of_node = np.full(self.leaves.n_nodes, CUT_LEAF, np.int32)
        new_leaf_of_node[old_nodes[self.router.leaf_nodes]] = np.arange(len(self.router.leaf_nodes))
        moves.assignment, moves.new_leaves = self, new_leaf_of_node[old_leaf_nodes]
        moves.n_rows, moves.nanoseconds_per_row = self.n_rows, 1.0
        # Not `start_tree`, since the rows' leaves are rewritten in place and must keep their width.
        self.leaves.leaf_nodes, self.leaves.n_nodes = self.router.leaf_nodes, len(nodes)
        self.sums.start(self.router.nodes, self.sums.source)
        run_stages([moves], self.sums.n_threads)
        return self.sums.finish(self.sums.whole_sums[old_nodes])

    cdef int start_tree(self, Router router) except -1:
        self.router = router
        self.leaves.start_tree(router.leaf_nodes, router.nodes.shape[0])
        return 0

    cdef void run_block(self, row_t start, row_t n_rows, int thread) noexcept nogil:
        cdef node_t leaves[BLOCK_ROWS]
        self.router.route(self.bins.columns, start, n_rows, leaves)
        self.leaves.write(start, n_rows, leaves)


cdef class Reassignment(Stage):
    """Gives the rows their leaves in a pruned tree. Only those of the leaves that were cut off are summed again."""

    cdef LeafAssignment assignment
    cdef const node_t[::1] new_leaves       # by old leaf

    cdef void run_block(self, row_t start, row_t n_rows, int thread) noexcept nogil:
        cdef node_t room[BLOCK_ROWS]
        cdef node_t leaves[BLOCK_ROWS]
        cdef const node_t* old_leaves = self.assignment.leaves.read(start, n_rows, room)
        cdef const node_t* new_leaves = &self.new_leaves[0]
        cdef node_t lowest = 0, left_out = self.assignment.leaves.leaf_nodes.shape[0]
        cdef row_t row
        for row in range(n_rows):
            leaves[row] = new_leaves[old_leaves[row]]
            lowest = min(lowest, leaves[row])
        if lowest != CUT_LEAF:
            self.assignment.leaves.write(start, n_rows, leaves)
            return
        self.assignment.run_block(start, n_rows, thread)
        cdef const node_t* routed = self.assignment.leaves.read(start, n_rows, room)
        for row in range(n_rows):
            leaves[row] = routed[row] if leaves[row] == CUT_LEAF else left_out
        self.assignment.sums.add_block(start, n_rows, leaves, thread)


cdef class Rerouter(Job):
    """Fills `leaves` from the partition that grew a tree on all the rows, which is faster than to route them afresh.

    A split on a column that `differs` was judged by other bins than the model's `bins`. Above such a split the
    partition is right, so only the rows that reach it are divided again.
    """

    cdef Partition partition
    cdef BinColumns bins
    cdef const uint8_t[::1] differs
    cdef const BinnedNode[::1] nodes
    cdef RowLeaves leaves
    cdef node_t[::1] leaf_of_node
    cdef uint8_t[::1] divides           # by node: whether it, or a split above it, is on a column that differs
    cdef uint8_t[:, ::1] left_bins      # by node
    cdef Span[:, ::1] spans             # by thread and node

    def __init__(self, Partition partition, BinColumns bins, differs, leaves):
        n_nodes = 2 * partition.spans.shape[0] - 1
        self.partition, self.bins, self.differs, self.leaves = partition, bins, differs, leaves
        self.leaf_of_node, self.divides = np.zeros(n_nodes, np.int32), np.zeros(n_nodes, np.uint8)
        self.left_bins = np.empty((n_nodes, SET_BYTES), np.uint8)
        self.spans = np.empty((partition.n_threads, n_nodes), partition.spans.base.dtype)

    cdef reroute(self, const BinnedNode[::1] nodes, const Py_ssize_t[::1] leaf_nodes):
        """Give each row the place in `leaf_nodes` of the node that it ends in. This spoils the partition."""
        if nodes.shape[0] > self.divides.shape[0] or self.leaves.n_rows != self.partition.sample.n_rows:
            raise ValueError(f"The partition is not one of {self.leaves.n_rows} rows into {len(leaf_nodes)} leaves.")
        cdef Py_ssize_t leaf, node
        cdef double nanoseconds = self.bins.n_rows
        self.nodes, self.divides[0] = nodes, False
        for leaf in range(leaf_nodes.shape[0]):
            self.leaf_of_node[leaf_nodes[leaf]] = leaf
        for node in range(nodes.shape[0]):
            if nodes[node].column == LEAF:
                continue
            self.divides[node] |= self.differs[nodes[node].column]
            self.divides[nodes[node].left] = self.divides[nodes[node].left + 1] = self.divides[node]
            if self.divides[node]:
                list_left_bins(&nodes[node], &self.left_bins[node, 0])
                nanoseconds = 4.0 * self.bins.n_rows
        with nogil:
            parallel_for(self, self.partition.spans.shape[1], threads_worth_using(nanoseconds, self.spans.shape[0]))

    cdef void run(self, Py_ssize_t page, int thread) noexcept nogil:
        """Within a page, the rows under any node lie side by side."""
        cdef row_t count, middle, page_rows = self.partition.sample.bins.page_rows, page_start = page * page_rows
        cdef page_row_t* rows = &self.partition.sample.rows[page_start]
        cdef page_row_t* spare_rows = &self.partition.spare_rows[thread, 0]
        cdef Span* spans = &self.spans[thread, 0]
        cdef const bin_t* bins
        cdef node_t node, left, leaf
        for node in reversed(range(self.nodes.shape[0])):
            left = self.nodes[node].left
            if self.nodes[node].column == LEAF:
                spans[node] = self.partition.spans[self.leaf_of_node[node], page]
            else:
                spans[node] = Span(spans[left].start, spans[left + 1].stop)
        for node in range(self.nodes.shape[0]):
            left, leaf = self.nodes[node].left, self.leaf_of_node[node]
            if self.nodes[node].column == LEAF:
                count = spans[node].stop - spans[node].start
                self.leaves.put_in_leaf(page_start, rows + spans[node].start, count, leaf)
            elif self.divides[node]:
                bins = bins_from(
                    &self.bins.columns[self.nodes[node].column], page_start, page_rows,
                    &self.partition.spare_bins[thread, 0],
                )
                middle = divide(bins, &self.left_bins[node, 0], rows, spans[node], spare_rows)
                spans[left], spans[left + 1] = Span(spans[node].start, middle), Span(middle, spans[node].stop)


cdef row_t divide(
    const bin_t* bins, const uint8_t* left_bins, page_row_t* rows, Span span, page_row_t* spare_rows
) noexcept nogil:
    """Bring the span's rows that go left to its front, and return where the others start."""
    cdef bin_t own_bins[BLOCK_ROWS]
    cdef uint8_t stays[BLOCK_ROWS]
    cdef row_t count, start = span.start, middle = span.start
    while start < span.stop:
        count = min(<row_t>BLOCK_ROWS, span.stop - start)
        gather(bins, rows + start, count, own_bins)
        test_bits(left_bins, own_bins, count, stays)
        middle += separate_rows(rows + start, stays, count, rows + middle, spare_rows + (start - middle))
        start += count
    memcpy(rows + middle, spare_rows, (span.stop - middle) * sizeof(page_row_t))
    return middle
