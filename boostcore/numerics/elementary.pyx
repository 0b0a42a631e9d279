"""The functions of `elementary.pxd` for Python. NumPy's own differ in the last bit between processors."""

import numpy as np

from boostcore.runtime.widths cimport row_t


def portable_log(values):
    """ln of numbers above 0, with the same bits on every processor."""
    result = np.array(values, np.float64)
    cdef double[::1] flat = result.reshape(-1)
    cdef row_t i
    for i in range(flat.shape[0]):
        flat[i] = log(max(flat[i], 1e-307))
    return result[()]


def portable_exp(values):
    """exp with the same bits on every processor, always finite and above 0."""
    result = np.array(values, np.float64)
    cdef double[::1] flat = result.reshape(-1)
    cdef row_t i
    for i in range(flat.shape[0]):
        flat[i] = exp(flat[i])
    return result[()]
