from libc.math cimport copysign, fabs

from boostcore.trees.core.best_first cimport Split
from boostcore.trees.histogram.column_sums cimport ColumnSums


cdef struct Penalties:
    # In the units of the sums that they meet.
    double min_rows
    double min_hessian
    double l1
    double l2


cdef struct Sums:
    double gradient
    double hessian
    double count


cdef inline double shrunk_size(double gradient, double l1) noexcept nogil:
    return max(fabs(gradient) - l1, 0.0)


cdef inline double score_of(double gradient, double hessian, const Penalties* penalties) noexcept nogil:
    cdef double size = shrunk_size(gradient, penalties.l1)
    return size * size / (hessian + penalties.l2)


cdef inline double rounding_of(double score) noexcept nogil:
    """A gain below this much of the parent's score is the rounding of the formula."""
    return score * 2.0 ** -48


cdef inline double cut_score(
    Sums part, Sums whole, double min_left, double direction, const Penalties* penalties
) noexcept nogil:
    """The two children's scores if `part` goes left, or 0 if that is not allowed.

    Under a `direction` of 1 the right child's step may not be below the left's, and under −1 not above it.
    """
    cdef double rest = whole.gradient - part.gradient
    cdef double left = shrunk_size(part.gradient, penalties.l1), right = shrunk_size(rest, penalties.l1)
    cdef double left_weight = part.hessian + penalties.l2, right_weight = (whole.hessian - part.hessian) + penalties.l2
    # Both over one denominator, since division is the slow step.
    cdef double score = (left * left * right_weight + right * right * left_weight) / (left_weight * right_weight)
    # How far the right child's step lies above the left's, times their weights.
    cdef double rise = copysign(left, part.gradient) * right_weight - copysign(right, rest) * left_weight
    cdef bint allowed = (
        (part.count >= min_left) & (whole.count - part.count >= penalties.min_rows)
        & (min(part.hessian, whole.hessian - part.hessian) >= penalties.min_hessian)
        & ((direction == 0) | (direction * rise >= 0))
    )
    return score if allowed else 0.0


cdef inline double category_key(double gradient, double hessian, double mean_hessian) noexcept nogil:
    """The mean gradient as if there were ten more rows of none, so that a rare category sorts to the middle."""
    return gradient / (hessian + 10 * mean_hessian)


cdef inline double cut_part(double sum_of_squares) noexcept nogil:
    """About how much of a sum of squares of noise one cut explains. For normal values the fraction is 2/π."""
    return 0.6 * sum_of_squares


cdef inline double set_price(double chance_gain, int n_present) noexcept nogil:
    """About what the best set of some categories gains where they tell nothing. Two can be split in one way only."""
    return cut_part(chance_gain * max(n_present - 2, 0))


cdef inline bint beats(double gain, int column, const Split* best) noexcept nogil:
    """On a tie the lowest column wins, in whatever order the columns are searched."""
    return gain > best.gain or (gain == best.gain and gain > 0 and column < best.rule.column)


cdef Penalties in_units(Penalties penalties, double gradient_scale, double hessian_scale) noexcept nogil
# Both take cumulative sums, and overwrite `best` only with a split that beats it.
cdef void split_ordered(
    ColumnSums sums, int column, int n_bins, int direction, const Penalties* penalties, Split* best
) noexcept nogil
cdef void split_categories(
    ColumnSums sums, int column, int n_bins, double chance_gain, const Penalties* penalties, Split* best
) noexcept nogil
# Fills `order` with the places of at most a byte's worth of keys, lowest first, and equal ones as they came.
cdef void sort_places(const double* keys, int n_keys, int* order) noexcept nogil
