"""The residuals in a tree's leaves, for the losses whose leaves are minimised exactly."""

import numpy as np

from boostcore.runtime.memory import aligned_zeros
from boostcore.runtime.stages import run_stages

from libc.math cimport fabs
from libc.string cimport memcpy

from boostcore.numerics.elementary cimport exact_double, nearest_integer
from boostcore.runtime.stages cimport Stage
from boostcore.runtime.vectors cimport add_looked_up, add_pair
from boostcore.runtime.widths cimport BLOCK_ROWS, node_t
from boostcore.trees.histogram.gradients cimport in_bag, number_of

cdef enum:
    SLOPE, CURVATURE, WEIGHT, COUNT, CELL_LENGTH


cdef class Residuals:
    """Each row's leaf, target less score, and whole weight, which is 0 outside the bag. They are made as they are read.

    `weights` are contiguous, or one number that is broadcast. The bag is given as it is to `Gradients`.
    """

    def __init__(
        self, RowLeaves leaves, targets, scores, weights, double subsample=1.0, uint64_t bag_key=0, numbers=None
    ):
        if not leaves.n_rows == len(targets) == len(scores) == len(weights):
            raise ValueError("Leaves, targets, scores and weights must cover the same rows.")
        self.leaves, self.targets, self.scores = leaves, targets, scores
        self.weights = np.ascontiguousarray(weights) if weights.strides[0] else weights
        self.subsample, self.bag_key = subsample, bag_key
        if numbers is not None and len(numbers):
            self.number_view = numbers
            self.numbers = &self.number_view[0]

    def as_arrays(self):
        """Return every row's residual and weight."""
        cdef double[::1] values = np.empty(self.leaves.n_rows)
        cdef int64_t[::1] weights = np.empty(self.leaves.n_rows, np.int64)
        if self.leaves.n_rows:
            self.read(0, self.leaves.n_rows, &values[0], &weights[0])
        return values.base, weights.base

    def huber_sums(self, values, double delta):
        """Return four rows of integers: each leaf's slope over delta, curvature, weight and count, at its value."""
        cdef HuberSums stage = HuberSums()
        if len(values) != self.leaves.leaf_nodes.shape[0]:
            raise ValueError(f"There are {len(values)} values for {self.leaves.leaf_nodes.shape[0]} leaves.")
        stage.residuals, stage.delta, stage.negated_values = self, delta, -values
        stage.n_rows, stage.nanoseconds_per_row = self.leaves.n_rows, 2.0
        # Two spare cells keep the threads a cache line apart.
        stage.cells = cells = aligned_zeros((self.leaves.n_threads, len(values) + 2, CELL_LENGTH), np.int64)
        run_stages([stage], self.leaves.n_threads)
        return cells.sum(axis=0)[:len(values)].T

    cdef void read(self, row_t start, row_t n_rows, double* values, int64_t* weights) noexcept nogil:
        cdef const double* targets = &self.targets[start]
        cdef const double* scores = &self.scores[start]
        cdef int64_t first_weight = self.weights[start]
        cdef uint64_t bag_key = self.bag_key
        cdef row_t row
        for row in range(n_rows):
            values[row], weights[row] = targets[row] - scores[row], first_weight
        if self.weights.strides[0]:
            memcpy(weights, &self.weights[start], n_rows * sizeof(int64_t))
        if self.subsample < 1:
            for row in range(n_rows):
                weights[row] &= -<int64_t>in_bag(bag_key, self.subsample, number_of(self.numbers, start + row))


cdef class HuberSums(Stage):
    cdef Residuals residuals
    cdef const double[::1] negated_values
    cdef double delta
    cdef int64_t[:, :, ::1] cells       # by thread and leaf

    cdef void run_block(self, row_t start, row_t n_rows, int thread) noexcept nogil:
        cdef node_t room[BLOCK_ROWS]
        cdef double errors[BLOCK_ROWS]
        cdef int64_t weights[BLOCK_ROWS]
        cdef int64_t slopes[BLOCK_ROWS][2]
        cdef int64_t sizes[BLOCK_ROWS][2]
        cdef const node_t* leaves = self.residuals.leaves.read(start, n_rows, room)
        cdef uint64_t* cells = <uint64_t*>&self.cells[thread, 0, 0]
        cdef uint64_t* cell
        cdef double gap, delta = self.delta
        cdef row_t row
        self.residuals.read(start, n_rows, errors, weights)
        add_looked_up(&self.negated_values[0], self.negated_values.shape[0], leaves, n_rows, errors)
        for row in range(n_rows):
            gap = -errors[row] / delta
            slopes[row][0] = nearest_integer(exact_double(weights[row]) * min(max(gap, -1.0), 1.0))
            slopes[row][1] = weights[row] & -<int64_t>(fabs(gap) < 1)
            sizes[row][0], sizes[row][1] = weights[row], weights[row] > 0
        for row in range(n_rows):
            cell = cells + CELL_LENGTH * <Py_ssize_t>leaves[row]
            add_pair(cell + <int>SLOPE, slopes[row][0], slopes[row][1])
            add_pair(cell + <int>WEIGHT, sizes[row][0], sizes[row][1])
            prefetch_next_block(self.residuals, start + row)
