"""The bins of a tree's drawn rows, side by side, so that each level reads them without a gap."""

import numpy as np

cimport cython

from boostcore.model.predict.routing cimport bins_from


@cython.final
cdef class SampledBins:
    """A dense column is gathered once a tree. A sparse one is written out at each use, in one of `n_buffers`."""

    def __init__(self, BinColumns bins, Py_ssize_t n_buffers):
        is_dense = [not bins.columns[column].is_sparse for column in range(bins.n_columns)]
        self.bins, self.rows = bins, np.empty(bins.n_rows, np.uint32)
        self.slots = np.cumsum(is_dense, dtype=np.intp) - 1
        self.kept, self.is_kept = np.empty((sum(is_dense), bins.n_rows), np.uint8), np.zeros(bins.n_columns, np.uint8)
        self.buffers = np.empty((n_buffers, bins.n_rows), np.uint8)

    cdef void start_tree(self, row_t n_rows) noexcept nogil:
        """Call this once the first `n_rows` of `rows` are set, in rising order."""
        self.n_rows = n_rows
        self.is_kept[:] = False

    cdef const bin_t* of(self, Py_ssize_t column, Py_ssize_t buffer) noexcept nogil:
        """Threads may ask at the same time for different columns, in different buffers."""
        cdef bint is_sparse = self.bins.columns[column].is_sparse
        cdef bin_t* drawn = &self.buffers[buffer, 0] if is_sparse else &self.kept[self.slots[column], 0]
        if self.is_kept[column]:
            return drawn
        cdef const bin_t* dense = bins_from(&self.bins.columns[column], 0, self.bins.n_rows, drawn)
        cdef const uint32_t* rows = &self.rows[0]
        cdef row_t i, n_rows = self.n_rows
        for i in range(n_rows):
            drawn[i] = dense[rows[i]]
        self.is_kept[column] = not is_sparse
        return drawn
