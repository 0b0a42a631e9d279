from libc.float cimport DBL_MAX


cdef inline double between(double lower, double upper) noexcept nogil:
    """A threshold t with lower <= t < upper: the midpoint, or beside an infinity the last finite number."""
    cdef double middle = lower / 2 + upper / 2
    middle = min(max(middle, -DBL_MAX), DBL_MAX) if middle == middle else 0.0
    return middle if lower <= middle < upper else lower
