"""The training rows as weighted trees read them: by column, in bins of a byte or in exact ranks."""

import numpy as np

cimport cython
from libc.float cimport DBL_EPSILON
from libc.math cimport INFINITY, fabs
from libc.string cimport memcpy

from boostcore.data.binning.thresholds cimport between
from boostcore.model.predict.routing cimport LEAF, BinnedNode
from boostcore.runtime.widths cimport BIN_LIMIT, bin_t, has_bit, node_t, row_t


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


cdef class Ranks:
    """Columns of uint8 or uint32 below `n_ranks`. `exact_values` maps each exact column to its distinct values.

    A column of uint32 that is not exact also gets coarse bins of one byte, which are several times faster to search.
    """

    def __init__(self, arrays, n_ranks, is_categorical, exact_values, price_factors=None):
        cdef const bin_t[::1] narrow
        cdef const rank_t[::1] wide
        cdef const double[::1] values
        self.n_rows, self.n_columns, self.most_ranks = len(arrays[0]), len(arrays), max(n_ranks)
        if self.n_rows >= 2 ** 30:
            raise ValueError(f"A weighted tree takes fewer than 2**30 rows, not {self.n_rows}.")
        self.has_prices = price_factors is not None and np.any(price_factors)
        self.arrays = [*arrays, *exact_values.values()]
        self.storage = bytearray(self.n_columns * sizeof(RankColumn))
        self.columns = <RankColumn*><char*>self.storage
        for column, array in enumerate(arrays):
            self.columns[column].n_ranks, self.columns[column].is_categorical = n_ranks[column], is_categorical[column]
            self.columns[column].price_factor = 0 if price_factors is None else price_factors[column]
            if array.dtype == np.uint8:
                narrow = array
                self.columns[column].narrow = &narrow[0]
            else:
                wide = array
                self.columns[column].wide = &wide[0]
                if column not in exact_values:
                    self.add_coarse_bins(column, array)
        for column, values in exact_values.items():
            with cython.boundscheck(False):  # a column that is all missing has no values
                self.columns[column].values = &values[0]

    def add_coarse_bins(self, Py_ssize_t column, array):
        cdef int run_bits = (int(self.columns[column].n_ranks - 2) // (BIN_LIMIT - 1)).bit_length()
        # Rounding up keeps the missing rank, 0, in a bin of its own.
        cdef const bin_t[::1] coarse = ((array + ((1 << run_bits) - 1)) >> run_bits).astype(np.uint8)
        self.arrays.append(coarse)
        self.columns[column].narrow, self.columns[column].run_bits = &coarse[0], run_bits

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
        # The missing rank is 0, so leaving it out of the range sends it right.
        cdef rank_t rank, low = not rule.missing_left, span = rule.bin - low
        cdef bint is_set = rule.is_set
        cdef listed_row_t row
        cdef row_t i, n_left = 0
        for i in range(n_rows):
            row = rows[i]
            rank = column.narrow[row] if column.wide == NULL else column.wide[row]
            rows[n_left] = spare[i - n_left] = row
            n_left += has_bit(rule.left_categories, rank) if is_set else <rank_t>(rank - low) <= span
        memcpy(rows + n_left, spare, (n_rows - n_left) * sizeof(listed_row_t))
        return n_left
