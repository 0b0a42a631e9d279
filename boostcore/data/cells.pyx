"""Reads numbers where the caller keeps them, in any layout and width, a few rows at a time."""

import numpy as np

from cpython.buffer cimport PyBUF_STRIDED_RO, PyBuffer_Release, PyObject_GetBuffer
from libc.stdint cimport int8_t, int16_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memcpy

from boostcore.runtime.widths cimport row_t

ctypedef fused cell_t:
    double
    float
    int8_t
    int16_t
    int32_t
    int64_t
    uint8_t
    uint16_t
    uint32_t
    uint64_t

cdef enum CellType:
    FLOAT64, FLOAT32, INT8, INT16, INT32, INT64, UINT8, UINT16, UINT32, UINT64

cdef dict CELL_TYPES = {
    np.dtype(np.float64): FLOAT64, np.dtype(np.float32): FLOAT32, np.dtype(np.bool_): UINT8,
    np.dtype(np.int8): INT8, np.dtype(np.int16): INT16, np.dtype(np.int32): INT32, np.dtype(np.int64): INT64,
    np.dtype(np.uint8): UINT8, np.dtype(np.uint16): UINT16, np.dtype(np.uint32): UINT32, np.dtype(np.uint64): UINT64,
}


cdef class Cells:
    """The columns of some numeric arrays of one or two axes, side by side."""

    def __init__(self, arrays):
        cdef Py_buffer view
        cdef Py_ssize_t column, n_seen = 0
        self.arrays = [array if array.dtype in CELL_TYPES else array.astype(np.float64) for array in arrays]
        self.n_rows = len(self.arrays[0])
        self.n_columns = sum([array.shape[1] if array.ndim == 2 else 1 for array in self.arrays])
        self.storage = bytearray(self.n_columns * sizeof(ColumnView))
        self.columns = <ColumnView*><char*>self.storage
        for array in self.arrays:
            if len(array) != self.n_rows:
                raise ValueError(f"The columns differ in length: {len(array)} and {self.n_rows}.")
            cell_type = CELL_TYPES[array.dtype]
            PyObject_GetBuffer(array, &view, PyBUF_STRIDED_RO)
            for column in range(view.shape[1] if view.ndim == 2 else 1):
                self.columns[n_seen].first = <char*>view.buf + column * view.strides[view.ndim - 1]
                self.columns[n_seen].stride = view.strides[0]
                self.columns[n_seen].cell_type = cell_type
                n_seen += 1
            PyBuffer_Release(&view)

    cdef void read(self, Py_ssize_t column, row_t start, row_t n_rows, double* values) noexcept nogil:
        cdef ColumnView view = self.columns[column]
        view.first += start * view.stride
        if view.cell_type == FLOAT64:
            widen(<double>0, view, n_rows, values)
        elif view.cell_type == FLOAT32:
            widen(<float>0, view, n_rows, values)
        elif view.cell_type == INT8:
            widen(<int8_t>0, view, n_rows, values)
        elif view.cell_type == INT16:
            widen(<int16_t>0, view, n_rows, values)
        elif view.cell_type == INT32:
            widen(<int32_t>0, view, n_rows, values)
        elif view.cell_type == INT64:
            widen(<int64_t>0, view, n_rows, values)
        elif view.cell_type == UINT8:
            widen(<uint8_t>0, view, n_rows, values)
        elif view.cell_type == UINT16:
            widen(<uint16_t>0, view, n_rows, values)
        elif view.cell_type == UINT32:
            widen(<uint32_t>0, view, n_rows, values)
        else:
            widen(<uint64_t>0, view, n_rows, values)


cdef inline void widen(cell_t cell, ColumnView view, row_t n_rows, double* values) noexcept nogil:
    # `cell` names the type. memcpy, because a field of a structured array need not be aligned.
    cdef row_t row
    for row in range(n_rows):
        memcpy(&cell, view.first + row * view.stride, sizeof(cell_t))
        values[row] = <double>cell
