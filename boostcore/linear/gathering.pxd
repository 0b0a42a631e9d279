cimport cython
from libc.stdint cimport int64_t

from boostcore.data.design.matrix cimport Design, Row, squared_norm
from boostcore.runtime.widths cimport row_t


cdef struct Example:
    Row row
    row_t number
    double target
    double weight
    double squared_norm


@cython.final
cdef class Gathered:
    cdef Design design
    cdef const double[::1] targets, weights
    cdef const row_t[::1] order
    cdef row_t first, stop                  # the positions in the order that are held
    cdef bytearray storage
    cdef Example* examples
    cdef Example spare
    cdef double[:, ::1] dense
    cdef double[::1] values
    cdef int64_t[::1] places

    cdef void gather(self, row_t first, row_t stop, row_t next_first) noexcept nogil
    cdef void locate(self, row_t first, row_t stop) noexcept nogil
    cdef inline row_t row_ahead(self, row_t position, row_t stop, row_t next_first) noexcept nogil

    cdef inline Row room(self, row_t slot, row_t first_cell) noexcept nogil:
        return Row(&self.dense[slot, 0], &self.places[first_cell], &self.values[first_cell], self.design.n_dense, 0)

    cdef inline void read_labels(self, row_t position, Example* example) noexcept nogil:
        example.number = self.order[position]
        example.target = self.targets[example.number]
        example.weight = 1 if self.weights is None else self.weights[example.number]

    cdef inline const Example* at(self, row_t position) noexcept nogil:
        """A row that is not held is read now, and lasts until the next such row."""
        if self.first <= position < self.stop:
            return self.examples + (position - self.first)
        self.read_labels(position, &self.spare)
        self.design.load(self.spare.number, &self.spare.row)
        self.spare.squared_norm = squared_norm(&self.spare.row)
        return &self.spare
