from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t

from boostcore.model.predict.routing cimport BinnedNode
from boostcore.numerics.elementary cimport exact_double
from boostcore.runtime.pool cimport Job
from boostcore.runtime.widths cimport SET_BYTES, bin_t, packed_t, row_t
from boostcore.trees.histogram.gain cimport Sums
from boostcore.trees.histogram.split_sample cimport Sample

cdef enum:
    MAX_LEVELS = 10
    # No rows move after the last level, so a leaf that they move from is numbered in a byte.
    MAX_PARENTS = 1 << (MAX_LEVELS - 2)
    # A pair of words holds a gradient, and then a hessian above a count of this many bits.
    PAIR_COUNT_BITS = 32

cdef enum Step:
    GATHER, LIST, MOVE


cdef struct DrawnColumn:
    bin_t* bins                            # by place, or NULL for a sparse column
    # If it `is_listed`, all of the places are in `zero_bin` but for `n_listed` rising ones.
    bint is_listed
    bin_t zero_bin
    row_t n_listed
    int32_t* listed_places
    bin_t* listed_bins


cdef struct Move:
    # A row moves if its bin goes right and its leaf divides. The right children are numbered from `n_leaves` on.
    int n_leaves
    uint8_t right_bins[SET_BYTES]
    uint8_t dividing_leaves[SET_BYTES]
    uint8_t right_child[MAX_PARENTS]       # by leaf, less `n_leaves`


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

    cdef const Py_ssize_t[::1] dense_columns, listable_columns
    cdef double max_listed_fraction        # of a dense column's places
    cdef double listing_nanoseconds
    cdef int32_t[::1] place_of_row         # or NOT_DRAWN; only sparse columns need it
    cdef bin_t[::1] written_out
    cdef row_t[::1] first_places           # by page
    cdef packed_t[:, ::1] page_totals
    cdef int hessian_shift
    cdef Step step
    cdef Py_ssize_t n_parts
    cdef const bin_t* split_bins
    cdef Move pending

    cdef int allocate_columns(self) except -1
    cdef void take(self) noexcept nogil
    cdef void move(self, const BinnedNode* rule, const uint8_t* divides, int n_leaves) noexcept nogil
    cdef void gather_pairs(self, Py_ssize_t page) noexcept nogil
    cdef void gather_bins(self, Py_ssize_t page, Py_ssize_t part) noexcept nogil
    cdef void list_stored(self, Py_ssize_t column) noexcept nogil
    cdef void list_uncommon(self, DrawnColumn* column) noexcept nogil
    cdef void move_part(self, Py_ssize_t part) noexcept nogil


cdef inline Sums sums_of(const packed_t* pair, double hessian_unit) noexcept nogil:
    return Sums(
        exact_double(pair[0]), exact_double(pair[1] >> PAIR_COUNT_BITS) * hessian_unit,
        exact_double(pair[1] & ((1ULL << PAIR_COUNT_BITS) - 1)),
    )


cdef inline void set_pair(packed_t* pair, Sums sums, double hessian_unit) noexcept nogil:
    pair[0] = <int64_t>sums.gradient
    pair[1] = (<packed_t>(sums.hessian / hessian_unit) << PAIR_COUNT_BITS) + <packed_t>sums.count
