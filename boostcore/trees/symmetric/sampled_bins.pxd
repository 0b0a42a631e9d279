from libc.stdint cimport uint8_t, uint32_t

from boostcore.model.predict.routing cimport BinColumns
from boostcore.runtime.widths cimport bin_t, row_t


cdef class SampledBins:
    cdef BinColumns bins
    cdef uint32_t[::1] rows
    cdef row_t n_rows
    cdef const Py_ssize_t[::1] slots       # by column; those of sparse columns mean nothing
    cdef bin_t[:, ::1] kept                # by slot
    cdef uint8_t[::1] is_kept              # by column
    cdef bin_t[:, ::1] buffers

    cdef void start_tree(self, row_t n_rows) noexcept nogil
    cdef const bin_t* of(self, Py_ssize_t column, Py_ssize_t buffer) noexcept nogil
