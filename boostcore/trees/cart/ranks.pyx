"""The training rows as weighted trees read them: by column, in bins of a byte or in exact ranks."""

import numpy as np

cimport cython
from libc.float cimport DBL_EPSILON
from libc.math cimport INFINITY, fabs
from libc.string cimport memcpy

from boostcore.data.binning.thresholds cimport between
from boostcore.model.predict.routing cimport LEAF, BinnedNode
from boostcore.runtime.widths cimport BIN_LIMIT, bin_t, has_bit, node_t, row_t

# Every split moves all of its node's stored cells, even those of columns that a forest does not draw. A column that is
# fuller than this is quicker held whole.
MAX_SPARSE_DENSITY = 1.0 / 32


cdef double centre_exact_split(BinnedNode* node, const double* values) noexcept nogil:
    """Return the midpoint of the node's gap, and move its bin there.

    If a row outside the node has that value, rounding would choose its side. The split then goes just above it.
    """
    cdef Py_ssize_t middle, first = node.bin, last = node.next_bin - 1
    cdef double threshold = between(values[first - 1], values[last])
    cdef double rounding = 4 * DBL_EPSILON * max(fabs(values[first - 1]), fabs(values[last]))
    if rounding == INFINITY:
        rounding = 0
    while node.next_bin - node.bin > 1:
        middle = (node.bin + node.next_bin) // 2
        if values[middle - 1] <= threshold + rounding:
            node.bin = middle
        else:
            node.next_bin = middle
    if node.bin > first and values[node.bin - 1] >= threshold - rounding:
        return between(values[node.bin - 1], values[node.bin])
    return threshold


cdef class RankedColumns:
    """A `BinTable` whose bins are below `n_ranks`. `exact_values` maps each exact column to its distinct values.

    A column whose ranks outgrow a byte, and is not exact, also gets coarse bins, which are much faster to search.
    """

    def __init__(self, table, n_ranks, is_categorical, exact_values, price_factors=None):
        cdef const double[::1] values
        cdef RankColumn* described
        self.n_rows, self.n_columns, self.max_ranks = table.n_rows, table.n_columns, max(n_ranks)
        if self.n_rows >= 2 ** 30:
            raise ValueError(f"A weighted tree takes fewer than 2**30 rows, not {self.n_rows}.")
        self.has_prices = price_factors is not None and np.any(price_factors)
        self.arrays = list(exact_values.values())
        self.storage = bytearray(self.n_columns * sizeof(RankColumn))
        self.columns = <RankColumn*><char*>self.storage
        is_sparse = np.diff(table.starts) <= MAX_SPARSE_DENSITY * table.n_rows
        is_sparse[list(table.dense)] = False
        self.keep_cells(table, is_sparse)
        for column in range(self.n_columns):
            described = &self.columns[column]
            described.n_ranks, described.is_categorical = n_ranks[column], is_categorical[column]
            described.is_sparse, described.zero_rank = is_sparse[column], table.zero_bins[column]
            described.price_factor = 0 if price_factors is None else price_factors[column]
            if described.n_ranks > BIN_LIMIT and column not in exact_values:
                described.run_bits = (int(described.n_ranks - 2) // (BIN_LIMIT - 1)).bit_length()
            if not described.is_sparse:
                self.keep_whole(described, table.column(column))
        for column, values in exact_values.items():
            with cython.boundscheck(False):  # a column that is all missing has no values
                self.columns[column].values = &values[0]

    cdef keep_cells(self, table, is_sparse):
        columns = np.repeat(np.arange(self.n_columns, dtype=np.int32), np.diff(table.starts))
        fields = np.stack([columns, table.rows, table.bins], axis=1, dtype=np.uint32, casting="unsafe")
        cdef bytearray cells = bytearray(fields[is_sparse[columns]])
        self.arrays.append(cells)
        self.cells.start = <StoredCell*><char*>cells
        self.cells.stop = self.cells.start + len(cells) // sizeof(StoredCell)

    cdef keep_whole(self, RankColumn* column, ranks):
        cdef const bin_t[::1] narrow
        cdef const rank_t[::1] wide
        if column.n_ranks > BIN_LIMIT:
            wide = ranks
            column.wide = &wide[0]
            self.arrays.append(wide)
        if column.run_bits:
            # Rounding up keeps the missing rank, 0, in a bin of its own.
            ranks = (ranks + ((1 << column.run_bits) - 1)) >> column.run_bits
        if column.run_bits or column.wide == NULL:
            narrow = ranks.astype(np.uint8, copy=False)
            column.narrow = &narrow[0]
            self.arrays.append(narrow)

    def centre_splits(self, BinnedNode[::1] nodes):
        """Move each ordered split to the middle of the gap in its node's rows. Return the exact ones' thresholds."""
        result = np.full(nodes.shape[0], np.nan)
        cdef double[::1] thresholds = result
        cdef const double* values
        cdef BinnedNode* node
        cdef Py_ssize_t number
        for number in range(nodes.shape[0]):
            node = &nodes[number]
            if node.column == LEAF or node.is_set:
                continue
            values = self.columns[node.column].values
            if node.next_bin == 0:
                node.bin, thresholds[number] = self.columns[node.column].n_ranks - 1, INFINITY
            elif values == NULL:
                node.bin = (node.bin + node.next_bin - 1) // 2
            else:
                thresholds[number] = centre_exact_split(node, values)
        return result

    def find_leaves(self, const BinnedNode[::1] nodes):
        """Return the node that each row ends in."""
        cdef node_t[::1] leaves = np.empty(self.n_rows, np.int32)
        cdef listed_row_t[::1] rows = np.arange(self.n_rows, dtype=np.uint32), spare = np.empty_like(rows)
        cdef row_t[:, ::1] spans = np.empty((nodes.shape[0], 2), np.intp)
        cdef row_t i, start, middle, stop
        cdef node_t number, left
        with nogil:
            spans[0, 0], spans[0, 1] = 0, self.n_rows
            for number in range(nodes.shape[0]):
                start, stop, left = spans[number, 0], spans[number, 1], nodes[number].left
                if nodes[number].column == LEAF:
                    for i in range(start, stop):
                        leaves[rows[i]] = number
                else:
                    middle = start + self.partition(&nodes[number], &rows[0] + start, stop - start, &spare[0])
                    spans[left, 0], spans[left, 1], spans[left + 1, 0], spans[left + 1, 1] = start, middle, middle, stop
        return leaves.base

    cdef row_t partition(
        self, const BinnedNode* rule, listed_row_t* rows, row_t n_rows, listed_row_t* spare
    ) noexcept nogil:
        cdef RankColumn column = self.columns[rule.column]
        cdef CellSpan cells
        # The missing rank is 0, so leaving it out of the range sends it right.
        cdef rank_t rank, low = not rule.missing_left, span = rule.bin - low
        cdef bint is_set = rule.is_set
        cdef listed_row_t row
        cdef row_t i, n_left = 0
        # Two loops, since the test of sparseness within one slows a whole column by a third.
        if column.is_sparse:
            cells = cells_of(self.cells, rule.column)
            for i in range(n_rows):
                row = rows[i]
                rows[n_left] = spare[i - n_left] = row
                if cells.start < cells.stop and cells.start.row < row:
                    cells.start = first_cell(cells, rule.column, row)
                rank = cells.start.rank if cells.start < cells.stop and cells.start.row == row else column.zero_rank
                n_left += <rank_t>(rank - low) <= span
        else:
            for i in range(n_rows):
                row = rows[i]
                rank = column.narrow[row] if column.wide == NULL else column.wide[row]
                rows[n_left] = spare[i - n_left] = row
                n_left += has_bit(rule.left_categories, rank) if is_set else <rank_t>(rank - low) <= span
        memcpy(rows + n_left, spare, (n_rows - n_left) * sizeof(listed_row_t))
        return n_left
