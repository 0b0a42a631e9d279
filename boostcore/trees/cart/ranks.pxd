from libc.stdint cimport int32_t, uint32_t

from boostcore.model.predict.routing cimport BinnedNode
from boostcore.runtime.widths cimport bin_t, row_t

ctypedef uint32_t rank_t        # a bin of a column that may have one for every distinct value
ctypedef uint32_t listed_row_t  # a row in a list of a node's rows


cdef struct RankColumn:
    # With both, `narrow` has the coarse bins: runs of 2**`run_bits` of the wide ones. A sparse column has neither.
    const bin_t* narrow
    const rank_t* wide
    int run_bits
    bint is_sparse
    rank_t zero_rank            # that of a sparse column's rows which have no stored cell
    const double* values        # of each real rank if the column is exact, or NULL
    rank_t n_ranks              # the missing one included
    bint is_categorical
    double price_factor         # the part of a set's price that the column pays


cdef struct StoredCell:
    int32_t column
    listed_row_t row
    rank_t rank


cdef struct CellSpan:
    # Stored cells, ordered by column and then by row.
    StoredCell* start
    StoredCell* stop


cdef inline StoredCell* first_cell(CellSpan cells, int32_t column, listed_row_t row) noexcept nogil:
    """Find the first cell that is not before this column and row."""
    cdef StoredCell* middle
    while cells.start < cells.stop:
        middle = cells.start + (cells.stop - cells.start) // 2
        if middle.column < column or (middle.column == column and middle.row < row):
            cells.start = middle + 1
        else:
            cells.stop = middle
    return cells.start


cdef inline CellSpan cells_of(CellSpan cells, int32_t column) noexcept nogil:
    return CellSpan(first_cell(cells, column, 0), first_cell(cells, column + 1, 0))


cdef class RankedColumns:
    cdef readonly row_t n_rows
    cdef readonly Py_ssize_t n_columns, max_ranks
    cdef bint has_prices
    cdef list arrays
    cdef bytearray storage
    cdef RankColumn* columns
    cdef CellSpan cells         # of all the sparse columns
    cdef keep_cells(self, table, is_sparse)
    cdef keep_whole(self, RankColumn* column, ranks)
    # Brings those of the ascending rows that go left to the front, in their order, and returns how many they are.
    cdef row_t partition(
        self, const BinnedNode* rule, listed_row_t* rows, row_t n_rows, listed_row_t* spare
    ) noexcept nogil
