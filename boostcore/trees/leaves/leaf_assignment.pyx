"""Routes every row through a grown tree, to set its leaves from all of their residuals and to move the scores."""

import numpy as np

from boostcore.runtime.memory import aligned_zeros
from boostcore.trees.leaves.rerouting import reroute

from libc.math cimport copysign
from libc.stdint cimport int64_t, uint64_t

from boostcore.model.predict.routing cimport LEAF, BinColumns, BinnedNode, Router
from boostcore.numerics.elementary cimport nearest_integer
from boostcore.runtime.pool cimport RowJob
from boostcore.numerics.exact_sums cimport Reducer
from boostcore.runtime.vectors cimport add_looked_up, add_quad
from boostcore.runtime.widths cimport BLOCK_ROWS, node_t, row_t
from boostcore.trees.histogram.gradients cimport Gradients, hessian_units, in_bag, number_of
from boostcore.trees.histogram.gain cimport Penalties, in_units, shrunk_size

cdef enum:
    GRADIENT, HESSIAN, COUNT
    CELL_LENGTH = 4
    CUT_LEAF = -1


cdef class Routes(RowJob):
    """The leaf of every row under the tree last given to `follow`."""

    cdef BinColumns bins
    cdef Router router
    cdef node_t[::1] leaves
    cdef const node_t[::1] new_leaves   # by old leaf, while a pruned tree is being followed
    cdef int n_threads
    cdef bint is_routed
    cdef Gradients source
    cdef int64_t[:, :, ::1] cells       # by thread and leaf

    def __init__(self, BinColumns bins, int n_threads):
        self.bins, self.n_threads, self.new_leaves = bins, n_threads, None
        self.leaves = aligned_zeros((bins.n_rows,), np.int32)

    def follow(self, nodes):
        """Route the rows."""
        self.router, self.source, self.is_routed = Router(nodes), None, False
        self.run_over(self.bins.n_rows, 1.0, self.n_threads)
        self.is_routed = True

    def follow_and_sum(self, const BinnedNode[::1] nodes, Gradients source, partition=None, differs=None):
        """Route the rows, and return for each node the gradient, hessian and number of its rows in the bag.

        A `Partition` of all the rows into the tree's leaves saves the routing. `differs` marks any nodes at which it
        divided them by other bins than ours.
        """
        self.router, self.is_routed = Router(nodes), partition is not None
        if self.is_routed and differs is not None and differs.any():
            reroute(partition, self.bins, nodes, self.router.leaf_nodes, differs, self.leaves)
        elif self.is_routed:
            partition.write_leaves(self.router.leaf_nodes.shape[0], self.leaves)
        return self.sum_again(source)

    def follow_pruned_and_sum(self, const BinnedNode[::1] nodes, old_nodes, Gradients source):
        """The same for the last tree with some branches cut. `old_nodes` has the number that each node had in it."""
        cdef Router pruned = Router(nodes)
        new_leaf_of_node = np.full(self.router.nodes.shape[0], CUT_LEAF, np.int32)
        new_leaf_of_node[old_nodes[pruned.leaf_nodes]] = np.arange(len(pruned.leaf_nodes))
        self.router, self.is_routed, self.new_leaves = pruned, False, new_leaf_of_node[self.router.leaf_nodes]
        try:
            return self.sum_again(source)
        finally:
            self.new_leaves = None

    def sum_again(self, Gradients source):
        """The same for the tree that was last followed."""
        if source.gradients.shape[0] != self.bins.n_rows:
            raise ValueError(f"There are {source.gradients.shape[0]} gradients for {self.bins.n_rows} rows.")
        self.source = source
        cdef const BinnedNode[::1] nodes = self.router.nodes
        cdef const Py_ssize_t[::1] leaf_nodes = self.router.leaf_nodes
        # Two spare cells keep the threads a cache line apart.
        self.cells = aligned_zeros((self.n_threads, leaf_nodes.shape[0] + 2, CELL_LENGTH), np.int64)
        self.run_over(self.bins.n_rows, 1.0 if self.is_routed else 2.0, self.n_threads)
        self.is_routed = True

        cdef Reducer reducer = Reducer(self.n_threads, 3 * nodes.shape[0])
        cdef Py_ssize_t thread, leaf, node, field
        for thread in range(self.n_threads):
            for leaf in range(leaf_nodes.shape[0]):
                for field in range(3):
                    reducer.parts[thread, 3 * leaf_nodes[leaf] + field] = self.cells[thread, leaf, field]
        result = reducer.complete(self.source.comm).reshape(nodes.shape[0], 3)
        cdef double[:, ::1] sums = result
        sum_upwards(nodes, sums)
        for node in range(nodes.shape[0]):
            sums[node, <int>GRADIENT] /= source.gradient_summary.fine_scale
            sums[node, <int>HESSIAN] /= source.hessian_summary.fine_scale
        return result

    cdef void run_block(self, row_t start, row_t n_rows, int thread) noexcept nogil:
        if not (self.is_routed or (self.new_leaves is not None and self.renumber(&self.leaves[start], n_rows))):
            self.router.route(0, self.bins.columns, start, n_rows, &self.leaves[start])
        if self.source is not None:
            sum_leaves(self.source, start, n_rows, &self.leaves[start], &self.cells[thread, 0, 0])

    cdef bint renumber(self, node_t* leaves, row_t n_rows) noexcept nogil:
        """Return whether that was enough. Few rows were in a branch that is cut, and only their blocks need routing."""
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
