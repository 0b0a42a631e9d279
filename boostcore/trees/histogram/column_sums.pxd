# A histogram holds the `ColumnSums` of one feature group after another.

cdef struct ColumnSums:
    # Three runs of `length` whole numbers, held in doubles.
    double* gradients
    double* hessians
    double* counts
    Py_ssize_t length


cdef inline ColumnSums sums_at(double* first, Py_ssize_t length) noexcept nogil:
    return ColumnSums(first, first + length, first + 2 * length, length)


cdef inline void make_cumulative(ColumnSums sums) noexcept nogil:
    cdef double gradient = 0, hessian = 0, count = 0
    cdef Py_ssize_t bin
    for bin in range(sums.length):
        gradient += sums.gradients[bin]
        hessian += sums.hessians[bin]
        count += sums.counts[bin]
        sums.gradients[bin], sums.hessians[bin], sums.counts[bin] = gradient, hessian, count


cdef inline double in_bin(const double* cumulative, Py_ssize_t bin) noexcept nogil:
    return cumulative[bin] - cumulative[bin - 1] if bin else cumulative[0]
