"""Finds the few cuts of an ordered column that may be its best, at a cost that does not grow with the classes.

A cut's gain is a sum over all the classes. But a row that crosses the cut changes only the term of its own class, so
one pass over the rows, in order of rank, estimates every gain. An estimate differs from the gain only in its rounding.
The cuts that come within that error of the best are then scored in full, so the shortlist never changes a tree.

`sizes` are the running counts and weights of a node's groups, without their classes.
"""

import numpy as np

from libc.math cimport INFINITY
from libc.stdint cimport int32_t, uint8_t
from libc.string cimport memcpy, memset

from boostcore.runtime.widths cimport MISSING_BIN, row_t
from boostcore.trees.cart.impurity cimport (
    ERROR,
    WEIGHT,
    Criterion,
    CutRules,
    Prefixes,
    empty_prefixes,
    purity,
    rounding_error,
    with_class,
)
from boostcore.trees.cart.ranks cimport rank_t


cdef class ShortlistBuffers:
    def __init__(self, row_t n_rows, Py_ssize_t max_ranks, int n_classes):
        cdef int32_t[::1] classes = np.empty(2 * n_rows, np.int32)
        cdef double[::1] weights = np.empty(2 * n_rows), purities = np.empty(max_ranks)
        cdef double[:, ::1] terms = np.empty((2, n_rows)), by_class = np.empty((2, n_classes))
        cdef row_t[:, ::1] places = np.empty((2, max_ranks), np.intp)
        cdef uint8_t[::1] is_kept = np.empty(max_ranks + 1, np.uint8)
        self.arrays = [classes, weights, terms, by_class, places, purities, is_kept]
        self.shortlist = Shortlist(
            classes=&classes[0],
            weights=&weights[0],
            left_terms=&terms[0, 0],
            right_terms=&terms[1, 0],
            class_weights=&by_class[0, 0],
            class_terms=&by_class[1, 0],
            places=&places[0, 0],
            stops=&places[1, 0],
            purities=&purities[0],
            is_kept=&is_kept[0],
        )


cdef void make_places(Shortlist room, Prefixes sizes, const rank_t* present) noexcept nogil:
    """Prepare for a counting sort. The caller then calls `place_row` on each of the node's rows."""
    cdef Py_ssize_t group
    for group in range(sizes.length):
        room.places[present[group]] = <row_t>sizes.sums[group - 1] if group else 0


cdef Prefixes shortlist_cuts(
    Shortlist room, Prefixes sizes, rank_t* present, int n_channels, CutRules rules
) noexcept nogil:
    """Drop from `present` the groups that no good cut touches, and return the sums by class up to each of the others.

    The result takes the memory of `sizes`.
    """
    cdef row_t n_rows = <row_t>sizes.sums[sizes.length - 1]
    cdef row_t n_missing = <row_t>sizes.sums[0] if present[0] == MISSING_BIN else 0
    # The first group tells which rows are missing, and the last gives the totals.
    memset(room.is_kept, False, sizes.length)
    room.is_kept[0] = room.is_kept[sizes.length - 1] = True
    if n_missing:
        # With a copy of the missing rows at the end, to skip the first group is to send it right.
        memcpy(room.classes + n_rows, room.classes, n_missing * sizeof(int32_t))
        memcpy(room.weights + n_rows, room.weights, n_missing * sizeof(double))
        keep_best(room, sizes, n_channels - 1, True, rules)
        rules.min_left = max(rules.min_left, n_missing + 1)
    keep_best(room, sizes, n_channels - 1, False, rules)

    cdef Py_ssize_t group, n_kept = 0
    for group in range(sizes.length):
        present[n_kept], room.stops[n_kept] = present[group], <row_t>sizes.sums[group]
        n_kept += room.is_kept[group]
    return sum_kept(room, empty_prefixes(sizes.sums, n_kept, n_channels))


cdef void keep_best(Shortlist room, Prefixes sizes, int n_classes, bint skip_first, CutRules rules) noexcept nogil:
    """Keep the groups on both sides of each cut that `best_cut` might choose, given the same arguments."""
    cdef const double* counts = sizes.sums
    cdef const double* weights = sizes.sums + WEIGHT * sizes.stride
    cdef row_t n_rows = <row_t>counts[sizes.length - 1], n_skipped = <row_t>counts[0] if skip_first else 0
    cdef double weight = weights[sizes.length - 1], skipped_weight = weights[0] if skip_first else 0.0
    cdef double left_weight, top = -INFINITY
    cdef row_t row, n_left
    cdef Py_ssize_t group

    cdef double terms = no_rows(room, n_classes)
    for row in range(n_rows):
        room.left_terms[row] = terms = with_row(room, rules.criterion, terms, n_skipped + row)
    terms = no_rows(room, n_classes)
    for row in range(n_rows - 1, -1, -1):
        room.right_terms[row] = terms
        terms = with_row(room, rules.criterion, terms, n_skipped + row)

    for group in range(sizes.length):
        n_left, left_weight = <row_t>counts[group] - n_skipped, weights[group] - skipped_weight
        room.purities[group] = -INFINITY
        if n_left >= rules.min_left and n_rows - n_left >= rules.min_right:
            room.purities[group] = purity(rules.criterion, room.left_terms[n_left - 1], left_weight)
            room.purities[group] += purity(rules.criterion, room.right_terms[n_left - 1], weight - left_weight)
            top = max(top, room.purities[group])
    cdef double too_low = top - rules.tolerance - rounding_error(rules.criterion, n_rows, weight)
    for group in range(sizes.length):
        if room.purities[group] > too_low:
            room.is_kept[group] = room.is_kept[group + 1] = True


cdef inline double no_rows(Shortlist room, int n_classes) noexcept nogil:
    """Empty the classes, and return the terms of an empty set."""
    memset(room.class_weights, 0, n_classes * sizeof(double))
    memset(room.class_terms, 0, n_classes * sizeof(double))
    return 0


cdef inline double with_row(Shortlist room, Criterion criterion, double terms, row_t row) noexcept nogil:
    """Add a row to its class, and return the terms of the set that now has it."""
    cdef int32_t k = room.classes[row]
    cdef double weight = room.class_weights[k] + room.weights[row]
    cdef double old_term = room.class_terms[k], new_term = with_class(criterion, 0, weight)
    room.class_weights[k], room.class_terms[k] = weight, new_term
    return max(terms, new_term) if criterion == ERROR else terms + (new_term - old_term)


cdef Prefixes sum_kept(Shortlist room, Prefixes prefixes) noexcept nogil:
    cdef Py_ssize_t kept, k, n_classes = prefixes.n_channels - 1
    cdef row_t row = 0
    no_rows(room, n_classes)
    for kept in range(prefixes.length):
        while row < room.stops[kept]:
            room.class_weights[room.classes[row]] += room.weights[row]
            row += 1
        prefixes.sums[kept] = row
        for k in range(n_classes):
            prefixes.sums[(1 + k) * prefixes.stride + kept] = room.class_weights[k]
    return prefixes
