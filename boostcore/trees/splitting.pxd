from libc.math cimport fabs

from boostcore.trees.growth cimport Split
from boostcore.trees.histogram cimport ColumnSums


cdef struct Penalties:
    # In the units of the sums that they meet.
    double min_rows
    double min_hessian
    double l1
    double l2


cdef inline double shrunk_size(double gradient, double l1) noexcept nogil:
    return max(fabs(gradient) - l1, 0.0)


cdef inline double score_of(double gradient, double hessian, const Penalties* penalties) noexcept nogil:
    cdef double size = shrunk_size(gradient, penalties.l1)
    return size * size / (hessian + penalties.l2)


cdef inline bint beats(double gain, int column, const Split* best) noexcept nogil:
    """On a tie the lowest column wins, in whatever order the columns are searched."""
    return gain > best.gain or (gain == best.gain and gain > 0 and column < best.rule.column)


cdef Penalties in_units(Penalties penalties, double gradient_scale, double hessian_scale) noexcept nogil
# Both take cumulative sums, and overwrite `best` only with a split that beats it.
# Under a `direction` of 1 the right child's step may not be below the left's, and under −1 not above it.
cdef void split_ordered(
    ColumnSums sums, int column, int n_bins, int direction, const Penalties* penalties, Split* best
) noexcept nogil
cdef void split_categories(
    ColumnSums sums, int column, int n_bins, const Penalties* penalties, Split* best
) noexcept nogil
