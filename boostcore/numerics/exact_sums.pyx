"""Sums over rows that do not depend on the order of the rows, and the one place where partial results meet.

Each value is scaled and rounded to a whole number, and whole numbers add exactly. Scales come from all the rows,
never from one page, one thread or one process.
"""

import numpy as np

from boostcore.collective.communicator import LOCAL
from boostcore.runtime.memory import aligned_zeros

from libc.math cimport fabs, frexp, isfinite, ldexp
from libc.stdint cimport int64_t, uint64_t

from boostcore.numerics.elementary cimport exact_double, nearest_integer, size_bits
from boostcore.runtime.machine cimport bits_of, double_of
from boostcore.runtime.pool cimport Job, RowJob, parallel_for, threads_worth_using
from boostcore.runtime.widths cimport divide_up, row_t

cdef enum:
    SUM_BITS = 50            # a scaled sum stays below 2**50, so that rounding cannot take it past 2**51
    MIN_EXPONENT = -900    # keeps every scale finite
    SLICE_LENGTH = 1024


cdef class Reducer(Job):
    """The reduce point: every sum or maximum over rows that shapes a model is completed by `reduce`."""

    def __init__(self, int n_parts, Py_ssize_t length, Py_ssize_t n_maxima=0):
        self.parts = aligned_zeros((n_parts, length), np.float64)
        self.n_maxima = n_maxima

    cdef void reduce(self, double* total, int n_parts, int n_threads) noexcept nogil:
        """Combine the first `n_parts` parts into `total`, which holds one more part already."""
        cdef Py_ssize_t length = self.parts.shape[1]
        self.total, self.n_parts = total, n_parts
        if n_parts:
            parallel_for(self, divide_up(length, SLICE_LENGTH), threads_worth_using(0.5 * length * n_parts, n_threads))

    cdef void run(self, Py_ssize_t task, int thread) noexcept nogil:
        cdef Py_ssize_t i, start = task * SLICE_LENGTH, stop = min(start + SLICE_LENGTH, self.parts.shape[1])
        cdef Py_ssize_t first_sum = min(max(start, self.n_maxima), stop)
        cdef double* total = self.total
        cdef const double* part
        cdef int number
        for number in range(self.n_parts):
            part = &self.parts[number, 0]
            for i in range(start, first_sum):
                total[i] = double_of(max(bits_of(total[i]), bits_of(part[i])))
            for i in range(first_sum, stop):
                total[i] += part[i]

    def complete(self, comm):
        """Return what all the parts come to, with those of the other processes."""
        cdef double[::1] total = np.zeros(self.parts.shape[1])
        self.reduce(&total[0], self.parts.shape[0], 1)
        return comm.allreduce(self.combine, total.base).copy() if comm.is_distributed else total.base

    def combine(self, totals):
        return np.append(np.max(totals, axis=0)[:self.n_maxima], np.sum(totals, axis=0)[self.n_maxima:])


cdef class Summary:
    """What `summarise` finds."""


cdef enum:
    # The places of one vector's sums, between which lie those of a second.
    LARGEST = 0
    SIZES = 2
    HEADS = 4
    TAILS = 6
    COUNT = 8
    SUMMARY_LENGTH = 16      # padded, so that no two threads write to one cache line


cdef class Summariser(RowJob):
    cdef const double[::1] values
    cdef double scale, tail_scale
    cdef row_t count
    cdef int exponent, side
    cdef Reducer reducer

    def __init__(self, values, Summary expected, Reducer reducer, int side, comm):
        self.values, self.reducer, self.side = values, reducer, side
        self.count = (1 if expected is None else expected.count) if comm.is_distributed else len(values)
        self.exponent = exponent_above(1.0 if expected is None else expected.largest)
        cdef int bits = SUM_BITS - exponent_above(self.count)
        self.scale, self.tail_scale = ldexp(1.0, bits - self.exponent), ldexp(1.0, bits)

    cdef Summary read(self, const double[::1] found):
        cdef Summary summary = Summary()
        summary.count, summary.largest = <row_t>found[<int>COUNT], found[<int>LARGEST]
        if not isfinite(summary.largest):
            raise OverflowError("The scores grew too large for float64. Lower learning_rate, or rescale the target.")
        summary.size = (found[<int>SIZES] + 0.5 * summary.count) / self.scale
        summary.total = (found[<int>HEADS] + found[<int>TAILS] / self.tail_scale) / self.scale
        summary.fine_scale = ldexp(1.0, SUM_BITS) / summary.size
        return summary

    cdef bint expected(self, Summary summary):
        return summary.count == self.count and exponent_above(summary.largest) == self.exponent

    cdef void run_block(self, row_t start, row_t n_rows, int thread) noexcept nogil:
        cdef const double* values = &self.values[start]
        cdef double scaled, scale = self.scale, tail_scale = self.tail_scale
        cdef double* part = &self.reducer.parts[thread, self.side]
        cdef int64_t head, largest = bits_of(part[<int>LARGEST])
        # Unsigned, because they may wrap under a wrong guess of the scale.
        cdef uint64_t sizes = 0, heads = 0, tails = 0
        cdef row_t row
        for row in range(n_rows):
            largest = max(largest, size_bits(values[row]))
            scaled = values[row] * scale
            head = nearest_integer(scaled)
            sizes += nearest_integer(fabs(scaled))
            heads += head
            tails += nearest_integer((scaled - exact_double(head)) * tail_scale)
        part[<int>LARGEST] = double_of(largest)
        part[<int>SIZES] += <int64_t>sizes
        part[<int>HEADS] += <int64_t>heads
        part[<int>TAILS] += <int64_t>tails
        part[<int>COUNT] += n_rows


cdef int exponent_above(double value) noexcept nogil:
    cdef int exponent = 0
    frexp(value, &exponent)
    return max(exponent, MIN_EXPONENT) if value else MIN_EXPONENT


def summarise(values, int n_threads=1, Summary expected=None, comm=LOCAL):
    """Return the count, largest size, sum of sizes and sum of the values, of which some process has at least one.

    The sums need a scale, and the scale needs the largest size and the count. A summary that is close to the
    `expected` one saves the second pass that this takes. The expectation never changes the result.
    """
    return summarise_together([values], n_threads, [expected], comm)[0]


def summarise_together(list vectors, int n_threads, list expected, comm):
    """The same for one vector or two, at the price of one exchange between the processes."""
    cdef Reducer reducer = Reducer(n_threads, SUMMARY_LENGTH, n_maxima=SIZES)
    cdef Summariser job
    jobs = [Summariser(values, expected[side], reducer, side, comm) for side, values in enumerate(vectors[:SIZES])]
    for job in jobs:
        job.run_over(job.values.shape[0], 0.3, n_threads)
    found = reducer.complete(comm)
    summaries = [job.read(found[job.side:]) for job in jobs]
    if all([job.expected(summaries[job.side]) for job in jobs]):
        return summaries
    return summarise_together(vectors, n_threads, summaries, comm)


def sum_by_group(const double[::1] values, const Py_ssize_t[::1] groups, Py_ssize_t n_groups, comm=LOCAL):
    """Return the sum of the values in each group. Every entry of `groups` must lie in `range(n_groups)`."""
    cdef double scale = summarise(values, comm=comm).fine_scale
    cdef Reducer reducer = Reducer(1, n_groups)
    cdef row_t row
    with nogil:
        for row in range(values.shape[0]):
            reducer.parts[0, groups[row]] += exact_double(nearest_integer(values[row] * scale))
    return reducer.complete(comm) / scale
