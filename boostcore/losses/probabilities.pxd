from libc.math cimport fabs

from boostcore.numerics.elementary cimport exp
from boostcore.runtime.widths cimport row_t


cdef struct Odds:
    # The probabilities of the two classes. Each is computed in its own right, since 1 − p loses a tiny one's digits.
    double positive
    double negative


cdef inline Odds logistic(double score) noexcept nogil:
    cdef double ratio = exp(-fabs(score))
    cdef double likely = 1.0 / (1.0 + ratio)
    cdef double unlikely = ratio * likely
    return Odds(likely if score >= 0 else unlikely, unlikely if score >= 0 else likely)


# For at most BLOCK_ROWS rows. Class k's scores and probabilities start at `k * stride`.
cdef void softmax(
    const double* scores, int n_classes, row_t stride, row_t n_rows, double* probabilities
) noexcept nogil
cdef void highest_scores(
    const double* scores, int n_classes, row_t stride, row_t n_rows, double* highest
) noexcept nogil
