from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t

from boostcore.model.predict.routing cimport BinnedNode
from boostcore.numerics.elementary cimport exact_double
from boostcore.runtime.pool cimport Job
from boostcore.runtime.widths cimport BIN_LIMIT, bin_t, packed_t, row_t
from boostcore.trees.histogram.gain cimport Sums
from boostcore.trees.histogram.split_sample cimport Sample

cdef enum:
    MAX_LEVELS = 10
    # A pair of words holds a gradient, and then a hessian above a count of this many bits.
    PAIR_COUNT_BITS = 32

cdef enum Step:
    GATHER, FILTER, MOVE


cdef struct DrawnColumn:
    # A dense column has a bin for every place. A sparse one has `n_stored`, at the rising `places`.
    bin_t* bins
    int32_t* places
    row_t n_stored


cdef class DrawnRows(Job):
    cdef Sample sample
    cdef int n_threads
    cdef row_t n_rows
    cdef double hessian_unit
    cdef Sums total
    cdef packed_t[:, ::1] pairs            # by place
    cdef uint16_t[::1] leaves              # by place
    cdef DrawnColumn* columns
    cdef list buffers

    cdef const Py_ssize_t[::1] dense_columns, sparse_columns
    cdef int32_t[::1] place_of_row         # or NOT_DRAWN; only sparse columns need it
    cdef bin_t[::1] written_out
    cdef row_t[::1] first_places           # by page
    cdef packed_t[:, ::1] page_totals
    cdef int hessian_shift
    cdef Step step
    cdef Py_ssize_t n_parts
    cdef const bin_t* split_bins
    cdef uint8_t goes_right[BIN_LIMIT]
    cdef const uint16_t* child_of

    cdef void take(self) noexcept nogil
    cdef void move(self, const BinnedNode* rule, const uint16_t* child_of) noexcept nogil
    cdef void gather_pairs(self, Py_ssize_t page) noexcept nogil
    cdef void gather_bins(self, Py_ssize_t page, Py_ssize_t part) noexcept nogil
    cdef void filter_stored(self, Py_ssize_t column) noexcept nogil
    cdef void move_part(self, Py_ssize_t part) noexcept nogil


cdef inline Sums sums_of(const packed_t* pair, double hessian_unit) noexcept nogil:
    return Sums(
        exact_double(pair[0]), exact_double(pair[1] >> PAIR_COUNT_BITS) * hessian_unit,
        exact_double(pair[1] & ((1ULL << PAIR_COUNT_BITS) - 1)),
    )


cdef inline void set_pair(packed_t* pair, Sums sums, double hessian_unit) noexcept nogil:
    pair[0] = <int64_t>sums.gradient
    pair[1] = (<packed_t>(sums.hessian / hessian_unit) << PAIR_COUNT_BITS) + <packed_t>sums.count
