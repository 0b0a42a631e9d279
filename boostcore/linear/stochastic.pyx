"""One pass of stochastic gradient descent, in which a step costs only the cells that its rows store."""

import numpy as np

from boostcore.runtime.memory import aligned_zeros

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport fabs
from libc.stdint cimport uint64_t

from boostcore.data.design cimport Row, RowRoom, add_multiple, squared_norm
from boostcore.linear.objective cimport Objective
from boostcore.runtime.hashing cimport uniform
from boostcore.runtime.machine cimport prefetch
from boostcore.runtime.widths cimport divide_up, row_t

cdef enum:
    LOOK_AHEAD = 8
    NANOSECONDS_BETWEEN_SIGNALS = 50000000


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
    cdef bint averaging
    cdef RowRoom room
    cdef double[:, ::1] moves               # by row of the batch and output

    cdef double[:, ::1] coefficients, l1_paid
    cdef double[:, ::1] late_changes        # Σ steps before a change × the change, from which the mean follows
    cdef double[::1] settled_at             # by place, the `travelled` up to which the L2 penalty is paid
    cdef double travelled                   # the sum of the step sizes so far
    cdef row_t n_steps

    def __init__(self, Objective objective, Guard guard, row_t batch_size, bint averaging):
        self.objective, self.guard, self.averaging = objective, guard, averaging
        self.batch_size = min(batch_size, objective.design.n_rows)
        self.room = RowRoom(objective.design, 1)
        self.moves = np.empty((self.batch_size, objective.n_outputs))

    def run(self, double[:, ::1] coefficients, const row_t[::1] order, const double[::1] step_sizes):
        """Update `coefficients` in place, with one step size a batch. If averaging, return their mean."""
        self.objective.check_shape(coefficients)
        if step_sizes.shape[0] != divide_up(order.shape[0], self.batch_size):
            raise ValueError("There must be one step size for each batch.")
        self.coefficients, self.travelled, self.n_steps = coefficients, 0, 0
        self.l1_paid, self.late_changes = aligned_zeros((2, len(coefficients), coefficients.shape[1]), np.float64)
        self.settled_at = np.zeros(coefficients.shape[1])
        cdef double step_nanoseconds = self.objective.design.row_nanoseconds * self.batch_size * len(coefficients)
        cdef row_t stop, steps_at_once = 1 + <row_t>(NANOSECONDS_BETWEEN_SIGNALS / step_nanoseconds)
        while self.n_steps < step_sizes.shape[0]:
            stop = min(self.n_steps + steps_at_once, step_sizes.shape[0])
            with nogil:
                while self.n_steps < stop:
                    self.take_step(&order[0], order.shape[0], step_sizes[self.n_steps])
                    self.n_steps += 1
            PyErr_CheckSignals()
        if self.objective.penalised:
            self.settle(0, coefficients.shape[1])
        return np.subtract(coefficients, np.divide(self.late_changes, self.n_steps)) if self.averaging else None

    cdef void take_step(self, const row_t* order, row_t n_rows, double size) noexcept nogil:
        cdef row_t i, first = self.n_steps * self.batch_size, count = min(self.batch_size, n_rows - first)
        cdef Row row = self.room.row(0)
        cdef Py_ssize_t k, entry
        for i in range(count):
            self.look_ahead(order, first + i, n_rows)
            self.objective.design.load(order[first + i], &row)
            if self.objective.penalised:
                if i == 0:
                    self.settle(0, row.n_dense)
                for entry in range(row.n_sparse):
                    self.settle(row.places[entry], row.places[entry] + 1)
            self.plan_moves(order[first + i], &row, size / count, count, &self.moves[i, 0])
        # The last row is still loaded, so it goes first.
        for i in range(count - 1, -1, -1):
            if i < count - 1:
                self.objective.design.load(order[first + i], &row)
            for k in range(self.moves.shape[1]):
                add_multiple(&row, self.moves[i, k], &self.coefficients[k, 0])
                if self.averaging:
                    add_multiple(&row, self.moves[i, k] * self.n_steps, &self.late_changes[k, 0])
        self.travelled += size

    cdef void look_ahead(self, const row_t* order, row_t position, row_t n_rows) noexcept nogil:
        cdef row_t coming = order[min(position + 2 * LOOK_AHEAD, n_rows - 1)]
        prefetch(&self.objective.targets[coming])
        prefetch(&self.objective.weights[coming])
        if self.objective.design.longest_row:
            prefetch(&self.objective.design.row_starts[coming])
        self.objective.design.prefetch_row(order[min(position + LOOK_AHEAD, n_rows - 1)])

    cdef void plan_moves(self, row_t number, const Row* row, double size, row_t count, double* moves) noexcept nogil:
        """Find the multiple of the row that each output's coefficients are to take."""
        cdef Py_ssize_t k, n_outputs = self.moves.shape[1]
        cdef double* gradients = &self.objective.scratch[0, n_outputs]
        cdef double bend = self.guard.curvature, reach = 0
        size *= self.objective.weights[number]
        if bend:
            reach = squared_norm(row) + (count - 1) * self.guard.shared_norm
        self.objective.assess(number, row, &self.coefficients[0, 0], gradients - n_outputs)
        if bend:
            for k in range(n_outputs):
                bend = max(bend, fabs(gradients[k]) / self.guard.max_step)
            if size * bend * reach > 1:
                size = 1 / (bend * reach)
        for k in range(n_outputs):
            moves[k] = -size * gradients[k]

    cdef inline void settle(self, Py_ssize_t first, Py_ssize_t stop) noexcept nogil:
        """Make the coefficients at a run of places pay what they owe."""
        cdef const double* l1 = &self.objective.l1[0]
        cdef const double* l2 = &self.objective.l2[0]
        cdef double before, decayed, after, owed, travelled = self.travelled
        # The payment belongs to the step that has just ended.
        cdef double steps_before = self.n_steps - 1
        cdef Py_ssize_t k, place
        for k in range(self.coefficients.shape[0]):
            for place in range(first, stop):
                before, owed = self.coefficients[k, place], l1[place] * travelled
                decayed = before / (1 + l2[place] * (travelled - self.settled_at[place]))
                if decayed > 0:
                    after = max(decayed - (owed + self.l1_paid[k, place]), 0.0)
                else:
                    after = min(decayed + (owed - self.l1_paid[k, place]), 0.0)
                self.l1_paid[k, place] += after - decayed
                self.late_changes[k, place] += (after - before) * steps_before
                self.coefficients[k, place] = after
        for place in range(first, stop):
            self.settled_at[place] = travelled
