"""Links: from raw scores to the response."""

import numpy as np

from boostcore.numerics.elementary import portable_exp

from boostcore.numerics.elementary cimport exp
from boostcore.runtime.pool cimport RowJob
from boostcore.runtime.widths cimport BLOCK_ROWS, row_t

# "sorted" keeps quantiles from crossing. "shares" are probabilities already, "votes" are half the scores of
# "logistic" or "softmax", and "margins" give a class but no probability.
NUMBER_LINKS = ("identity", "log", "sorted")
CLASS_LINKS = ("logistic", "softmax", "shares", "votes", "margins")


cdef void highest_scores(
    const double* scores, int n_classes, row_t stride, row_t n_rows, double* highest
) noexcept nogil:
    cdef row_t row, k
    for row in range(n_rows):
        highest[row] = scores[row]
    for k in range(1, n_classes):
        for row in range(n_rows):
            highest[row] = max(highest[row], scores[k * stride + row])


cdef void softmax(
    const double* scores, int n_classes, row_t stride, row_t n_rows, double* probabilities
) noexcept nogil:
    cdef double highest[BLOCK_ROWS]
    cdef double totals[BLOCK_ROWS]
    cdef double share
    cdef row_t row, k
    highest_scores(scores, n_classes, stride, n_rows, highest)
    for row in range(n_rows):
        totals[row] = 0.0
    for k in range(n_classes):
        for row in range(n_rows):
            share = exp(scores[k * stride + row] - highest[row])
            probabilities[k * stride + row] = share
            totals[row] += share
    for k in range(n_classes):
        for row in range(n_rows):
            probabilities[k * stride + row] /= totals[row]


cdef class Probabilities(RowJob):
    cdef double[:, ::1] scores

    cdef void run_block(self, row_t start, row_t n_rows, int thread) noexcept nogil:
        cdef double* scores = &self.scores[0, start]
        cdef row_t row
        if self.scores.shape[0] == 1:
            for row in range(n_rows):
                scores[row] = logistic(scores[row]).positive
        else:
            softmax(scores, self.scores.shape[0], self.n_rows, n_rows, scores)


def apply_link(str link, double[:, ::1] scores, int n_threads=1):
    """Turn raw scores of shape (outputs, rows) into responses, in place."""
    cdef Probabilities job
    if link == "log":
        np.copyto(np.asarray(scores), portable_exp(scores))
    if link == "sorted":
        np.asarray(scores).sort(axis=0)
    if link == "votes":
        np.multiply(scores, 2, out=np.asarray(scores))
    if link in ("logistic", "softmax", "votes"):
        job = Probabilities()
        job.scores = scores
        job.run_over(scores.shape[1], scores.shape[0], n_threads)
