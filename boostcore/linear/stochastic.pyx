"""One pass of stochastic gradient descent, in which a step costs only the cells that its rows store.

Steps must follow one another, and shuffled rows lie all over memory, so each step asks for the rows of later ones. A
second thread could fetch them, but on some processors a line comes later from another core's cache than from memory.
"""

import numpy as np

from boostcore.runtime.memory import aligned_zeros

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport fabs
from libc.stdint cimport uint64_t

from boostcore.data.design cimport Row, RowRoom, add_multiple, squared_norm
from boostcore.linear.objective cimport Objective
from boostcore.runtime.hashing cimport uniform
from boostcore.runtime.machine cimport prefetch_far
from boostcore.runtime.widths cimport divide_up, row_t

cdef enum:
    CELLS_AHEAD = 16            # in rows
    STARTS_AHEAD = 40           # further, since a sparse row's start is needed to ask for its cells
    MOST_KEPT_CELLS = 32768
    CELLS_BETWEEN_SIGNALS = 1 << 23


cdef struct Fetched:
    Row row
    row_t number
    double target
    double weight
    double squared_norm


cdef struct Guard:
    # Shortens any step that would overshoot its own rows. A `curvature` of 0 turns it off.
    double curvature           # the least that a row's loss is taken to have
    double max_step            # the most that a row may move its own score
    double shared_norm         # the design's largest eigenvalue, which the rows of a batch have in common


def row_order(uint64_t key, row_t n_rows, bint replace):
    """Return a permutation of the rows, or as many draws with replacement."""
    cdef row_t[::1] order = np.zeros(n_rows, np.intp)
    cdef row_t i, other
    with nogil:
        for i in range(n_rows):
            if replace:
                order[i] = <row_t>(uniform(key, i) * n_rows)
            else:
                other = <row_t>(uniform(key, i) * (i + 1))
                order[i] = order[other]
                order[other] = i
    return order.base


@cython.final
cdef class StochasticPass:
    """Penalties are paid when a coefficient is next touched, and by all at the end of the pass.

    The L1 penalty keeps an account of what each coefficient has paid (Tsuruoka, Tsujii and Ananiadou, 2009), so
    that the noise of single rows does not lift a coefficient off zero.
    """

    cdef Objective objective
    cdef Guard guard
    cdef row_t batch_size
    cdef bint averaging, weighted
    cdef double[:, ::1] moves               # by row of the batch and output

    cdef RowRoom room
    cdef bytearray storage
    cdef Fetched* fetched                   # a ring of the next row and the latest ones, which a batch needs again
    cdef row_t ring_size, row_cells
    cdef const row_t[::1] order
    cdef const double[::1] step_sizes

    cdef double[:, ::1] coefficients, l1_paid
    cdef double[:, ::1] late_changes        # Σ steps before a change × the change, from which the mean follows
    cdef double[::1] settled_at             # by place, the `travelled` up to which the L2 penalty is paid
    cdef double travelled                   # the sum of the step sizes so far
    cdef row_t n_steps

    def __init__(self, Objective objective, Guard guard, row_t batch_size, bint averaging):
        self.objective, self.guard, self.averaging = objective, guard, averaging
        self.batch_size = min(batch_size, objective.design.n_rows)
        self.moves = aligned_zeros((self.batch_size, objective.n_outputs), np.float64)
        self.weighted = np.not_equal(objective.weights, 1).any()
        self.row_cells = objective.design.n_dense + objective.design.longest_row
        self.ring_size = 2  # a power of two, so that a mask finds a slot
        while self.ring_size <= min(self.batch_size, MOST_KEPT_CELLS // self.row_cells):
            self.ring_size *= 2
        self.room = RowRoom(objective.design, self.ring_size + 1)
        self.storage = bytearray(self.ring_size * sizeof(Fetched))
        self.fetched = <Fetched*><char*>self.storage
        for slot in range(self.ring_size):
            self.fetched[slot].row = self.room.row(slot)

    def descend(self, double[:, ::1] coefficients, const row_t[::1] order, const double[::1] step_sizes):
        """Update `coefficients` in place, with one step size a batch. If averaging, return their mean."""
        self.objective.check_shape(coefficients)
        if step_sizes.shape[0] != divide_up(order.shape[0], self.batch_size):
            raise ValueError("There must be one step size for each batch.")
        self.coefficients, self.order, self.step_sizes = coefficients, order, step_sizes
        self.l1_paid, self.late_changes = aligned_zeros((2, len(coefficients), coefficients.shape[1]), np.float64)
        self.settled_at, self.travelled, self.n_steps = np.zeros(coefficients.shape[1]), 0, 0
        cdef row_t first, position, stretch = divide_up(CELLS_BETWEEN_SIGNALS, self.row_cells * len(coefficients))
        if order.shape[0]:
            self.fetch(0)
        for first in range(0, order.shape[0], stretch):
            with nogil:
                for position in range(first, min(first + stretch, order.shape[0])):
                    if position + 1 < order.shape[0]:
                        self.fetch(position + 1)
                    self.visit(position)
            PyErr_CheckSignals()
        if self.objective.penalised:
            self.settle(0, coefficients.shape[1])
        return np.subtract(coefficients, np.divide(self.late_changes, self.n_steps)) if self.averaging else None

    cdef inline Fetched* at(self, row_t position) noexcept nogil:
        return self.fetched + (position & (self.ring_size - 1))

    cdef inline void fetch(self, row_t position) noexcept nogil:
        cdef row_t last = self.order.shape[0] - 1, later = self.order[min(position + STARTS_AHEAD, last)]
        prefetch_far(&self.objective.targets[later])
        if self.weighted:
            prefetch_far(&self.objective.weights[later])
        if self.objective.design.longest_row:
            prefetch_far(&self.objective.design.row_starts[later])
        self.objective.design.prefetch_row(self.order[min(position + CELLS_AHEAD, last)])

        cdef Fetched* fetched = self.at(position)
        fetched.number = self.order[position]
        self.objective.design.load(fetched.number, &fetched.row)
        fetched.target = self.objective.targets[fetched.number]
        fetched.weight = self.objective.weights[fetched.number] if self.weighted else 1
        fetched.squared_norm = squared_norm(&fetched.row)

    cdef inline void visit(self, row_t position) noexcept nogil:
        cdef const Fetched* fetched = self.at(position)
        cdef row_t entry, batch_start = self.n_steps * self.batch_size
        cdef row_t in_batch = position - batch_start
        cdef row_t batch_rows = min(self.batch_size, self.order.shape[0] - batch_start)
        if self.objective.penalised:
            if in_batch == 0:
                self.settle(0, fetched.row.n_dense)
            for entry in range(fetched.row.n_sparse):
                self.settle(fetched.row.places[entry], fetched.row.places[entry] + 1)
        self.plan_moves(fetched, batch_rows, &self.moves[in_batch, 0])
        if in_batch == batch_rows - 1:
            self.finish_batch(batch_start, batch_rows)

    cdef void plan_moves(self, const Fetched* fetched, row_t batch_rows, double* moves) noexcept nogil:
        """Find the multiple of the row that each output's coefficients are to take."""
        cdef Py_ssize_t k, n_outputs = self.moves.shape[1]
        cdef double* scratch = &self.objective.scratch[0, 0]
        cdef double size = self.step_sizes[self.n_steps] * fetched.weight, bend = self.guard.curvature
        cdef double reach = fetched.squared_norm + (batch_rows - 1) * self.guard.shared_norm
        if batch_rows > 1:
            size /= batch_rows
        self.objective.assess(fetched.number, &fetched.row, &fetched.target, &self.coefficients[0, 0], scratch)
        if bend:
            for k in range(n_outputs):
                if fabs(scratch[n_outputs + k]) > bend * self.guard.max_step:
                    bend = fabs(scratch[n_outputs + k]) / self.guard.max_step
            if size * bend * reach > 1:
                size = 1 / (bend * reach)
        for k in range(n_outputs):
            moves[k] = -size * scratch[n_outputs + k]

    cdef void finish_batch(self, row_t batch_start, row_t batch_rows) noexcept nogil:
        """Make the planned moves. A row that has left the ring is read again."""
        cdef Row row
        cdef row_t i, k
        for i in range(batch_rows - 1, -1, -1):
            if batch_rows - i < self.ring_size:
                row = self.at(batch_start + i).row
            else:
                row = self.room.row(self.ring_size)
                self.objective.design.load(self.order[batch_start + i], &row)
            for k in range(self.moves.shape[1]):
                add_multiple(&row, self.moves[i, k], &self.coefficients[k, 0])
                if self.averaging:
                    add_multiple(&row, self.moves[i, k] * self.n_steps, &self.late_changes[k, 0])
        self.travelled += self.step_sizes[self.n_steps]
        self.n_steps += 1

    cdef inline void settle(self, Py_ssize_t first, Py_ssize_t stop) noexcept nogil:
        """Make the coefficients at a run of places pay what they owe."""
        cdef const double* l1 = &self.objective.l1[0]
        cdef const double* l2 = &self.objective.l2[0]
        cdef double* settled_at = &self.settled_at[0]
        cdef double* coefficients
        cdef double* paid
        cdef double* late_changes
        cdef double before, decayed, after, owed, travelled = self.travelled
        # The payment belongs to the step that has just ended.
        cdef double steps_before = self.n_steps - 1
        cdef Py_ssize_t k, place
        for k in range(self.coefficients.shape[0]):
            coefficients, paid, late_changes = &self.coefficients[k, 0], &self.l1_paid[k, 0], &self.late_changes[k, 0]
            for place in range(first, stop):
                before = coefficients[place]
                decayed = before / (1 + l2[place] * (travelled - settled_at[place]))
                owed = l1[place] * travelled + (paid[place] if decayed > 0 else -paid[place])
                after = max(fabs(decayed) - owed, 0.0)
                after = after if decayed > 0 else -after
                paid[place] += after - decayed
                late_changes[place] += (after - before) * steps_before
                coefficients[place] = after
        for place in range(first, stop):
            settled_at[place] = travelled
