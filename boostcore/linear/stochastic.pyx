"""One pass of stochastic gradient descent, in which a step costs only the cells that its rows store.

Steps must follow one another, but half of their time goes on fetching rows from all over memory. So a second thread
fetches the next chunk of rows while the first steps through this one.
"""

import numpy as np

from boostcore.runtime.memory import aligned_zeros

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport fabs
from libc.stdint cimport uint64_t

from boostcore.data.design cimport LANES, Row, RowRoom, add_multiple, squared_norm
from boostcore.linear.objective cimport Objective
from boostcore.runtime.hashing cimport uniform
from boostcore.runtime.machine cimport prefetch
from boostcore.runtime.pool cimport Job, parallel_for
from boostcore.runtime.widths cimport divide_up, row_t

cdef enum:
    LOOK_AHEAD = 8
    MOST_CHUNK_ROWS = 256
    MOST_CHUNK_CELLS = 32768
    CHUNKS_BETWEEN_SIGNALS = 256

cdef enum Task:
    STEP, FETCH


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
cdef class StochasticPass(Job):
    """Penalties are paid when a coefficient is next touched, and by all at the end of the pass.

    The L1 penalty keeps an account of what each coefficient has paid (Tsuruoka, Tsujii and Ananiadou, 2009), so
    that the noise of single rows does not lift a coefficient off zero.
    """

    cdef Objective objective
    cdef Guard guard
    cdef row_t batch_size
    cdef bint averaging
    cdef double[:, ::1] moves               # by row of the batch and output

    cdef RowRoom room
    cdef bytearray storage
    cdef Fetched* fetched                   # two chunks, used in turn
    cdef row_t chunk_rows, chunk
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
        cdef row_t slot, row_cells = objective.design.n_dense + objective.design.longest_row
        self.chunk_rows = max(1, min(MOST_CHUNK_ROWS, MOST_CHUNK_CELLS // row_cells))
        self.room = RowRoom(objective.design, 2 * self.chunk_rows + 1)
        self.storage = bytearray(2 * self.chunk_rows * sizeof(Fetched))
        self.fetched = <Fetched*><char*>self.storage
        for slot in range(2 * self.chunk_rows):
            self.fetched[slot].row = self.room.row(slot)

    def descend(self, double[:, ::1] coefficients, const row_t[::1] order, const double[::1] step_sizes):
        """Update `coefficients` in place, with one step size a batch. If averaging, return their mean."""
        self.objective.check_shape(coefficients)
        if step_sizes.shape[0] != divide_up(order.shape[0], self.batch_size):
            raise ValueError("There must be one step size for each batch.")
        self.coefficients, self.order, self.step_sizes = coefficients, order, step_sizes
        self.l1_paid, self.late_changes = aligned_zeros((2, len(coefficients), coefficients.shape[1]), np.float64)
        self.settled_at, self.travelled, self.n_steps, self.chunk = np.zeros(coefficients.shape[1]), 0, 0, -1
        cdef row_t stop, n_chunks = divide_up(order.shape[0], self.chunk_rows)
        while self.chunk < n_chunks:
            stop = min(self.chunk + CHUNKS_BETWEEN_SIGNALS, n_chunks)
            with nogil:
                while self.chunk < stop:
                    parallel_for(self, 2, self.objective.n_threads)
                    self.chunk += 1
            PyErr_CheckSignals()
        if self.objective.penalised:
            self.settle(0, coefficients.shape[1])
        return np.subtract(coefficients, np.divide(self.late_changes, self.n_steps)) if self.averaging else None

    cdef void run(self, Py_ssize_t task, int thread) noexcept nogil:
        cdef row_t chunk = self.chunk + (task == FETCH)
        cdef row_t first = chunk * self.chunk_rows, count = min(self.chunk_rows, self.order.shape[0] - first)
        if task == FETCH:
            if count > 0:
                fetch_rows(self.objective, &self.order[first], count, self.fetched + chunk % 2 * self.chunk_rows)
        elif chunk >= 0:
            self.step_through(self.fetched + chunk % 2 * self.chunk_rows, first, count)

    cdef void step_through(self, const Fetched* rows, row_t first, row_t count) noexcept nogil:
        cdef row_t i, entry, in_batch, batch_start, batch_rows
        cdef const Row* row
        for i in range(count):
            row, batch_start = &rows[i].row, self.n_steps * self.batch_size
            in_batch, batch_rows = first + i - batch_start, min(self.batch_size, self.order.shape[0] - batch_start)
            # The other thread wrote these, and a line can take as long to come from its cache as from memory.
            prefetch(&rows[min(i + 2 * LOOK_AHEAD, count - 1)])
            prefetch_fetched(&rows[min(i + LOOK_AHEAD, count - 1)].row)
            if self.objective.penalised:
                if in_batch == 0:
                    self.settle(0, row.n_dense)
                for entry in range(row.n_sparse):
                    self.settle(row.places[entry], row.places[entry] + 1)
            self.plan_moves(&rows[i], batch_rows, &self.moves[in_batch, 0])
            if in_batch == batch_rows - 1:
                self.finish_batch(rows, first, batch_start, batch_rows)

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

    cdef void finish_batch(self, const Fetched* rows, row_t first, row_t batch_start, row_t batch_rows) noexcept nogil:
        """Make the planned moves. `rows` start at position `first`, and any earlier row is read again."""
        cdef Row row
        cdef row_t i, k
        for i in range(batch_rows - 1, -1, -1):
            if batch_start + i >= first:
                row = rows[batch_start + i - first].row
            else:
                row = self.room.row(2 * self.chunk_rows)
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


cdef void fetch_rows(Objective objective, const row_t* numbers, row_t count, Fetched* rows) noexcept nogil:
    cdef row_t i, number
    for i in range(count):
        prefetch(&objective.targets[numbers[i]])
        prefetch(&objective.weights[numbers[i]])
        if objective.design.longest_row:
            prefetch(&objective.design.row_starts[numbers[i]])
    for i in range(count):
        objective.design.prefetch_row(numbers[min(i + LOOK_AHEAD, count - 1)])
        number = rows[i].number = numbers[i]
        objective.design.load(number, &rows[i].row)
        rows[i].target, rows[i].weight = objective.targets[number], objective.weights[number]
        rows[i].squared_norm = squared_norm(&rows[i].row)


cdef inline void prefetch_fetched(const Row* row) noexcept nogil:
    cdef Py_ssize_t line
    for line in range(min(row.n_dense // LANES, 16)):
        prefetch(row.dense + line * LANES)
    for line in range(min(divide_up(row.n_sparse, LANES), 16)):
        prefetch(row.values + line * LANES)
        prefetch(row.places + line * LANES)
