"""Losses for numeric targets."""

import numpy as np

from boostcore.runtime.sums import summarise

from boostcore.losses.loss cimport Block, Loss
from boostcore.runtime.widths cimport row_t


cdef class SquaredError(Loss):
    """(score − y)² / 2."""

    name = "squared_error"

    cdef void block_values(self, Block block, double* values) noexcept nogil:
        cdef double error
        cdef row_t row
        for row in range(block.n_rows):
            error = block.scores[row] - block.targets[row]
            values[row] = 0.5 * error * error

    cdef void block_derivatives(self, Block block, double* gradients, double* hessians) noexcept nogil:
        cdef row_t row
        for row in range(block.n_rows):
            gradients[row] = block.scores[row] - block.targets[row]
            hessians[row] = 1.0

    def best_constant(self, targets, weights):
        return np.array([summarise(targets if weights is None else targets * weights).total / len(targets)])
