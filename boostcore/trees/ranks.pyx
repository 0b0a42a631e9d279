"""The training rows as weighted trees read them: by column, in bins of a byte or in exact ranks."""

import numpy as np

from libc.math cimport INFINITY

from boostcore.data.thresholds cimport between
from boostcore.model.routing cimport LEAF, BinnedNode, goes_left
from boostcore.runtime.pool cimport RowJob
from boostcore.runtime.widths cimport BLOCK_ROWS, bin_t, node_t, row_t


cdef class Ranks:
    """Columns of uint8 or uint32 below `n_ranks`. `exact_values` maps each exact column to its distinct values."""

    def __init__(self, arrays, n_ranks, is_categorical, exact_values):
        cdef const bin_t[::1] narrow
        cdef const rank_t[::1] wide
        cdef const double[::1] values
        self.n_rows, self.n_columns, self.most_ranks = len(arrays[0]), len(arrays), max(n_ranks)
        if self.n_rows >= 2 ** 30:
            raise ValueError(f"A weighted tree takes fewer than 2**30 rows, not {self.n_rows}.")
        self.arrays = [*arrays, *exact_values.values()]
        self.storage = bytearray(self.n_columns * sizeof(RankColumn))
        self.columns = <RankColumn*><char*>self.storage
        for column, array in enumerate(arrays):
            self.columns[column].n_ranks, self.columns[column].is_categorical = n_ranks[column], is_categorical[column]
            if array.dtype == np.uint8:
                narrow = array
                self.columns[column].narrow = &narrow[0]
            else:
                wide = array
                self.columns[column].wide = &wide[0]
        for column, values in exact_values.items():
            self.columns[column].values = &values[0]

    def centre_splits(self, BinnedNode[::1] nodes):
        """Move each ordered split to the middle of the gap in its node's rows. Return the exact ones' thresholds."""
        result = np.full(nodes.shape[0], np.nan)
        cdef double[::1] thresholds = result
        cdef const double* values
        cdef BinnedNode* node
        cdef Py_ssize_t number, middle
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
                thresholds[number] = between(values[node.bin - 1], values[node.next_bin - 1])
                while node.next_bin - node.bin > 1:
                    middle = (node.bin + node.next_bin) // 2
                    if values[middle - 1] <= thresholds[number]:
                        node.bin = middle
                    else:
                        node.next_bin = middle
        return result

    def find_leaves(self, nodes, int n_threads=1):
        """Return the node that each row ends in."""
        cdef Descent job = Descent()
        job.ranks, job.nodes = self, nodes
        job.leaves = leaves = np.zeros(self.n_rows, np.int32)
        if len(nodes) > 1:
            job.run_over(self.n_rows, 2.0 * len(nodes).bit_length(), n_threads)
        return leaves


cdef class Descent(RowJob):
    cdef Ranks ranks
    cdef const BinnedNode[::1] nodes
    cdef node_t[::1] leaves

    cdef void run_block(self, row_t start, row_t n_rows, int thread) noexcept nogil:
        cdef node_t* leaves = &self.leaves[start]
        cdef const BinnedNode* nodes = &self.nodes[0]
        cdef const BinnedNode* node
        cdef int waiting[BLOCK_ROWS]
        cdef int i, row, n_left, n_waiting = n_rows
        for row in range(n_rows):
            waiting[row] = row
        while n_waiting:
            for i in range(n_waiting):
                row = waiting[i]
                node = &nodes[leaves[row]]
                leaves[row] = node.left + 1 - goes_left(node, rank_at(&self.ranks.columns[node.column], start + row))
            n_left = 0
            for i in range(n_waiting):
                waiting[n_left] = waiting[i]
                n_left += nodes[leaves[waiting[i]]].column != LEAF
            n_waiting = n_left
