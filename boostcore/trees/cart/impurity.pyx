"""The criteria of weighted trees. A cut gains the fall in weight times impurity."""

from libc.stdint cimport int64_t

from boostcore.runtime.machine cimport bits_of, double_of


cdef double class_impurity(Criterion criterion, const double* fractions, int n_classes) noexcept nogil:
    cdef double terms = 0
    cdef int k
    for k in range(n_classes):
        terms = with_class(criterion, terms, fractions[k])
    return (0.0 if criterion == ENTROPY else 1.0) - purity(criterion, terms, 1.0)


cdef PrefixCut best_cut(Prefixes prefixes, bint skip_first, CutRules rules) noexcept nogil:
    """Try every prefix as the left side, less the first group if `skip_first`, and return the first of the best."""
    cdef double* gains = prefixes.scratch
    # A constant criterion in each call lets the compiler vectorise that one's loops.
    if rules.criterion == GINI:
        class_gains(GINI, prefixes, skip_first)
    elif rules.criterion == ERROR:
        class_gains(ERROR, prefixes, skip_first)
    elif rules.criterion == ENTROPY:
        class_gains(ENTROPY, prefixes, skip_first)
    else:
        squared_error_gains(prefixes, skip_first)

    cdef const double* counts = prefixes.sums
    cdef double gain, skipped = counts[0] if skip_first else 0.0, count = counts[prefixes.length - 1]
    cdef int64_t top = -1
    cdef bint allowed
    cdef Py_ssize_t i
    for i in range(prefixes.length):
        allowed = (counts[i] - skipped >= rules.min_left) & (count - counts[i] + skipped >= rules.min_right)
        gain = gains[i] if gains[i] > 0 else 0.0
        gain = gain if allowed else -1.0
        gains[i] = gain
        top = max(top, bits_of(gain))
    if top < 0:
        return PrefixCut(-1, 0)
    cdef PrefixCut cut = PrefixCut(double_of(top), 0)
    while gains[cut.last_left] < max(cut.gain - rules.tolerance, 0.0):
        cut.last_left += 1
    return cut


cdef inline void class_gains(Criterion criterion, Prefixes prefixes, bint skip_first) noexcept nogil:
    cdef double* gains = prefixes.scratch
    cdef double* left_weights = gains + prefixes.stride
    cdef double* left_terms = gains + 2 * prefixes.stride
    cdef double* right_terms = gains + 3 * prefixes.stride
    cdef const double* sums
    cdef double total, skipped, left, weight = 0, terms = 0
    cdef Py_ssize_t i, channel
    cdef bint first
    for channel in range(1, prefixes.n_channels):
        sums = prefixes.sums + channel * prefixes.stride
        total, skipped, first = sums[prefixes.length - 1], sums[0] if skip_first else 0.0, weight == 0
        if total == 0:
            continue
        weight, terms = weight + total, with_class(criterion, terms, total)
        for i in range(prefixes.length):
            left = sums[i] - skipped
            left_weights[i] = (0.0 if first else left_weights[i]) + left
            left_terms[i] = with_class(criterion, 0.0 if first else left_terms[i], left)
            right_terms[i] = with_class(criterion, 0.0 if first else right_terms[i], total - left)
    cdef double parent = purity(criterion, terms, weight)
    for i in range(prefixes.length):
        left = left_weights[i]
        gains[i] = (purity(criterion, left_terms[i], left) + purity(criterion, right_terms[i], weight - left)) - parent


cdef void squared_error_gains(Prefixes prefixes, bint skip_first) noexcept nogil:
    cdef double* gains = prefixes.scratch
    cdef const double* weights = prefixes.sums + WEIGHT * prefixes.stride
    cdef const double* targets = prefixes.sums + WEIGHTED_TARGET * prefixes.stride
    cdef double weight = weights[prefixes.length - 1], target = targets[prefixes.length - 1]
    cdef double skipped_weight = weights[0] if skip_first else 0.0, skipped_target = targets[0] if skip_first else 0.0
    cdef double left_weight, left, right, parent = target * target / weight
    cdef Py_ssize_t i
    for i in range(prefixes.length):
        left_weight, left = weights[i] - skipped_weight, targets[i] - skipped_target
        right = target - left
        gains[i] = (left * left / max(left_weight, 1.0) + right * right / max(weight - left_weight, 1.0)) - parent
