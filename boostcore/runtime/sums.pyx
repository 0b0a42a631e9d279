"""Sums over rows that do not depend on the order of the rows, and the one place where partial results meet.

Each value is scaled and rounded to a whole number, and whole numbers add exactly. Scales come from all the rows,
never from one page, one thread or one member of a team.
"""

import numpy as np

from boostcore.runtime import team
from boostcore.runtime.memory import aligned_zeros

from libc.math cimport fabs, frexp, isfinite, ldexp
from libc.stdint cimport int64_t, uint64_t

from boostcore.runtime.elementary cimport exact_double, nearest_integer, size_bits
from boostcore.runtime.machine cimport bits_of, double_of
from boostcore.runtime.pool cimport Job, RowJob, parallel_for, threads_worth_using
from boostcore.runtime.widths cimport divide_up, row_t

cdef enum:
    SUM_BITS = 50            # a scaled sum stays below 2**50, so that rounding cannot take it past 2**51
    LEAST_EXPONENT = -900    # keeps every scale finite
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

    def complete(self):
        """Return what all the parts come to, with those of the team's other members."""
        cdef double[::1] total = np.zeros(self.parts.shape[1])
        self.reduce(&total[0], self.parts.shape[0], 1)
        return total.base if team.is_alone() else team.decide(self.combine, total.base).copy()

    def combine(self, totals):
        return np.append(np.max(totals, axis=0)[:self.n_maxima], np.sum(totals, axis=0)[self.n_maxima:])


cdef class Summary:
    """What `summarise` finds."""


cdef enum:
    LARGEST, SIZES, HEADS, TAILS, COUNT
    SUMMARY_LENGTH = 16      # padded, so that no two threads write to one cache line


cdef class Summariser(RowJob):
    cdef const double[::1] values
    cdef double scale, tail_scale
    cdef Reducer reducer

    cdef void run_block(self, row_t start, row_t n_rows, int thread) noexcept nogil:
        cdef const double* values = &self.values[start]
        cdef double scaled, scale = self.scale, tail_scale = self.tail_scale
        cdef double* part = &self.reducer.parts[thread, 0]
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
    return max(exponent, LEAST_EXPONENT) if value else LEAST_EXPONENT


def summarise(const double[::1] values, int n_threads=1, double expected_largest=1.0, row_t expected_count=0):
    """Return the count, largest size, sum of sizes and sum of the team's values, of which there is at least one.

    The sums need a scale, and the scale needs the largest size and the count. Good expectations, which must be the
    same for all the members, save the second pass that this takes, and never change the result.
    """
    cdef Summariser job = Summariser()
    cdef Summary summary = Summary()
    expected_count = values.shape[0] if team.is_alone() else max(expected_count, 1)
    cdef int bits = SUM_BITS - exponent_above(expected_count), exponent = exponent_above(expected_largest)
    job.values, job.scale, job.tail_scale = values, ldexp(1.0, bits - exponent), ldexp(1.0, bits)
    job.reducer = Reducer(n_threads, SUMMARY_LENGTH, n_maxima=1)
    job.run_over(values.shape[0], 0.3, n_threads)
    cdef double[::1] found = job.reducer.complete()

    summary.count, summary.largest = <row_t>found[<int>COUNT], found[<int>LARGEST]
    if not isfinite(summary.largest):
        raise OverflowError("The scores grew too large for float64. Lower learning_rate, or rescale the target.")
    if exponent_above(summary.largest) != exponent or 0 < summary.count != expected_count:
        return summarise(values, n_threads, summary.largest, summary.count)
    summary.size = (found[<int>SIZES] + 0.5 * summary.count) / job.scale
    summary.total = (found[<int>HEADS] + found[<int>TAILS] / job.tail_scale) / job.scale
    summary.fine_scale = ldexp(1.0, SUM_BITS) / summary.size
    return summary


def sum_by_group(const double[::1] values, const Py_ssize_t[::1] groups, Py_ssize_t n_groups):
    """Return the sum of the values in each group. Every entry of `groups` must lie in `range(n_groups)`."""
    cdef double scale = summarise(values).fine_scale
    cdef Reducer reducer = Reducer(1, n_groups)
    cdef row_t row
    with nogil:
        for row in range(values.shape[0]):
            reducer.parts[0, groups[row]] += exact_double(nearest_integer(values[row] * scale))
    return reducer.complete() / scale
