"""Derives the rows, weight and value of each split from those of its children, so that a file need not hold them.

Rows and weights add up. So do gradients, and a Newton step is a multiple of its gradient over its weight plus a
penalty. Rounding leaves such a guess a few floats off, and some learners follow other rules. So each guess has a
*correction*: how far the true bits lie from its own. That makes it exact for any tree, and is mostly very small.
"""

import numpy as np

cimport cython
from libc.math cimport isfinite
from libc.stdint cimport int64_t, uint64_t

from boostcore.runtime.machine cimport bits_of, double_of

cdef enum:
    ROWS, WEIGHT, FIRST_VALUE


@cython.final
cdef class SplitTotals:
    """`splits` are numbers of nodes, each after its parent's, and `lefts` are those of their left children."""

    cdef const Py_ssize_t[::1] splits, lefts
    cdef double penalty

    def __init__(self, splits, lefts, double penalty):
        self.splits, self.lefts, self.penalty = splits, lefts, penalty

    def corrections(self, const int64_t[::1] n_rows, const double[::1] weight, const double[:, ::1] value):
        """Return a row of them for the splits' rows, one for their weights, and one for each part of their values."""
        cdef uint64_t[:, ::1] found = np.empty((FIRST_VALUE + value.shape[1], self.splits.shape[0]), np.uint64)
        cdef Py_ssize_t i, part, node, left
        cdef uint64_t guess
        for i in range(self.splits.shape[0]):
            node, left = self.splits[i], self.lefts[i]
            found[<int>ROWS, i] = correction(n_rows[node], guess_rows(&n_rows[left]))
            found[<int>WEIGHT, i] = correction(bits_of(weight[node]), guess_weight(&weight[left]))
            for part in range(value.shape[1]):
                guess = self.guess_value(value[left, part], value[left + 1, part], &weight[left])
                found[FIRST_VALUE + part, i] = correction(bits_of(value[node, part]), guess)
        return found.base

    def restore(
        self, const uint64_t[:, ::1] corrections, int64_t[::1] n_rows, double[::1] weight, double[:, ::1] value
    ):
        """Fill in the splits of arrays that hold the leaves."""
        cdef Py_ssize_t i, part, node, left
        cdef uint64_t guess
        for i in reversed(range(self.splits.shape[0])):
            node, left = self.splits[i], self.lefts[i]
            n_rows[node] = corrected(guess_rows(&n_rows[left]), corrections[<int>ROWS, i])
            weight[node] = double_of(corrected(guess_weight(&weight[left]), corrections[<int>WEIGHT, i]))
            for part in range(value.shape[1]):
                guess = self.guess_value(value[left, part], value[left + 1, part], &weight[left])
                value[node, part] = double_of(corrected(guess, corrections[FIRST_VALUE + part, i]))

    cdef inline uint64_t guess_value(self, double left, double right, const double* weights) noexcept:
        cdef double total = left * (weights[0] + self.penalty) + right * (weights[1] + self.penalty)
        return portable_bits(total / (weights[0] + weights[1] + self.penalty))


cdef inline uint64_t guess_rows(const int64_t* children) noexcept:
    return <uint64_t>children[0] + <uint64_t>children[1]


cdef inline uint64_t guess_weight(const double* children) noexcept:
    return portable_bits(children[0] + children[1])


cdef inline uint64_t portable_bits(double guess) noexcept:
    """Processors agree on every bit of arithmetic, but for those of a NaN."""
    return bits_of(guess) if isfinite(guess) else 0


cdef inline uint64_t correction(uint64_t truth, uint64_t guess) noexcept:
    """The differences 0, -1, 1, -2 and so on are numbered 0, 1, 2, 3, so that the high bytes of a small one are 0."""
    cdef uint64_t difference = truth - guess
    return (difference << 1) ^ -(difference >> 63)


cdef inline uint64_t corrected(uint64_t guess, uint64_t correction) noexcept:
    return guess + ((correction >> 1) ^ -(correction & 1))
