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


cdef Penalties in_units(Penalties penalties, double gradient_scale, double hessian_scale) noexcept nogil
cdef void make_cumulative(ColumnSums sums) noexcept nogil
# Both take cumulative sums, and overwrite `best` only with a split that gains more.
# Under a `direction` of 1 the right child's step may not be below the left's, and under −1 not above it.
cdef void split_ordered(
    ColumnSums sums, int column, int n_bins, int direction, const Penalties* penalties, Split* best
) noexcept nogil
cdef void split_categories(
    ColumnSums sums, int column, int n_bins, const Penalties* penalties, Split* best
) noexcept nogil
