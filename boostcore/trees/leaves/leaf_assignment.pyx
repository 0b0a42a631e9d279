"""Routes every row through a grown tree, to set its leaves from all of their residuals and to move the scores."""

import numpy as np

from boostcore.runtime.memory import aligned_zeros

from libc.math cimport copysign
from libc.stdint cimport int64_t, uint8_t, uint64_t
from libc.string cimport memcpy

from boostcore.model.predict.router cimport Router
from boostcore.model.predict.routing cimport LEAF, BinColumns, BinnedNode, bins_from
from boostcore.numerics.elementary cimport nearest_integer
from boostcore.runtime.pool cimport Job, RowJob, parallel_for, threads_worth_using
from boostcore.runtime.vectors cimport add_looked_up, add_quad, separate_rows, test_bits
from boostcore.runtime.widths cimport BLOCK_ROWS, SET_BYTES, bin_t, node_t, page_row_t, row_t
from boostcore.trees.histogram.binned_matrix cimport gather
from boostcore.trees.histogram.gain cimport Penalties, in_units, shrunk_size
from boostcore.trees.histogram.gradients cimport Gradients, hessian_units, in_bag, number_of
from boostcore.trees.histogram.partition cimport Partition, Span, list_left_bins

cdef enum:
    GRADIENT, HESSIAN, COUNT
    CELL_LENGTH = 4
    CUT_LEAF = -1


cdef class LeafAssignment(RowJob):
    """The leaf of every row under the tree last given to `assign`."""

    cdef BinColumns bins
    cdef Router router
    cdef Rerouter rerouter
    cdef node_t[::1] leaves
    cdef const node_t[::1] new_leaves   # by old leaf, while a pruned tree is being assigned
    cdef int n_threads
    cdef bint is_routed
    cdef Gradients source
    cdef int64_t[:, :, ::1] cells       # by thread and leaf

    def __init__(self, BinColumns bins, int n_threads):
        self.bins, self.n_threads, self.new_leaves = bins, n_threads, None
        self.leaves = aligned_zeros((bins.n_rows,), np.int32)

    def assign(self, nodes):
        """Route the rows."""
        self.router, self.source, self.is_routed = Router(nodes), None, False
        self.run_over(self.bins.n_rows, 1.0, self.n_threads)
        self.is_routed = True

    def assign_and_sum(self, const BinnedNode[::1] nodes, Gradients source, partition=None, differs=None):
        """Route the rows, and return for each node the gradient, hessian and number of its rows in the bag.

        A `Partition` of all the rows into the tree's leaves saves the routing. `differs` comes with it, and marks the
        columns in which it has other bins than ours.
        """
        self.router, self.is_routed = Router(nodes), partition is not None
        if self.is_routed:
            if self.rerouter is None or partition is not self.rerouter.partition:
                self.rerouter = Rerouter(partition, self.bins, differs, self.leaves)
            self.rerouter.reroute(nodes, self.router.leaf_nodes)
        return self.leaf_sums(source)

    def assign_pruned_and_sum(self, const BinnedNode[::1] nodes, old_nodes, Gradients source):
        """Do the same for the last tree with some branches cut. `old_nodes` has each node's number in that tree."""
        cdef Router pruned = Router(nodes)
        new_leaf_of_node = np.full(self.router.nodes.shape[0], CUT_LEAF, np.int32)
        new_leaf_of_node[old_nodes[pruned.leaf_nodes]] = np.arange(len(pruned.leaf_nodes))
        self.router, self.is_routed, self.new_leaves = pruned, False, new_leaf_of_node[self.router.leaf_nodes]
        try:
            return self.leaf_sums(source)
        finally:
            self.new_leaves = None

    def leaf_sums(self, Gradients source):
        """Return the same sums of any gradients, for the tree that was last assigned."""
        if source.gradients.shape[0] != self.bins.n_rows:
            raise ValueError(f"There are {source.gradients.shape[0]} gradients for {self.bins.n_rows} rows.")
        self.source = source
        cdef const BinnedNode[::1] nodes = self.router.nodes
        cdef const Py_ssize_t[::1] leaf_nodes = self.router.leaf_nodes
        # Two spare cells keep the threads a cache line apart.
        self.cells = aligned_zeros((self.n_threads, leaf_nodes.shape[0] + 2, CELL_LENGTH), np.int64)
        self.run_over(self.bins.n_rows, 1.0 if self.is_routed else 2.0, self.n_threads)
        self.is_routed = True

        cdef double[:, ::1] sums = np.zeros((nodes.shape[0], 3))
        cdef Py_ssize_t thread, leaf, node, field
        for thread in range(self.n_threads):
            for leaf in range(leaf_nodes.shape[0]):
                for field in range(3):
                    sums[leaf_nodes[leaf], field] += self.cells[thread, leaf, field]
        sums = source.comm.allreduce_sum(sums.base).copy()
        sum_upwards(nodes, sums)
        for node in range(nodes.shape[0]):
            sums[node, <int>GRADIENT] /= source.gradient_summary.fine_scale
            sums[node, <int>HESSIAN] /= source.hessian_summary.fine_scale
        return sums.base

    cdef void run_block(self, row_t start, row_t n_rows, int thread) noexcept nogil:
        if not (self.is_routed or (self.new_leaves is not None and self.renumber(&self.leaves[start], n_rows))):
            self.router.route(self.bins.columns, start, n_rows, &self.leaves[start])
        if self.source is not None:
            sum_leaves(self.source, start, n_rows, &self.leaves[start], &self.cells[thread, 0, 0])

    cdef bint renumber(self, node_t* leaves, row_t n_rows) noexcept nogil:
        """Give a block's rows their leaves in the pruned tree. Return False if one was cut off, and needs routing."""
        cdef const node_t* new_leaves = &self.new_leaves[0]
        cdef node_t lowest = 0
        cdef row_t row
        for row in range(n_rows):
            leaves[row] = new_leaves[leaves[row]]
            lowest = min(lowest, leaves[row])
        return lowest != CUT_LEAF

    def nodes(self):
        """Return the node of each row."""
        return self.router.leaf_nodes.take(self.leaves)

    def add_values(self, values, double[::1] scores):
        """Add to each row's score the value of its node."""
        if scores.shape[0] != self.bins.n_rows:
            raise ValueError(f"There are {scores.shape[0]} scores for {self.bins.n_rows} rows.")
        cdef ScoreUpdate job = ScoreUpdate()
        job.leaves, job.values, job.scores = self.leaves, values[self.router.leaf_nodes], scores
        job.run_over(self.bins.n_rows, 0.5, self.n_threads)


cdef class Rerouter(Job):
    """Fills `leaves` from the partition that grew a tree on all the rows, which is faster than to route them afresh.

    A split on a column that `differs` was judged by other bins than the model's `bins`. Above such a split the
    partition is right, so only the rows that reach it are divided again.
    """

    cdef Partition partition
    cdef BinColumns bins
    cdef const uint8_t[::1] differs
    cdef const BinnedNode[::1] nodes
    cdef node_t[::1] leaves, leaf_of_node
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
        if nodes.shape[0] > self.divides.shape[0] or self.leaves.shape[0] != self.partition.sample.n_rows:
            raise ValueError(f"The partition is not one of {len(self.leaves)} rows into {len(leaf_nodes)} leaves.")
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
        cdef row_t place, middle, page_rows = self.partition.sample.bins.page_rows, page_start = page * page_rows
        cdef page_row_t* rows = &self.partition.sample.rows[page_start]
        cdef page_row_t* spare_rows = &self.partition.spare_rows[thread, 0]
        cdef node_t* leaves = &self.leaves[page_start]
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
                for place in range(spans[node].start, spans[node].stop):
                    leaves[rows[place]] = leaf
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


cpdef void sum_upwards(const BinnedNode[::1] nodes, double[:, ::1] sums) noexcept:
    """Give each split, in place, the sums of its children."""
    cdef Py_ssize_t node, field
    for node in range(nodes.shape[0] - 1, -1, -1):
        if nodes[node].column != LEAF:
            for field in range(sums.shape[1]):
                sums[node, field] = sums[nodes[node].left, field] + sums[nodes[node].left + 1, field]


cdef void sum_leaves(Gradients source, row_t start, row_t n_rows, const node_t* leaves, int64_t* cells) noexcept nogil:
    cdef const double* gradients = &source.gradients[start]
    cdef const double* hessians = &source.hessians[start]
    cdef double gradient_scale = source.gradient_summary.fine_scale, hessian_scale = source.hessian_summary.fine_scale
    cdef double subsample = source.subsample
    cdef uint64_t bag_key = source.bag_key
    cdef int64_t units[BLOCK_ROWS][CELL_LENGTH]
    cdef int64_t visible
    cdef row_t row
    for row in range(n_rows):
        visible = in_bag(bag_key, subsample, number_of(source.numbers, start + row)) if subsample < 1 else 1
        units[row][<int>GRADIENT] = nearest_integer(gradients[row] * gradient_scale) & -visible
        units[row][<int>HESSIAN] = hessian_units(hessians[row] * hessian_scale) & -visible
        units[row][<int>COUNT] = visible
        units[row][CELL_LENGTH - 1] = 0
    for row in range(n_rows):
        add_quad(cells + CELL_LENGTH * <Py_ssize_t>leaves[row], units[row])


cdef class ScoreUpdate(RowJob):
    cdef const node_t[::1] leaves
    cdef const double[::1] values
    cdef double[::1] scores

    cdef void run_block(self, row_t start, row_t n_rows, int thread) noexcept nogil:
        add_looked_up(&self.values[0], self.values.shape[0], &self.leaves[start], n_rows, &self.scores[start])


def newton_steps(const double[:, ::1] sums, Penalties penalties, double learning_rate, double max_step):
    """Return each node's value: `learning_rate` times the step that minimises its penalised quadratic, bounded."""
    result = np.zeros(sums.shape[0])
    cdef double[::1] values = result
    cdef double gradient, step
    cdef Py_ssize_t node
    for node in range(sums.shape[0]):
        gradient = sums[node, <int>GRADIENT]
        if shrunk_size(gradient, penalties.l1) > 0:
            step = shrunk_size(gradient, penalties.l1) / (sums[node, <int>HESSIAN] + penalties.l2)
            values[node] = copysign(min(learning_rate * step, max_step), -gradient)
    return result


def undersized_nodes(const double[:, ::1] sums, Penalties penalties):
    """Return the nodes below the root that have too few rows or too little hessian."""
    cdef Penalties limits = in_units(penalties, 1, 1)
    cdef Py_ssize_t node
    return [
        node for node in range(1, sums.shape[0])
        if sums[node, <int>COUNT] < limits.min_rows or sums[node, <int>HESSIAN] < limits.min_hessian
    ]
