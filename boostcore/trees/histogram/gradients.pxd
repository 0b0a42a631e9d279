from libc.stdint cimport int64_t, uint64_t

from boostcore.numerics.elementary cimport nearest_integer
from boostcore.numerics.exact_sums cimport Summary
from boostcore.numerics.random cimport uniform
from boostcore.runtime.widths cimport row_t


cdef class Gradients:
    cdef const double[::1] gradients, hessians
    cdef bint has_equal_hessians
    cdef readonly Summary gradient_summary, hessian_summary
    cdef object comm
    # `subsample` of the rows, drawn from the stream `bag_key`, take part in the round.
    cdef double subsample
    cdef uint64_t bag_key
    cdef const row_t[::1] number_view
    cdef const row_t* numbers        # of the rows among those of all processes, or NULL where they count from 0


cdef inline const double* hessians_from(Gradients source, row_t start) noexcept nogil:
    """The hessians from a row on. Where they are all equal the first rows' serve, and stay in the cache."""
    return &source.hessians[0 if source.has_equal_hessians else start]


cdef inline row_t number_of(const row_t* numbers, row_t row) noexcept nogil:
    return row if numbers == NULL else numbers[row]


cdef inline bint in_bag(uint64_t bag_key, double subsample, row_t number) noexcept nogil:
    return uniform(bag_key, number) < subsample


cdef inline int64_t hessian_units(double scaled) noexcept nogil:
    """At least one unit, so that no set of rows divides by zero."""
    return nearest_integer(max(scaled, 1.0))
