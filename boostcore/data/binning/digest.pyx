"""A checksum of a table to which each row adds a term of its own, so that it does not matter how the rows are cut."""

import numpy as np

from libc.stdint cimport uint64_t

from boostcore.data.tables.numeric_reader cimport NumericReader
from boostcore.numerics.random cimport draw
from boostcore.runtime.machine cimport bits_of
from boostcore.runtime.pool cimport RowJob
from boostcore.runtime.widths cimport BLOCK_ROWS, row_t

cdef enum:
    WORDS_PER_THREAD = 16    # so that no two threads write to one cache line


def digest_rows(NumericReader cells, numbers, int n_threads):
    """Return the sum of the rows' terms, modulo 2**64. `numbers` has each row's number, or is that of the first."""
    cdef Digester job = Digester()
    job.cells, job.sums = cells, np.zeros((n_threads, WORDS_PER_THREAD), np.uint64)
    job.first, job.numbers = (0, numbers) if isinstance(numbers, np.ndarray) else (numbers, None)
    if job.numbers is not None and job.numbers.shape[0] != cells.n_rows:
        raise ValueError(f"There are {job.numbers.shape[0]} numbers for {cells.n_rows} rows.")
    job.run_over(cells.n_rows, 0.7 * cells.n_columns + 2, n_threads)
    return int(np.sum(job.sums))


cdef class Digester(RowJob):
    cdef NumericReader cells
    cdef row_t first
    cdef const row_t[::1] numbers
    cdef uint64_t[:, ::1] sums

    cdef void run_block(self, row_t start, row_t n_rows, int thread) noexcept nogil:
        cdef uint64_t factors[BLOCK_ROWS]
        cdef double values[BLOCK_ROWS]
        cdef uint64_t bits, total
        cdef row_t row, column
        for row in range(n_rows):
            factors[row] = draw(0, self.first + start + row if self.numbers is None else self.numbers[start + row]) | 1
        for column in range(self.cells.n_columns):
            self.cells.read(column, start, n_rows, values)
            total = 0
            for row in range(n_rows):
                bits = bits_of(values[row])
                # Folded, because a product carries a change upwards only, and small numbers differ in the top bits.
                total += factors[row] * (bits ^ (bits >> 32))
            self.sums[thread, 0] += total * (draw(1, column) | 1)
