"""Chooses where one column's bins meet."""

import numpy as np

from boostcore.data.sorting import sorted_numbers

from libc.math cimport INFINITY

from boostcore.runtime.widths cimport row_t


def choose_thresholds(values, int max_bins, row_t n_zeros=0):
    """Return at most `max_bins - 1` ascending thresholds, each between two neighbouring values.

    Every distinct value gets a bin of its own if there are bins enough. Otherwise the bins take equal shares of the
    rows, where a value too frequent to fit in one share counts as exactly one. `n_zeros` more rows hold 0.
    """
    if n_zeros:
        values = np.concatenate([values, [False]])
    cdef double[::1] distinct = sorted_numbers(values)
    cdef row_t[::1] counts = np.empty(distinct.shape[0], np.intp)
    cdef double[::1] thresholds = np.empty(min(max_bins, distinct.shape[0]))
    cdef double share, below = 0
    cdef row_t i, n_distinct, place, last_place = 0, n_thresholds = 0
    with nogil:
        n_distinct = count_distinct(distinct, counts)
        for i in range(n_distinct if n_zeros else 0):
            counts[i] += (n_zeros - 1) * (distinct[i] == 0)
        share = equal_share(counts[:n_distinct], max_bins) if n_distinct > max_bins else 1.0
        for i in range(n_distinct):
            # A value belongs to the share that its middle falls in.
            place = min(<row_t>((below + min(counts[i], share) / 2) / share), max_bins - 1)
            if place > last_place and i > 0:
                thresholds[n_thresholds] = between(distinct[i - 1], distinct[i])
                n_thresholds += 1
            below += min(counts[i], share)
            last_place = place
    return thresholds.base[:n_thresholds].copy()


cdef row_t count_distinct(double[::1] ordered, row_t[::1] counts) noexcept nogil:
    """Move the distinct values to the front, and count each."""
    cdef row_t row, first_of_run = 0, n_distinct = 0
    for row in range(1, ordered.shape[0] + 1):
        if row == ordered.shape[0] or ordered[row] != ordered[first_of_run]:
            ordered[n_distinct] = ordered[first_of_run]
            counts[n_distinct] = row - first_of_run
            n_distinct += 1
            first_of_run = row
    return n_distinct


cdef double equal_share(const row_t[::1] counts, int n_bins) noexcept nogil:
    """The share s for which the counts, each capped at s, add up to s for every bin."""
    cdef double lower_share, share = INFINITY
    cdef row_t i, n_heavy, light_rows
    while True:
        n_heavy, light_rows = 0, 0
        for i in range(counts.shape[0]):
            n_heavy += counts[i] > share
            light_rows += 0 if counts[i] > share else counts[i]
        lower_share = <double>light_rows / (n_bins - n_heavy)
        if lower_share >= share:
            return share
        share = lower_share
