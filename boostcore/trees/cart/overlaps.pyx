"""Rules out an order of a node's categories under Gini's impurity, at a cost that does not grow with the classes.

Every class proposes an order, and scoring one takes a sum over all the classes. But a set's terms, the squares of its
classes' weights, also add up to the *overlaps* of all its pairs of groups: the dot products of their weights by class.
Those are found once, and give each gain but for its rounding. An order that is in doubt is still scored in full, so
they never change a tree.
"""

from libc.string cimport memset

from boostcore.runtime.widths cimport BIN_LIMIT
from boostcore.trees.cart.impurity cimport COUNT, GINI, CutRules, Prefixes, in_group, purity, rounding_error


cdef void find_overlaps(Prefixes prefixes, double* overlaps) noexcept nogil:
    """Fill a square, with a row and a column for each group."""
    cdef double weights[BIN_LIMIT]
    cdef Py_ssize_t channel, group, other, n_groups = prefixes.length
    memset(overlaps, 0, n_groups * n_groups * sizeof(double))
    for channel in range(1, prefixes.n_channels):
        for group in range(n_groups):
            weights[group] = in_group(prefixes, channel, group)
        for group in range(n_groups):
            if weights[group]:
                for other in range(n_groups):
                    overlaps[group * n_groups + other] += weights[group] * weights[other]


cdef bint may_beat(
    Rival rival, const int* order, Prefixes prefixes, const double* weights, const double* overlaps, CutRules rules
) noexcept nogil:
    """Whether any cut of this order might gain more than the rival. `weights` are the groups'."""
    cdef double from_left[BIN_LIMIT]
    cdef double from_right[BIN_LIMIT]
    cdef int place, n_groups = prefixes.length, n_shared = 0
    cdef double weight = running_purities(order, 1, n_groups, weights, overlaps, from_left)
    running_purities(order + n_groups - 1, -1, n_groups, weights, overlaps, from_right)

    cdef double error = rounding_error(GINI, prefixes.n_channels + 2 * n_groups, weight)
    cdef double too_low = from_left[n_groups - 1] + rival.gain + rules.tolerance - error
    cdef double n_left = 0, n_rows = prefixes.sums[n_groups - 1]
    cdef bint is_allowed, is_rival
    for place in range(n_groups - 1):
        n_left += in_group(prefixes, COUNT, order[place])
        is_allowed = n_left >= rules.min_left and n_rows - n_left >= rules.min_right
        # Many classes lead to the very same two sets, which then gain the very same.
        n_shared += rival.goes_left[order[place]]
        is_rival = n_shared == place + 1 == rival.n_going_left
        is_rival |= n_shared == 0 and place + 1 == n_groups - rival.n_going_left
        if is_allowed and not is_rival and from_left[place] + from_right[n_groups - 2 - place] > too_low:
            return True
    return False


cdef inline double running_purities(
    const int* order, int step, int n_groups, const double* weights, const double* overlaps, double* purities
) noexcept nogil:
    """Add the groups to a set one by one, note its purity after each, and return its weight."""
    cdef double with_set[BIN_LIMIT]     # each group's overlap with the set
    cdef double terms = 0, weight = 0
    cdef Py_ssize_t place, group, other
    memset(with_set, 0, n_groups * sizeof(double))
    for place in range(n_groups):
        group = order[place * step]
        terms += 2 * with_set[group] + overlaps[group * n_groups + group]
        weight += weights[group]
        purities[place] = purity(GINI, terms, weight)
        for other in range(n_groups):
            with_set[other] += overlaps[group * n_groups + other]
    return weight
