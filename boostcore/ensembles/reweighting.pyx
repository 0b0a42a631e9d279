"""AdaBoost's row weights. They are kept as logarithms, so that no number of rounds can overflow them."""

from libc.math cimport INFINITY

from boostcore.runtime.elementary cimport exp
from boostcore.runtime.widths cimport row_t

# A row this far below the heaviest is held there. It weighs nothing, and yet its products do not underflow.
cdef double LEAST_LOG_WEIGHT = -600


def reweight(double[::1] log_weights, const double[::1] losses, double step, double[::1] weights):
    """Multiply each weight by exp(step · loss), divide by the heaviest, and return the log of that."""
    if not log_weights.shape[0] == losses.shape[0] == weights.shape[0]:
        raise ValueError("Weights and losses must cover the same rows.")
    cdef double heaviest = -INFINITY
    cdef row_t row
    with nogil:
        for row in range(weights.shape[0]):
            log_weights[row] += step * losses[row]
            heaviest = max(heaviest, log_weights[row])
        for row in range(weights.shape[0]):
            log_weights[row] -= heaviest
            weights[row] = exp(max(log_weights[row], LEAST_LOG_WEIGHT))
    return heaviest
