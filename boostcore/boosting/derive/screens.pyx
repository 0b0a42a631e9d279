"""Quick tests of whether a candidate explains what a fit has left over.

Each returns its *evidence*, on the scale of a chi-squared statistic. It is about the number of rows times the fraction
of their residual variance that the candidate explains.
"""

import numpy as np

from libc.math cimport INFINITY
from libc.stdint cimport uint8_t, uint16_t, uint32_t

from boostcore.runtime.vectors cimport count_below
from boostcore.runtime.widths cimport row_t

cpdef enum:
    # Those of numbers, and one for missing values.
    N_COARSE_BINS = 17

cdef enum:
    N_CUTS = N_COARSE_BINS - 1
    VALUES_A_BIN = 8

# A large odd number, whose multiples spread the cells evenly over the highest bits.
cdef uint32_t MIXER = 0x9E3779B1


def coarse_bins(const double[::1] values):
    """Return bins of about equal rows, cut at the quantiles of a few evenly spaced values."""
    cdef row_t row, n_rows = values.shape[0]
    cdef uint8_t[::1] bins = np.empty(n_rows, np.uint8)
    surveyed = np.sort(np.asarray(values)[:: max(n_rows // (N_CUTS * VALUES_A_BIN), 1)])
    cdef const double[::1] in_order = surveyed
    cdef Py_ssize_t cut, n_numbers = surveyed.searchsorted(np.nan)
    cdef double cuts[N_CUTS]
    for cut in range(N_CUTS):
        cuts[cut] = in_order[(cut + 1) * n_numbers // N_CUTS] if n_numbers and cut < N_CUTS - 1 else INFINITY
    with nogil:
        for row in range(n_rows):
            bins[row] = count_below(cuts, values[row]) if values[row] == values[row] else N_CUTS
    return bins.base


def evidence_of_bins(const uint8_t[::1] bins, const double[::1] residuals):
    """Each bin's total is set against its own rows' squares, so that a few large residuals prove nothing."""
    cdef double sums[256][2]
    cdef double evidence = 0
    cdef row_t row
    cdef int place
    if bins.shape[0] != residuals.shape[0]:
        raise ValueError("There must be a bin for each residual.")
    with nogil:
        for place in range(256):
            sums[place][0] = sums[place][1] = 0
        for row in range(bins.shape[0]):
            sums[bins[row]][0] += residuals[row]
            sums[bins[row]][1] += residuals[row] * residuals[row]
        for place in range(256):
            if sums[place][1] > 0:
                evidence += sums[place][0] * sums[place][0] / sums[place][1] - 1
    return evidence


def evidence_of_cells(
    groups, const float[::1] residuals, const float[::1] weights, const Py_ssize_t[::1] fold_starts, float prior
):
    """Test whether the mean residual of a row's cell, in the folds before its own, foretells the row's residual.

    A cell is one number from each vector of `groups`. The rows are in the order of their folds. Cells share the
    slots of a hash table, which blurs a few of them and is far quicker than to keep them apart.
    """
    cdef row_t row, n_rows = residuals.shape[0]
    cdef int n_bits = min(len(residuals).bit_length() + 1, 31)
    cdef uint32_t[::1] slots = np.zeros(n_rows, np.uint32)
    cdef float[:, ::1] sums = np.zeros((1 << n_bits, 2), np.float32)
    cdef const uint16_t[::1] of_key
    cdef double agreement, total = 0, squares = 0
    cdef Py_ssize_t fold
    if any([len(each) != n_rows for each in (*groups, weights)]) or fold_starts[len(fold_starts) - 1] != n_rows:
        raise ValueError("The groups, weights and folds must cover the same rows as the residuals.")
    for of_key in groups:
        with nogil:
            for row in range(n_rows):
                slots[row] = (slots[row] ^ (slots[row] >> 15) ^ of_key[row]) * MIXER + 1
    with nogil:
        for row in range(n_rows):
            slots[row] >>= 32 - n_bits
        for fold in range(fold_starts.shape[0] - 1):
            for row in range(fold_starts[fold], fold_starts[fold + 1] if fold else 0):
                agreement = residuals[row] * sums[slots[row], 0] / (sums[slots[row], 1] + prior)
                total += agreement
                squares += agreement * agreement
            for row in range(fold_starts[fold], fold_starts[fold + 1]):
                sums[slots[row], 0] += residuals[row]
                sums[slots[row], 1] += weights[row]
    return total * total / squares if total > 0 else 0.0
