"""One pass of stochastic gradient descent, in which a step costs only the cells that its rows store.

Steps must follow one another, but reading shuffled rows takes longer than stepping on them. So each thread gathers
a chunk of rows, and takes its steps when the chunk before has ended. Only the coefficients change hands.
"""

import math

import numpy as np

from boostcore.runtime.memory import aligned_zeros

cimport cython
from libc.math cimport fabs
from libc.stdint cimport uint64_t

from boostcore.data.design.matrix cimport Row, add_multiple
from boostcore.linear.gathering cimport Example, Gathered
from boostcore.linear.objective cimport Objective
from boostcore.numerics.random cimport uniform
from boostcore.runtime.machine cimport prefetch_bytes
from boostcore.runtime.pool cimport OrderedPipelineJob
from boostcore.runtime.widths cimport divide_up, row_t

cdef enum:
    # A chunk fits a core's own cache, unless it must be longer to repay moving the coefficients there.
    MIN_CHUNK_CELLS = 16384
    CHUNK_CELLS_PER_COEFFICIENT = 2
    MAX_CHUNK_CELLS = 1 << 20
    MARGIN = 256               # in numbers; so many that `aligned_zeros` does align them
    FEW_RUNNERS = 2            # these cannot gather rows as fast as they step on them
    MAX_RUNNERS = 4            # any more would only wait for their turn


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


cdef secluded_zeros(shape):
    """Return zeros that start on a cache line, and share none with anything else however few they are.

    Every step writes to these. Beside an array that gathering reads, the line would go back and forth between cores.
    """
    size = math.prod(shape)
    return aligned_zeros((size + 2 * MARGIN,), np.float64)[MARGIN:MARGIN + size].reshape(shape)


@cython.final
cdef class StochasticPass(OrderedPipelineJob):
    """Penalties are paid when a coefficient is next touched, and by all at the end of the pass.

    The L1 penalty keeps an account of what each coefficient has paid (Tsuruoka, Tsujii and Ananiadou, 2009), so
    that the noise of single rows does not lift a coefficient off zero.
    """

    cdef Objective objective
    cdef Guard guard
    cdef row_t batch_size
    cdef bint averaging
    cdef double[:, ::1] moves               # by row of the batch and output
    cdef double[::1] scratch

    cdef row_t n_rows, chunk_rows
    cdef int n_runners
    cdef bint fetches_while_stepping
    cdef list gathered                      # by thread
    cdef void* gathered_by[MAX_RUNNERS]
    cdef const double[::1] step_sizes

    cdef double[:, ::1] coefficients, l1_paid
    cdef double[:, ::1] late_changes        # Σ steps before a change × the change, from which the mean follows
    cdef double[::1] settled_at             # by place, the `travelled` up to which the L2 penalty is paid
    cdef double travelled                   # the sum of the step sizes so far
    cdef row_t n_steps
    cdef char spare_cache_lines[128]        # since every step writes the two fields above

    def __init__(self, Objective objective, Guard guard, row_t batch_size, bint averaging):
        self.objective, self.guard, self.averaging = objective, guard, averaging
        self.batch_size = min(batch_size, objective.design.n_rows)
        self.moves = secluded_zeros((self.batch_size, objective.n_outputs))
        self.scratch = secluded_zeros((3 * objective.n_outputs,))
        cells = np.clip(CHUNK_CELLS_PER_COEFFICIENT * objective.length, MIN_CHUNK_CELLS, MAX_CHUNK_CELLS)
        self.chunk_rows = max(cells // int(objective.design.n_dense + objective.design.mean_row), 1)
        if self.batch_size <= self.chunk_rows:
            self.chunk_rows -= self.chunk_rows % self.batch_size

    def descend(self, double[:, ::1] coefficients, const row_t[::1] order, const double[::1] step_sizes):
        """Update `coefficients` in place, with one step size a batch. If averaging, return their mean."""
        self.objective.check_shape(coefficients)
        if step_sizes.shape[0] != divide_up(order.shape[0], self.batch_size):
            raise ValueError("There must be one step size for each batch.")
        self.n_rows, self.step_sizes, self.travelled, self.n_steps = order.shape[0], step_sizes, 0, 0
        self.coefficients, self.l1_paid, self.late_changes = secluded_zeros((3, *np.shape(coefficients)))
        self.coefficients[...] = coefficients
        self.settled_at = secluded_zeros((coefficients.shape[1],))
        n_chunks = divide_up(self.n_rows, self.chunk_rows)
        n_threads = self.n_runners = min(self.objective.n_threads, MAX_RUNNERS, n_chunks)
        # Steps leave the memory idle, so they can fetch the thread's next chunk. That slows them a little, which pays
        # only while gathering lags behind. To find a sparse row's cells would itself mean a wait for memory.
        self.fetches_while_stepping = n_threads <= FEW_RUNNERS and self.objective.design.longest_row == 0
        self.gathered = [Gathered(self.objective, order, min(self.chunk_rows, self.n_rows)) for _ in range(n_threads)]
        for thread, gathered in enumerate(self.gathered):
            self.gathered_by[thread] = <void*>gathered
        nanoseconds = 4 * self.chunk_rows * self.objective.design.row_nanoseconds * len(coefficients)
        self.run_chunks(n_chunks, nanoseconds, n_threads)
        if self.objective.penalised:
            self.settle(0, coefficients.shape[1])
        coefficients[...] = self.coefficients
        return np.subtract(coefficients, np.divide(self.late_changes, self.n_steps)) if self.averaging else None

    cdef void prepare(self, Py_ssize_t chunk, int thread) noexcept nogil:
        cdef row_t first = chunk * self.chunk_rows, next_first = first + self.n_runners * self.chunk_rows
        cdef row_t stop = min(first + self.chunk_rows, self.n_rows)
        (<Gathered>self.gathered_by[thread]).gather(first, stop, next_first)
        prefetch_bytes(&self.step_sizes[first // self.batch_size], (stop - first) // self.batch_size * sizeof(double))
        if self.fetches_while_stepping:
            (<Gathered>self.gathered_by[thread]).locate(next_first, next_first + self.chunk_rows)

    cdef void finish(self, Py_ssize_t chunk, int thread) noexcept nogil:
        cdef row_t first = chunk * self.chunk_rows
        self.take_steps(<Gathered>self.gathered_by[thread], first, min(first + self.chunk_rows, self.n_rows))

    cdef inline void take_steps(self, Gathered rows, row_t first, row_t stop) noexcept nogil:
        cdef row_t position, ahead = self.n_runners * self.chunk_rows
        cdef row_t fetching_stop = self.n_rows - ahead if self.fetches_while_stepping else 0
        for position in range(first, stop):
            if position < fetching_stop:
                rows.design.prefetch_row(rows.order[position + ahead])
            if self.batch_size == 1:
                self.step_on_row(rows.at(position))
            else:
                self.add_to_batch(rows, position)

    cdef inline void step_on_row(self, const Example* example) noexcept nogil:
        cdef double* moves = &self.moves[0, 0]
        if self.objective.penalised:
            self.settle_row(&example.row, True)
        self.plan_moves(example, 1, moves)
        self.make_moves(&example.row, moves)
        self.end_step()

    cdef void add_to_batch(self, Gathered rows, row_t position) noexcept nogil:
        """Plan a row's moves. After the batch's last row, make them all."""
        cdef const Example* example = rows.at(position)
        cdef row_t i, batch_start = self.n_steps * self.batch_size
        cdef row_t in_batch = position - batch_start
        cdef row_t batch_rows = min(self.batch_size, self.n_rows - batch_start)
        if self.objective.penalised:
            self.settle_row(&example.row, in_batch == 0)
        self.plan_moves(example, batch_rows, &self.moves[in_batch, 0])
        if in_batch == batch_rows - 1:
            for i in range(batch_rows - 1, -1, -1):
                self.make_moves(&rows.at(batch_start + i).row, &self.moves[i, 0])
            self.end_step()

    cdef inline void plan_moves(self, const Example* example, row_t batch_rows, double* moves) noexcept nogil:
        """Find the multiple of the row that each output's coefficients are to take."""
        cdef Py_ssize_t k, n_outputs = self.moves.shape[1]
        cdef double* scratch = &self.scratch[0]
        cdef double size = self.step_sizes[self.n_steps] * example.weight, bend = self.guard.curvature
        cdef double reach = example.squared_norm + (batch_rows - 1) * self.guard.shared_norm
        if batch_rows > 1:
            size /= batch_rows
        self.objective.assess(example.number, &example.row, &example.target, &self.coefficients[0, 0], scratch)
        if bend:
            for k in range(n_outputs):
                if fabs(scratch[n_outputs + k]) > bend * self.guard.max_step:
                    bend = fabs(scratch[n_outputs + k]) / self.guard.max_step
            if size * bend * reach > 1:
                size = 1 / (bend * reach)
        for k in range(n_outputs):
            moves[k] = -size * scratch[n_outputs + k]

    cdef inline void make_moves(self, const Row* row, const double* moves) noexcept nogil:
        cdef Py_ssize_t k
        for k in range(self.moves.shape[1]):
            add_multiple(row, moves[k], &self.coefficients[k, 0])
            if self.averaging:
                add_multiple(row, moves[k] * self.n_steps, &self.late_changes[k, 0])

    cdef inline void end_step(self) noexcept nogil:
        self.travelled += self.step_sizes[self.n_steps]
        self.n_steps += 1

    cdef void settle_row(self, const Row* row, bint with_dense) noexcept nogil:
        cdef row_t entry
        if with_dense:
            self.settle(0, row.n_dense)
        for entry in range(row.n_sparse):
            self.settle(row.places[entry], row.places[entry] + 1)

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
