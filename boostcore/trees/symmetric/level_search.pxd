from libc.stdint cimport int32_t, uint16_t, uint64_t

from boostcore.model.predict.routing cimport BinnedNode
from boostcore.numerics.elementary cimport exact_double
from boostcore.runtime.pool cimport Job
from boostcore.runtime.widths cimport node_t, row_t, packed_t
from boostcore.trees.histogram.binned_matrix cimport BinnedMatrix
from boostcore.trees.histogram.gain cimport Penalties, Sums
from boostcore.trees.symmetric.sampled_bins cimport SampledBins

cdef enum:
    MAX_LEVELS = 10
    # A pair of words holds a gradient, and then a hessian above a count of this many bits.
    PAIR_COUNT_BITS = 32


cdef struct CoarseColumn:
    # One column's bins as a level sees them: runs of 2**shift, the first of which is shorter by `offset`.
    int column, shift, offset
    int n_cells, length            # the cells in use for each leaf, and with padding
    # A leaf's cells are pairs from `cells + leaf * stride` on. The columns of one task lie side by side.
    packed_t* cells
    Py_ssize_t stride


cdef struct KeyFit:
    double explained               # the sum of squares that the categories' keys take from the gradient
    int n_present                  # the categories that have rows


cdef struct LevelSplit:
    double noisy_gain              # the gain with its noise, or −inf where there is no split
    BinnedNode rule
    Sums left[1 << (MAX_LEVELS - 1)]      # by leaf


cdef class LevelSearch(Job):
    cdef BinnedMatrix bins
    cdef int n_threads
    cdef const signed char[::1] directions
    cdef packed_t[:, ::1] cells              # by thread; all zero between tasks
    cdef bytearray storage
    cdef LevelSplit* found                # by thread

    # The drawn rows and their leaves, which the grower keeps.
    cdef row_t n_rows
    cdef SampledBins drawn
    cdef packed_t[:, ::1] pairs
    cdef uint16_t[::1] leaf_of_row
    cdef node_t n_leaves
    cdef Sums totals[1 << MAX_LEVELS]
    cdef double hessian_unit, noise
    cdef double chance_gain                # times `category_penalty`
    cdef Penalties penalties

    cdef const int32_t* columns
    cdef Py_ssize_t n_columns, n_tasks
    cdef uint64_t key

    cdef LevelSplit* search(self, const int32_t* columns, Py_ssize_t n_columns, uint64_t key) noexcept nogil
    cdef CoarseColumn coarsen(self, int column) noexcept nogil
    cdef void accumulate(self, const CoarseColumn* coarse, Py_ssize_t width, int thread) noexcept nogil
    cdef double order_categories(self, const CoarseColumn* coarse, int* order) noexcept nogil
    cdef KeyFit fit_keys(self, const CoarseColumn* coarse, const double* last_keys, double* keys) noexcept nogil
    cdef void scan(self, const CoarseColumn* coarse, LevelSplit* best) noexcept nogil
    cdef double gumbel_noise(self, int column) noexcept nogil


cdef inline Sums sums_of(const packed_t* pair, double hessian_unit) noexcept nogil:
    return Sums(
        exact_double(pair[0]), exact_double(pair[1] >> PAIR_COUNT_BITS) * hessian_unit,
        exact_double(pair[1] & ((1ULL << PAIR_COUNT_BITS) - 1)),
    )
