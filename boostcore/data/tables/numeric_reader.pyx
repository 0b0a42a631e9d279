"""Reads numbers where the caller keeps them, in any layout and width, a few rows at a time."""

import numpy as np

from boostcore.runtime.memory import contiguous

from cpython.buffer cimport PyBUF_STRIDED_RO, PyBuffer_Release, PyObject_GetBuffer
from libc.stdint cimport int8_t, int16_t, int32_t, int64_t, intptr_t, uint8_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset

from boostcore.runtime.machine cimport prefetch_bytes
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


cdef class NumericReader:
    """The columns of some numeric arrays of one or two axes, or of sound CSC matrices, side by side."""

    def __init__(self, parts):
        cdef Py_ssize_t n_seen = 0
        widths = [part.shape[1] if part.ndim == 2 else 1 for part in parts]
        self.arrays, self.n_rows, self.n_columns = [], parts[0].shape[0], sum(widths)
        self.storage = bytearray(self.n_columns * sizeof(ColumnView))
        self.columns = <ColumnView*><char*>self.storage
        for part, width in zip(parts, widths):
            if part.shape[0] != self.n_rows:
                raise ValueError(f"The columns differ in length: {part.shape[0]} and {self.n_rows}.")
            if isinstance(part, np.ndarray):
                self.add_array(part if part.dtype in CELL_TYPES else part.astype(np.float64), self.columns + n_seen)
            else:
                self.add_sparse(part, self.columns + n_seen)
            n_seen += width
        if self.n_columns and isinstance(self.arrays[0], np.ndarray):
            self.row_bytes = adjacent_row_bytes(self.columns, self.n_columns, self.arrays[0].itemsize)

    cdef void add_array(self, array, ColumnView* columns):
        cdef Py_buffer view
        cdef Py_ssize_t column
        cdef int cell_type = CELL_TYPES[array.dtype]
        self.arrays.append(array)
        PyObject_GetBuffer(array, &view, PyBUF_STRIDED_RO)
        for column in range(view.shape[1] if view.ndim == 2 else 1):
            columns[column] = ColumnView(
                <char*>view.buf + column * view.strides[view.ndim - 1], view.strides[0], cell_type, NULL, 0
            )
        PyBuffer_Release(&view)

    cdef void add_sparse(self, matrix, ColumnView* columns):
        if not matrix.nnz:
            self.add_array(np.broadcast_to(0.0, matrix.shape), columns)
            return
        cdef const double[::1] values = contiguous(matrix.data, np.float64)
        cdef const int32_t[::1] rows = contiguous(matrix.indices, np.int32)
        cdef const Py_ssize_t[::1] starts = matrix.indptr.astype(np.intp)
        cdef Py_ssize_t column, start
        self.arrays += [values, rows]
        for column in range(starts.shape[0] - 1):
            start = starts[column]
            columns[column] = ColumnView(
                <const char*>(&values[0] + start), sizeof(double), FLOAT64, &rows[0] + start, starts[column + 1] - start
            )

    cdef ColumnView stored_between(self, Py_ssize_t column, row_t start, row_t stop) noexcept nogil:
        """Narrow a sparse column, whose cells are doubles, to some rows."""
        cdef ColumnView view = self.columns[column]
        cdef row_t skipped = first_from(view.rows, view.n_stored, start)
        view.first += skipped * view.stride
        view.rows += skipped
        view.n_stored = first_from(view.rows, min(view.n_stored - skipped, stop - start), stop)
        return view

    cdef bint find_grid(self, Grid* grid) noexcept nogil:
        """Set `grid` if the cells form one, as those of a matrix of floats do, and return whether they do."""
        cdef ColumnView view, first = self.columns[0]
        cdef Py_ssize_t column, size = sizeof(float) if first.cell_type == FLOAT32 else sizeof(double)
        cdef Py_ssize_t gap = <intptr_t>self.columns[self.n_columns > 1].first - <intptr_t>first.first
        if first.cell_type not in (FLOAT64, FLOAT32) or (<intptr_t>first.first | first.stride | gap) % size:
            return False
        for column in range(self.n_columns):
            view = self.columns[column]
            if view.rows != NULL or view.cell_type != first.cell_type or view.stride != first.stride:
                return False
            if <intptr_t>view.first - <intptr_t>first.first != column * gap:
                return False
        grid[0] = Grid(first.first, first.stride // size, gap // size, first.cell_type == FLOAT32)
        return True

    cdef void prefetch_rows(self, row_t start, row_t stop) noexcept nogil:
        """Reading a column of such rows leaps through memory, where this lets the processor stream."""
        if self.row_bytes and stop <= self.n_rows:
            prefetch_bytes(self.columns[0].first + start * self.row_bytes, (stop - start) * self.row_bytes)

    cdef void read(self, Py_ssize_t column, row_t start, row_t n_rows, double* values) noexcept nogil:
        cdef ColumnView view = self.columns[column]
        cdef row_t i
        if view.rows != NULL:
            view = self.stored_between(column, start, start + n_rows)
            memset(values, 0, n_rows * sizeof(double))
            for i in range(view.n_stored):
                values[view.rows[i] - start] = (<const double*>view.first)[i]
            return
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

    cdef bint read_singles(self, Py_ssize_t column, row_t start, row_t n_rows, float* values) noexcept nogil:
        """Read a column as it is if it holds float32, and return whether it does."""
        cdef ColumnView view = self.columns[column]
        cdef row_t row
        if view.cell_type != FLOAT32:
            return False
        for row in range(n_rows):
            memcpy(&values[row], view.first + (start + row) * view.stride, sizeof(float))
        return True


cdef Py_ssize_t adjacent_row_bytes(const ColumnView* columns, Py_ssize_t n_columns, Py_ssize_t size) noexcept:
    """The length of a row if the columns make up a matrix in row order, as those of a frame may, and otherwise 0."""
    cdef Py_ssize_t column, row_bytes = n_columns * size
    for column in range(n_columns):
        if columns[column].stride != row_bytes or columns[column].first != columns[0].first + column * size:
            return 0
    return row_bytes


cdef inline void widen(cell_t cell, ColumnView view, row_t n_rows, double* values) noexcept nogil:
    # `cell` names the type. memcpy, because a field of a structured array need not be aligned.
    cdef row_t row
    if view.stride == sizeof(cell_t):  # a copy of the loop that the compiler can vectorise
        for row in range(n_rows):
            memcpy(&cell, view.first + row * sizeof(cell_t), sizeof(cell_t))
            values[row] = <double>cell
        return
    for row in range(n_rows):
        memcpy(&cell, view.first + row * view.stride, sizeof(cell_t))
        values[row] = <double>cell
