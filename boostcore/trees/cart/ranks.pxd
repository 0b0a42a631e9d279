from libc.stdint cimport uint32_t

from boostcore.model.predict.routing cimport BinnedNode
from boostcore.runtime.widths cimport bin_t, row_t

ctypedef uint32_t rank_t        # a bin of a column that may have one for every distinct value
ctypedef uint32_t listed_row_t  # a row in a list of a node's rows


cdef struct RankColumn:
    # At least one is not NULL. With both, `narrow` has the coarse bins: runs of 2**`run_bits` of the wide ones.
    const bin_t* narrow
    const rank_t* wide
    int run_bits
    const double* values        # of each real rank if the column is exact, or NULL
    rank_t n_ranks              # the missing one included
    bint is_categorical
    double price_factor         # the part of a set's price that the column pays


cdef class Ranks:
    cdef readonly row_t n_rows
    cdef readonly Py_ssize_t n_columns, most_ranks
    cdef bint has_prices
    cdef list arrays
    cdef bytearray storage
    cdef RankColumn* columns
    # Brings the rows that go left to the front, in their order, and returns how many they are.
    cdef row_t partition(
        self, const BinnedNode* rule, listed_row_t* rows, row_t n_rows, listed_row_t* spare
    ) noexcept nogil
