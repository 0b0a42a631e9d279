from boostcore.runtime.pool cimport Job
from boostcore.runtime.widths cimport row_t


cdef class Reducer(Job):
    # Row p of `parts` holds what one thread found on its pages. Its first `n_maxima` entries are maxima, and the
    # rest are sums of whole numbers below 2**53, which doubles add exactly in any order.
    cdef double[:, ::1] parts
    cdef Py_ssize_t n_maxima
    cdef double* total
    cdef int n_parts
    cdef void reduce(self, double* total, int n_parts, int n_threads) noexcept nogil


cdef class Summary:
    cdef readonly row_t count
    cdef readonly double largest     # the greatest size
    cdef readonly double size        # the sum of sizes, never too low
    cdef readonly double total
    cdef readonly double fine_scale  # gives the values as many bits as any sum of them leaves room for
