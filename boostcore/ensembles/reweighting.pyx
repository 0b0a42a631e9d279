"""AdaBoost's row weights. They are kept as logarithms, so that no number of rounds can overflow them."""

from libc.stdint cimport INT64_MAX, INT64_MIN, int64_t

from boostcore.numerics.elementary cimport exp
from boostcore.runtime.machine cimport bits_of, double_of
from boostcore.runtime.widths cimport row_t

# A row this far below the heaviest is held there. It weighs nothing, and yet its products do not underflow.
cdef double MIN_LOG_WEIGHT = -600


def reweight(double[::1] log_weights, const double[::1] losses, double step, double[::1] weights):
    """Multiply each weight by exp(step · loss), divide by the heaviest, and return the log of that."""
    if not log_weights.shape[0] == losses.shape[0] == weights.shape[0]:
        raise ValueError("Weights and losses must cover the same rows.")
    cdef double heaviest
    with nogil:
        heaviest = reweight_rows(&log_weights[0], &losses[0], weights.shape[0], step, &weights[0])
    return heaviest


cdef double reweight_rows(
    double* log_weights, const double* losses, row_t n_rows, double step, double* weights
) noexcept nogil:
    cdef double heaviest, value
    # Negative doubles sort in the reverse order of their bits. An integer maximum vectorises.
    cdef int64_t top = INT64_MIN
    cdef row_t row
    for row in range(n_rows):
        log_weights[row] = value = log_weights[row] + step * losses[row]
        top = max(top, flip_negative(bits_of(value)))
    heaviest = double_of(flip_negative(top))
    for row in range(n_rows):
        log_weights[row] -= heaviest
        weights[row] = exp(max(log_weights[row], MIN_LOG_WEIGHT))
    return heaviest


cdef inline int64_t flip_negative(int64_t bits) noexcept nogil:
    return bits ^ (bits >> 63 & INT64_MAX)
