"""What routing reads: the nodes of a tree over bins, and the columns of those bins."""

import numpy as np

cimport cython
from libc.stdint cimport int32_t

from boostcore.runtime.widths cimport bin_t

cdef BinnedNode example_node
BINNED_NODE = np.asarray(<BinnedNode[:1]>&example_node).dtype


def copy_nodes(nodes):
    """Return a copy of an array of `BINNED_NODE`, which NumPy's own `copy` would make field by field."""
    return np.frombuffer(bytearray(nodes.tobytes()), BINNED_NODE)


cdef class BinColumns:
    """A `BinTable` of bytes, as compiled loops read it."""

    def __init__(self, table):
        cdef const Py_ssize_t[::1] starts = table.starts
        cdef const int32_t[::1] rows = table.rows
        cdef const bin_t[::1] bins = table.bins, zero_bins = table.zero_bins
        cdef Py_ssize_t column, start
        self.table, self.whole, self.n_columns, self.n_rows = table, {}, table.n_columns, table.n_rows
        self.storage = bytearray(self.n_columns * sizeof(BinColumn))
        self.columns = <BinColumn*><char*>self.storage
        for column in range(self.n_columns):
            start = starts[column]
            with cython.boundscheck(False):  # there may be no stored cells
                self.columns[column] = BinColumn(
                    &bins[0] + start, True, zero_bins[column], &rows[0] + start, starts[column + 1] - start
                )
        for column, array in table.dense.items():
            BinColumns.replace(self, column, array)

    def replace(self, Py_ssize_t column, array):
        cdef const bin_t[::1] bins = array
        if bins.shape[0] != self.n_rows:
            raise ValueError(f"The columns differ in length: {bins.shape[0]} and {self.n_rows}.")
        self.whole[column] = array
        with cython.boundscheck(False):  # a process may have no rows
            self.columns[column] = BinColumn(&bins[0], False, 0, NULL, 0)
