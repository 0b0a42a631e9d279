"""Sums the gradients and hessians of each leaf's rows, and turns the sums into Newton steps.

A *node's sums* are its gradient, its hessian and its count of rows, all of the bag alone. They are added as whole
numbers, so that it does not matter how the rows are divided into *parts*, each of which has its own cells.
"""

import numpy as np

from boostcore.runtime.memory import aligned_zeros

from libc.math cimport copysign
from libc.stdint cimport uint64_t
from libc.string cimport memset

from boostcore.model.predict.routing cimport LEAF
from boostcore.numerics.elementary cimport nearest_integer
from boostcore.runtime.machine cimport prefetch_far
from boostcore.runtime.pool cimport Job, parallel_for, threads_worth_using
from boostcore.runtime.vectors cimport add_pair
from boostcore.runtime.widths cimport BLOCK_ROWS, divide_up
from boostcore.trees.histogram.gain cimport Penalties, shrunk_size
from boostcore.trees.histogram.gradients cimport hessian_units, hessians_from, in_bag, number_of

cdef enum:
    CELL_LENGTH = 4
    # One for the rows that are left out, and two that keep the parts a cache line apart.
    SPARE_CELLS = 3
    # With fewer rows in a part for each leaf, its cells would take longer to add up than to fill.
    MIN_ROWS_PER_CELL = 8
    MERGE_NANOSECONDS = 3       # for a cell that another core wrote
    TASKS_PER_THREAD = 4
    LINE_ROWS = 8       # the doubles in a cache line

cdef struct BlockDerivatives:
    # Of a block of rows, with the scales that make them whole.
    const double* gradients
    const double* hessians
    double gradient_scale, hessian_scale


cdef class Cells(Job):
    """The leaves' sums in each part of the rows. Draining leaves them at zero, ready for the next tree."""

    def __init__(self):
        self.cells = np.zeros((0, 0, CELL_LENGTH), np.int64)

    cdef int reserve(self, Py_ssize_t n_parts, Py_ssize_t n_leaves) except -1:
        self.n_parts, self.n_leaves = n_parts, n_leaves
        if n_parts > self.cells.shape[0] or n_leaves + SPARE_CELLS > self.cells.shape[1]:
            shape = max(n_parts, self.cells.shape[0]), max(n_leaves + SPARE_CELLS, self.cells.shape[1]), CELL_LENGTH
            self.cells = aligned_zeros(shape, np.int64)
        return 0

    cdef void merge(self, Py_ssize_t first, Py_ssize_t n_parts, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
        """Move the cells from `start` to `stop` of some successive parts into the first of them."""
        cdef int64_t* total = &self.cells[first, start, 0]
        cdef int64_t* cells
        cdef Py_ssize_t i, part
        for part in range(first + 1, first + n_parts):
            cells = &self.cells[part, start, 0]
            for i in range((stop - start) * CELL_LENGTH):
                total[i] += cells[i]
                cells[i] = 0

    cdef void merge_all(self, int n_threads) noexcept:
        """Move every part into part 0. The threads divide the leaves."""
        self.n_tasks = threads_worth_using(MERGE_NANOSECONDS * (self.n_parts - 1) * self.n_leaves, n_threads)
        if self.n_tasks == 1:
            self.run(0, 0)
        else:
            with nogil:
                parallel_for(self, self.n_tasks, self.n_tasks)

    cdef void run(self, Py_ssize_t task, int thread) noexcept nogil:
        cdef Py_ssize_t n_cells = self.n_leaves + 1
        self.merge(0, self.n_parts, n_cells * task // self.n_tasks, n_cells * (task + 1) // self.n_tasks)

    cdef void drain(self, Py_ssize_t first, Py_ssize_t n_parts, RowLeaves leaves, double* sums) noexcept nogil:
        """Set the leaves' `sums`, which are by node, to what some successive parts come to."""
        cdef int64_t* total = &self.cells[first, 0, 0]
        cdef Py_ssize_t leaf, field
        self.merge(first, n_parts, 0, self.n_leaves + 1)
        for leaf in range(self.n_leaves):
            for field in range(N_SUMS):
                sums[leaves.leaf_nodes[leaf] * N_SUMS + field] = total[leaf * CELL_LENGTH + field]
        memset(total, 0, (self.n_leaves + 1) * CELL_LENGTH * sizeof(int64_t))


cdef class LeafSums(Stage):
    """The sums of one tree's gradients. Call `start`, run the stage on `n_threads`, and call `finish`."""

    def __init__(self, RowLeaves leaves):
        self.leaves, self.cells, self.n_rows, self.nanoseconds_per_row = leaves, Cells(), leaves.n_rows, 1.5

    cdef int start(self, const BinnedNode[::1] nodes, Gradients source) except -1:
        if source.gradients.shape[0] != self.n_rows:
            raise ValueError(f"There are {source.gradients.shape[0]} gradients for {self.n_rows} rows.")
        self.nodes, self.source, self.n_threads = nodes, source, count_parts(self.leaves, self.leaves.n_threads)
        return self.cells.reserve(self.n_threads, self.leaves.leaf_nodes.shape[0])

    cdef void run_block(self, row_t start, row_t n_rows, int thread) noexcept nogil:
        cdef node_t room[BLOCK_ROWS]
        self.add_block(start, n_rows, self.leaves.read(start, n_rows, room), thread)

    cdef void add_block(self, row_t start, row_t n_rows, const node_t* leaves, int thread) noexcept nogil:
        cdef node_t room[BLOCK_ROWS]
        cdef BlockDerivatives block = BlockDerivatives(
            &self.source.gradients[start], hessians_from(self.source, start),
            self.source.gradient_summary.fine_scale, self.source.hessian_summary.fine_scale,
        )
        leaves = within_bag(self.source, start, n_rows, leaves, self.cells.n_leaves, room)
        add_rows(block, n_rows, leaves, True, &self.cells.cells[thread, 0, 0])

    cdef finish(self, earlier_sums):
        """Return every node's sums. The leaves start from `earlier_sums`, which are whole, unless that is None."""
        cdef double[:, ::1] sums = np.zeros((self.nodes.shape[0], N_SUMS))
        self.cells.merge_all(self.n_threads)
        self.cells.drain(0, 1, self.leaves, &sums[0, 0])
        self.whole_sums = self.source.comm.allreduce_sum(sums.base)
        if earlier_sums is not None:
            self.whole_sums = self.whole_sums + earlier_sums
        sums = self.whole_sums.copy()
        unscale_upwards(
            &self.nodes[0], self.nodes.shape[0], &sums[0, 0],
            self.source.gradient_summary.fine_scale, self.source.hessian_summary.fine_scale,
        )
        return sums.base


cdef class VectorSteps(Job):
    """The Newton steps of every output, in the one tree that serves them all.

    `gradients` and `hessians` are shaped (outputs, rows), and `scales` has each output's two fine scales. All three
    are read afresh for each tree, which is the last one that `tree` summed, with its bag.
    A task sums one output over one part of the rows. The cells are then few, however many the threads are.
    """

    cdef LeafSums tree
    cdef RowLeaves leaves
    cdef const double[:, ::1] gradients, hessians, scales
    cdef Cells cells
    cdef Py_ssize_t n_parts
    cdef double[:, :, ::1] sums         # by output and node
    cdef double[:, ::1] steps           # by output and node
    cdef Penalties penalties
    cdef double learning_rate, max_step
    cdef bint is_summed, is_drained

    def __init__(
        self, LeafSums tree, gradients, hessians, scales, Penalties penalties, double learning_rate, double max_step
    ):
        if not gradients.shape == hessians.shape == (len(scales), tree.n_rows):
            raise ValueError("Gradients, hessians and scales must cover the same outputs, and the tree's rows.")
        self.tree, self.leaves, self.cells, self.sums = tree, tree.leaves, Cells(), np.zeros((0, 0, N_SUMS))
        self.gradients, self.hessians, self.scales = gradients, hessians, scales
        self.penalties, self.learning_rate, self.max_step = penalties, learning_rate, max_step

    def find(self):
        """Return the steps, shaped (nodes, outputs)."""
        cdef Py_ssize_t output, n_outputs = self.scales.shape[0], n_nodes = self.leaves.n_nodes
        comm, self.steps = self.tree.source.comm, np.empty((n_outputs, n_nodes))
        if n_nodes > self.sums.shape[1]:
            self.sums = np.zeros((n_outputs, n_nodes, N_SUMS))
        cdef int n_threads = threads_worth_using(1.5 * self.leaves.n_rows * n_outputs, self.leaves.n_threads)
        self.n_parts = count_parts(self.leaves, divide_up(TASKS_PER_THREAD * n_threads, n_outputs))
        self.cells.reserve(n_outputs * self.n_parts, self.leaves.leaf_nodes.shape[0])

        self.is_summed = self.is_drained = False
        with nogil:
            parallel_for(self, n_outputs * self.n_parts, n_threads)
        self.is_summed = True
        if comm.is_distributed:
            self.sums[:, :, :] = 0
            for output in range(n_outputs):
                self.drain(output)
            self.sums, self.is_drained = comm.allreduce_sum(self.sums.base).copy(), True
        with nogil:
            parallel_for(self, n_outputs, threads_worth_using(10.0 * n_nodes * n_outputs, self.leaves.n_threads))
        return self.steps.base.T

    cdef void run(self, Py_ssize_t task, int thread) noexcept nogil:
        if self.is_summed:
            self.find_steps(task)
        else:
            self.sum_part(task // self.n_parts, task % self.n_parts)

    cdef void sum_part(self, Py_ssize_t output, Py_ssize_t part) noexcept nogil:
        cdef node_t room[BLOCK_ROWS]
        cdef const node_t* leaves
        cdef BlockDerivatives block = BlockDerivatives(NULL, NULL, self.scales[output, 0], self.scales[output, 1])
        cdef row_t number, start, n_rows, n_blocks = divide_up(self.leaves.n_rows, BLOCK_ROWS)
        for number in range(n_blocks * part // self.n_parts, n_blocks * (part + 1) // self.n_parts):
            start = number * BLOCK_ROWS
            n_rows = min(<row_t>BLOCK_ROWS, self.leaves.n_rows - start)
            leaves = self.leaves.read(start, n_rows, room)
            leaves = within_bag(self.tree.source, start, n_rows, leaves, self.cells.n_leaves, room)
            block.gradients, block.hessians = &self.gradients[output, start], &self.hessians[output, start]
            add_rows(block, n_rows, leaves, False, &self.cells.cells[output * self.n_parts + part, 0, 0])

    cdef void drain(self, Py_ssize_t output) noexcept nogil:
        self.cells.drain(output * self.n_parts, self.n_parts, self.leaves, &self.sums[output, 0, 0])

    cdef void find_steps(self, Py_ssize_t output) noexcept nogil:
        cdef double* sums = &self.sums[output, 0, 0]
        cdef Py_ssize_t n_nodes = self.leaves.n_nodes
        if not self.is_drained:
            self.drain(output)
        unscale_upwards(&self.tree.nodes[0], n_nodes, sums, self.scales[output, 0], self.scales[output, 1])
        fill_steps(sums, n_nodes, self.penalties, self.learning_rate, self.max_step, &self.steps[output, 0])


cdef Py_ssize_t count_parts(RowLeaves leaves, Py_ssize_t wanted) noexcept:
    return max(1, min(wanted, leaves.n_rows // (MIN_ROWS_PER_CELL * leaves.leaf_nodes.shape[0])))


cdef const node_t* within_bag(
    Gradients source, row_t start, row_t n_rows, const node_t* leaves, node_t outside, node_t* room
) noexcept nogil:
    """The block's leaves, with `outside` for the rows that are not in the bag."""
    cdef double subsample = source.subsample
    cdef node_t leaf
    cdef row_t row
    if subsample == 1:
        return leaves
    for row in range(n_rows):
        leaf = leaves[row]
        room[row] = leaf if in_bag(source.bag_key, subsample, number_of(source.numbers, start + row)) else outside
    return room


cdef inline void add_rows(
    BlockDerivatives block, row_t n_rows, const node_t* leaves, bint counts_rows, int64_t* cells
) noexcept nogil:
    cdef int64_t units[BLOCK_ROWS][2]
    cdef row_t row, line
    for row in range(n_rows):
        units[row][<int>GRADIENT] = nearest_integer(block.gradients[row] * block.gradient_scale)
        units[row][<int>HESSIAN] = hessian_units(block.hessians[row] * block.hessian_scale)
    # Adding reads nothing from memory, so the next block can arrive meanwhile.
    for line in range(n_rows // LINE_ROWS):
        prefetch_far(block.gradients + BLOCK_ROWS + line * LINE_ROWS)
        prefetch_far(block.hessians + BLOCK_ROWS + line * LINE_ROWS)
        for row in range(LINE_ROWS):
            add_row(units[line * LINE_ROWS + row], leaves[line * LINE_ROWS + row], counts_rows, cells)
    for row in range(n_rows - n_rows % LINE_ROWS, n_rows):
        add_row(units[row], leaves[row], counts_rows, cells)


cdef inline void add_row(const int64_t* units, Py_ssize_t leaf, bint counts_rows, int64_t* cells) noexcept nogil:
    add_pair(<uint64_t*>cells + leaf * CELL_LENGTH, units[<int>GRADIENT], units[<int>HESSIAN])
    if counts_rows:
        cells[leaf * CELL_LENGTH + COUNT] += 1


cdef void unscale_upwards(
    const BinnedNode* nodes, Py_ssize_t n_nodes, double* sums, double gradient_scale, double hessian_scale
) noexcept nogil:
    """From the leaves' whole sums to every node's sums in the gradients' own units, in place."""
    cdef Py_ssize_t node
    add_upwards(nodes, n_nodes, sums)
    for node in range(n_nodes):
        sums[node * N_SUMS + GRADIENT] /= gradient_scale
        sums[node * N_SUMS + HESSIAN] /= hessian_scale


cdef void add_upwards(const BinnedNode* nodes, Py_ssize_t n_nodes, double* sums) noexcept nogil:
    cdef Py_ssize_t node, left, field
    for node in reversed(range(n_nodes)):
        if nodes[node].column != LEAF:
            left = nodes[node].left
            for field in range(N_SUMS):
                sums[node * N_SUMS + field] = sums[left * N_SUMS + field] + sums[(left + 1) * N_SUMS + field]


cdef void fill_steps(
    const double* sums, Py_ssize_t n_nodes, Penalties penalties, double learning_rate, double max_step, double* steps
) noexcept nogil:
    cdef double gradient, size, step
    cdef Py_ssize_t node
    for node in range(n_nodes):
        gradient = sums[node * N_SUMS + GRADIENT]
        size = shrunk_size(gradient, penalties.l1)
        step = size / (sums[node * N_SUMS + HESSIAN] + penalties.l2)
        steps[node] = copysign(min(learning_rate * step, max_step), -gradient) if size > 0 else 0.0


def sum_upwards(const BinnedNode[::1] nodes, double[:, ::1] sums):
    """Give each split, in place, the sums of its children."""
    check_sums(sums, nodes.shape[0])
    add_upwards(&nodes[0], nodes.shape[0], &sums[0, 0])


def average_upwards(const BinnedNode[::1] nodes, double[::1] values, const double[:] weights):
    """Give each split, in place, the weighted mean of its children's values."""
    cdef Py_ssize_t node, left
    cdef double total, fraction
    for node in range(nodes.shape[0] - 1, -1, -1):
        if nodes[node].column != LEAF:
            left = nodes[node].left
            total = weights[left] + weights[left + 1]
            fraction = weights[left + 1] / total if total else 0.5
            values[node] = values[left] + fraction * (values[left + 1] - values[left])


def newton_steps(const double[:, ::1] sums, Penalties penalties, double learning_rate, double max_step):
    """Return each node's value: `learning_rate` times the step that minimises its penalised quadratic, bounded."""
    cdef double[::1] steps = np.empty(sums.shape[0])
    check_sums(sums, sums.shape[0])
    fill_steps(&sums[0, 0], sums.shape[0], penalties, learning_rate, max_step, &steps[0])
    return steps.base
