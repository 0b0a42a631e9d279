"""From log odds to the probabilities of classes."""

from boostcore.numerics.elementary cimport exp
from boostcore.runtime.pool cimport RowJob
from boostcore.runtime.widths cimport BLOCK_ROWS, row_t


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
    cdef double odds
    cdef row_t row, k
    highest_scores(scores, n_classes, stride, n_rows, highest)
    for row in range(n_rows):
        totals[row] = 0.0
    for k in range(n_classes):
        for row in range(n_rows):
            odds = exp(scores[k * stride + row] - highest[row])
            probabilities[k * stride + row] = odds
            totals[row] += odds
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


def to_probabilities(double[:, ::1] scores, int n_threads=1):
    """Apply the logistic function to one output, or the softmax to several, in place."""
    cdef Probabilities job = Probabilities()
    job.scores = scores
    job.run_over(scores.shape[1], scores.shape[0], n_threads)
