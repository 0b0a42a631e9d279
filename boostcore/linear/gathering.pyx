"""Brings shuffled rows, which lie all over memory, together in one thread's cache."""

import numpy as np

from boostcore.runtime.memory import aligned_zeros

cimport cython

from boostcore.data.design.matrix cimport squared_norm
from boostcore.linear.objective cimport Objective
from boostcore.runtime.machine cimport prefetch_far
from boostcore.runtime.widths cimport row_t

cdef enum:
    CELLS_AHEAD = 12            # in rows
    STARTS_AHEAD = 32           # further, since a sparse row's start is needed to ask for its cells


@cython.final
cdef class Gathered:
    """Holds up to `n_rows` consecutive rows of an order, standardised, or fewer if they are unusually long."""

    def __init__(self, Objective objective, const row_t[::1] order, row_t n_rows):
        self.design, self.targets, self.order = objective.design, objective.targets, order
        self.weights = objective.weights if objective.weighted else None
        self.storage = bytearray(n_rows * sizeof(Example))
        self.examples = <Example*><char*>self.storage
        self.dense = aligned_zeros((n_rows + 1, self.design.n_dense), np.float64)
        n_cells = int(2 * self.design.mean_row) * n_rows + 2 * self.design.longest_row + 1
        self.values, self.places = np.empty(n_cells), np.empty(n_cells, np.int64)
        self.spare.row = self.room(n_rows, 0)

    cdef inline row_t row_ahead(self, row_t position, row_t stop, row_t next_first) noexcept nogil:
        return self.order[min(position if position < stop else position - stop + next_first, self.order.shape[0] - 1)]

    cdef void gather(self, row_t first, row_t stop, row_t next_first) noexcept nogil:
        """`next_first` is where this thread will probably gather next, so that those rows are asked for in time."""
        cdef row_t position, longest = self.design.longest_row
        cdef row_t n_cells = longest  # the spare row's
        cdef Example* example
        cdef Example* previous = NULL
        # In a loop this short, the processor waits for many rows at once.
        for position in range(first, stop):
            self.read_labels(position, self.examples + (position - first))
        position = first
        while position < stop and n_cells + longest < self.values.shape[0]:
            if longest:
                prefetch_far(&self.design.row_starts[self.row_ahead(position + STARTS_AHEAD, stop, next_first)])
            self.design.prefetch_row(self.row_ahead(position + CELLS_AHEAD, stop, next_first))
            example = self.examples + (position - first)
            example.row = self.room(position - first, n_cells)
            self.design.load(example.number, &example.row)
            # One row behind, since cells that were just written cannot yet be read as vectors.
            if previous:
                previous.squared_norm = squared_norm(&previous.row)
            previous, n_cells, position = example, n_cells + example.row.n_sparse, position + 1
        previous.squared_norm = squared_norm(&previous.row)
        self.first, self.stop = first, position

    cdef void locate(self, row_t first, row_t stop) noexcept nogil:
        """Have the processor look up the pages of some rows of the dense matrix, so that it can fetch them unattended.

        A prefetch from a page that it has not met lately holds up all other work. In this loop many wait together.
        """
        cdef row_t position
        for position in range(first, min(stop, self.order.shape[0])):
            prefetch_far(self.design.matrix + self.order[position] * self.design.row_stride)
            prefetch_far(&self.targets[self.order[position]])
