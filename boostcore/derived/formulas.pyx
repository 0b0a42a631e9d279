"""Works out derived features from the rows' bins, codes and dates.

A *term* reads one column, perhaps takes a part of its date, and perhaps looks the result up in a table. A *formula*
joins its terms by one operator. That of a cross gives the number of a cell, whose value is then looked up.
"""

import numpy as np

from libc.math cimport NAN, fabs, floor
from libc.stdint cimport int32_t, int64_t

from boostcore.data.tables.numeric_reader cimport NumericReader
from boostcore.numerics.random cimport draw
from boostcore.runtime.pool cimport RowJob
from boostcore.runtime.widths cimport BLOCK_ROWS, row_t


# The numbers of both are in model files.
cpdef enum Part:
    PLACE = 0       # no part of a date, but a bin or a code
    DAYS = 1        # since 1970
    HOUR = 2        # from 0, with its fraction
    WEEKDAY = 3     # from 0 on Monday
    DAY = 4         # of the month, from 1
    MONTH = 5       # from 1


cpdef enum Operator:
    ADD = 0
    SUBTRACT = 1
    MULTIPLY = 2
    DIVIDE = 3


cdef enum:
    SECONDS_A_DAY = 86400
    # The calendar repeats every 400 years. These days lie between 1 March of the year 0 and 1970.
    DAYS_AN_ERA = 146097
    DAYS_BEFORE_1970 = 719468
    EMPTY_SLOT = -1

# Any date further from 1970, and any cell beyond it, counts as missing.
cdef double FURTHEST = 2.0**62


cdef class CellIndex:
    """A hash table from the numbers of some cells to their places. Any other number has the place after the last."""

    cdef const int64_t[::1] cells
    cdef int32_t[::1] slots

    def __init__(self, const int64_t[::1] cells):
        cdef Py_ssize_t place
        self.cells, self.slots = cells, np.full(2 << len(cells).bit_length(), EMPTY_SLOT, np.int32)
        with nogil:
            for place in range(cells.shape[0]):
                self.slots[self.slot_of(cells[place])] = place

    cdef inline Py_ssize_t slot_of(self, int64_t cell) noexcept nogil:
        cdef Py_ssize_t last = self.slots.shape[0] - 1
        cdef Py_ssize_t slot = draw(0, cell) & last
        while self.slots[slot] != EMPTY_SLOT and self.cells[self.slots[slot]] != cell:
            slot = (slot + 1) & last
        return slot

    cdef inline Py_ssize_t place_of(self, double number) noexcept nogil:
        cdef Py_ssize_t place = self.slots[self.slot_of(<int64_t>number)] if fabs(number) < FURTHEST else EMPTY_SLOT
        return self.cells.shape[0] if place == EMPTY_SLOT else place

    def places(self, const double[::1] numbers):
        cdef Py_ssize_t[::1] found = np.empty(numbers.shape[0], np.intp)
        cdef row_t row
        with nogil:
            for row in range(numbers.shape[0]):
                found[row] = self.place_of(numbers[row])
        return found.base


cdef class Formula:
    """Term i takes `parts[i]` of column `sources[i]`, and looks it up in `tables[i]` unless that is empty.

    A part of a date is looked up at 1 more than its whole number, or at 0 if it is missing. With `cells`, the result is
    the entry of `values` for the cell, or its last entry for any other.
    """

    cdef Operator operator
    cdef const Py_ssize_t[::1] sources, parts, table_starts
    cdef const double[::1] tables, values
    cdef CellIndex index

    def __init__(self, Operator operator, sources, parts, tables, cells=None, values=None):
        if not 0 < len(sources) == len(parts) == len(tables) or (cells is not None and len(values) != len(cells) + 1):
            raise ValueError("A formula needs a part and a table for each source, and a value for each cell.")
        self.operator, self.sources, self.parts = operator, np.array(sources, np.intp), np.array(parts, np.intp)
        self.tables, self.table_starts = np.concatenate(tables), np.cumsum([0, *map(len, tables)])
        if cells is not None:
            self.index, self.values = CellIndex(cells), values

    cdef void read_term(
        self, NumericReader columns, Py_ssize_t term, row_t start, row_t n_rows, double* values
    ) noexcept nogil:
        cdef Part part = <Part>self.parts[term]
        cdef Py_ssize_t first = self.table_starts[term]
        cdef double last = self.table_starts[term + 1] - first - 1
        cdef double place, shift = part != PLACE
        cdef const double* table
        cdef row_t row
        columns.read(self.sources[term], start, n_rows, values)
        if part != PLACE:
            for row in range(n_rows):
                values[row] = part_of_date(values[row], part)
        if last >= 0:
            table = &self.tables[first]
            for row in range(n_rows):
                place = values[row] + shift
                values[row] = table[<int32_t>(place if 0 <= place < last + 1 else 0)]

    cdef void run_block(self, NumericReader columns, row_t start, row_t n_rows, double* results) noexcept nogil:
        cdef double values[BLOCK_ROWS]
        cdef Py_ssize_t term
        cdef row_t row
        self.read_term(columns, 0, start, n_rows, results)
        for term in range(1, self.sources.shape[0]):
            self.read_term(columns, term, start, n_rows, values)
            for row in range(n_rows):
                results[row] = operate(self.operator, results[row], values[row])
        if self.index is not None:
            for row in range(n_rows):
                results[row] = self.values[self.index.place_of(results[row])]


def evaluate(formulas, NumericReader columns, int n_threads=1):
    """Return the formulas' values, shaped (formulas, rows)."""
    cdef Evaluation job = Evaluation()
    cdef Py_ssize_t term
    job.columns = columns
    job.results = results = np.empty((len(formulas), columns.n_rows))
    for job.number, job.formula in enumerate(formulas):
        for term in range(job.formula.sources.shape[0]):
            if not 0 <= job.formula.sources[term] < columns.n_columns:
                raise ValueError("A formula reads a column that is not there.")
        job.run_over(columns.n_rows, 2 * job.formula.sources.shape[0] + 10 * (job.formula.index is not None), n_threads)
    return results


cdef class Evaluation(RowJob):
    cdef Formula formula
    cdef Py_ssize_t number
    cdef NumericReader columns
    cdef double[:, ::1] results

    cdef void run_block(self, row_t start, row_t n_rows, int thread) noexcept nogil:
        if n_rows:
            self.formula.run_block(self.columns, start, n_rows, &self.results[self.number, start])


cdef inline double operate(Operator operator, double left, double right) noexcept nogil:
    if operator == ADD:
        return left + right
    if operator == SUBTRACT:
        return left - right
    return left * right if operator == MULTIPLY else left / right


cdef inline double part_of_date(double seconds, Part part) noexcept nogil:
    if not fabs(seconds) < FURTHEST:
        return NAN
    if part == DAYS:
        return seconds / SECONDS_A_DAY
    cdef double days = floor(seconds / SECONDS_A_DAY)
    if part == HOUR:
        return (seconds - days * SECONDS_A_DAY) / 3600
    if part == WEEKDAY:
        return remainder_of(<int64_t>days + 3, 7)  # 1970 began on a Thursday
    # Years are taken to start in March, so that a leap day comes last and the months' lengths repeat in fives.
    cdef int32_t day = remainder_of(<int64_t>days + DAYS_BEFORE_1970, DAYS_AN_ERA)
    cdef int32_t year = (day - day // 1460 + day // 36524 - day // 146096) // 365
    day -= 365 * year + year // 4 - year // 100
    cdef int32_t month = (5 * day + 2) // 153
    return day - (153 * month + 2) // 5 + 1 if part == DAY else (month + 2) % 12 + 1


cdef inline int32_t remainder_of(int64_t number, int64_t divisor) noexcept nogil:
    """Never negative, as C's may be."""
    return (number % divisor + divisor) % divisor
