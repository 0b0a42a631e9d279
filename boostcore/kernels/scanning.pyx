"""Runs the learner's split search on a histogram of the caller's, which is in any units and not cumulative."""

from libc.math cimport fabs, frexp, ldexp
from libc.string cimport memset

from boostcore.runtime.widths cimport BIN_LIMIT
from boostcore.trees.core.best_first cimport Split
from boostcore.trees.histogram.column_sums cimport ColumnSums, make_cumulative
from boostcore.trees.histogram.gain cimport Penalties, in_units, split_ordered

cdef enum:
    GRADIENT, HESSIAN, COUNT, N_SUMS

# As a fraction of all the hessians, a little more than the rounding of one row's. A bin with at most this has none.
cdef double ROUNDING = 2.0 ** -47

cdef struct Extent:
    # Over the bins that have rows.
    double largest_gradient
    double total_hessian


def scan(const double[:, :, ::1] histogram, Penalties penalties):
    """Return the column, bin, side of the missing values and gain of the best split."""
    cdef Split best
    with nogil:
        scan_histogram(&histogram[0, 0, 0], histogram.shape[0], penalties, &best)
    return best.rule.column, best.rule.bin, bool(best.rule.missing_left), best.gain


cdef int scan_histogram(
    const double* histogram, Py_ssize_t n_columns, Penalties penalties, Split* best
) except -1 nogil:
    cdef Extent extent = Extent(0, 0)
    measure(histogram, n_columns, &extent)
    # The search multiplies three sums, which must neither overflow nor vanish.
    cdef double gradient_scale = scale_to_one(extent.largest_gradient)
    cdef double hessian_scale = scale_to_one(max(extent.total_hessian, penalties.l2))
    penalties = in_units(penalties, gradient_scale, hessian_scale)
    # Without a penalty, a side that has no hessian has no score.
    penalties.min_hessian = max(penalties.min_hessian, ROUNDING - penalties.l2)

    cdef double storage[N_SUMS][BIN_LIMIT]
    cdef ColumnSums sums = ColumnSums(&storage[0][0], &storage[1][0], &storage[2][0], BIN_LIMIT)
    cdef const double* cell = histogram
    cdef double row_rounding = ROUNDING * extent.total_hessian
    cdef bint has_hessian
    cdef Py_ssize_t column, bin
    memset(best, 0, sizeof(Split))
    for column in range(n_columns):
        for bin in range(BIN_LIMIT):
            sums.counts[bin] = cell[<int>COUNT]
            has_hessian = sums.counts[bin] > 0 and cell[<int>HESSIAN] > sums.counts[bin] * row_rounding
            sums.gradients[bin] = cell[<int>GRADIENT] * gradient_scale if sums.counts[bin] else 0.0
            sums.hessians[bin] = cell[<int>HESSIAN] * hessian_scale if has_hessian else 0.0
            cell += N_SUMS
        make_cumulative(sums)
        split_ordered(sums, column, BIN_LIMIT, 0, &penalties, best)
    best.gain *= hessian_scale / gradient_scale / gradient_scale
    return 0


cdef int measure(const double* cells, Py_ssize_t n_columns, Extent* extent) except -1 nogil:
    """Refuse what no rows could add up to."""
    cdef const double* cell
    cdef double count, least_hessian = 0
    cdef Py_ssize_t place
    for place in range(n_columns * BIN_LIMIT):
        cell = cells + N_SUMS * place
        count = cell[<int>COUNT]
        if not (fabs(cell[<int>GRADIENT]) <= 1e120 and fabs(cell[<int>HESSIAN]) <= 1e120):
            raise ValueError("The histogram's sums must be numbers from -1e+120 to 1e+120.")
        if not (0 <= count <= 2.0 ** 44 and count == <long long>count):
            raise ValueError("The histogram's counts must be whole numbers from 0 to 2**44.")
        if count:
            least_hessian = min(least_hessian, cell[<int>HESSIAN])
            extent.largest_gradient = max(extent.largest_gradient, fabs(cell[<int>GRADIENT]))
            extent.total_hessian += fabs(cell[<int>HESSIAN]) / n_columns
    # Subtracting one histogram from another can leave a little less than zero.
    if least_hessian < -1e-6 * extent.total_hessian:
        raise ValueError("The histogram's hessians must not be negative.")
    return 0


cdef inline double scale_to_one(double size) noexcept nogil:
    cdef int exponent = 0
    frexp(size, &exponent)
    return ldexp(1.0, min(-exponent, 1000))
