"""Looks up and counts by an array of *places*, as NumPy's `take` and `bincount` do, but on threads.

NumPy also widens all the places to 64 bits first, which for bins and codes costs more than the work itself. Here, as
there, a negative place counts from the end.
"""

import numpy as np

from libc.stdint cimport int64_t, uint8_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset

from boostcore.data.tables.numeric_reader cimport ColumnView, NumericReader
from boostcore.runtime.machine cimport CACHE_LINE, atomic_store
from boostcore.runtime.pool cimport RowJob
from boostcore.runtime.widths cimport BLOCK_ROWS, row_t

ctypedef fused item_t:
    uint8_t
    uint16_t
    uint32_t
    uint64_t

# Fewer places than this do not repay setting up a job.
MIN_PLACES = 4096


def take(array, places, int n_threads=1):
    """Return `array[places]`, for vectors."""
    return take_each([array], places, n_threads)[0]


def take_each(arrays, places, int n_threads=1):
    """The same for several vectors of one length, which if they are a matrix's columns fetches its rows only once."""
    taken = [
        np.empty(len(places), array.dtype) if len(places) >= MIN_PLACES and has_plain_items(array) else None
        for array in arrays
    ]
    pairs = [(as_bits(array), as_bits(result)) for array, result in zip(arrays, taken) if result is not None]
    cdef Taking job = Taking()
    if pairs:
        job.sources, job.targets = map(NumericReader, zip(*pairs))
        job.run_on([places], job.sources.n_rows, 0.5 + len(pairs), n_threads)
    return [array[places] if result is None else result for array, result in zip(arrays, taken)]


def sum_taken(tables, places, int n_threads=1):
    """Return the sum over i of `tables[i][places[i]]`, for one table of int64 or more."""
    cdef Summing job = Summing()
    if len(tables) != len(places):
        raise ValueError(f"There are {len(tables)} tables for {len(places)} vectors of places.")
    job.tables, job.table_starts = np.concatenate(tables), np.cumsum([0, *map(len, tables)])
    job.totals = totals = np.empty(len(places[0]), np.int64)
    job.run_on(places, 0, len(tables), n_threads)
    return totals


def count(places, Py_ssize_t length, int n_threads=1):
    """Return how often each of `length` places comes."""
    cdef Counting job = Counting()
    # A thread's counts must be cleared and added up, which takes many places to repay.
    n_threads = max(1, min(n_threads, len(places) // (16 * length + 1)))
    job.counts = counts = np.zeros((n_threads, length + CACHE_LINE // 8), np.int64)
    job.run_on([places], length, 1.0, n_threads)
    return counts[:, :length].sum(axis=0)


cdef bint has_plain_items(array):
    return type(array) is np.ndarray and array.dtype.kind in "biufmM" and array.itemsize <= 8


cdef as_bits(array):
    return array.view(f"u{array.itemsize}")


cdef class PlacesJob(RowJob):
    cdef NumericReader places
    cdef Py_ssize_t length
    cdef int64_t has_strayed

    cdef int run_on(self, places, Py_ssize_t length, double nanoseconds_per_row, int n_threads) except -1:
        if any([each.dtype.kind not in "iu" or each.ndim != 1 for each in places]):
            raise TypeError("Places must be a vector of integers.")
        self.places, self.length = NumericReader(places), length
        self.run_over(self.places.n_rows, nanoseconds_per_row, n_threads)
        if self.has_strayed:
            raise IndexError("A place is out of bounds.")
        return 0

    cdef bint read(
        self, Py_ssize_t column, row_t start, row_t n_rows, Py_ssize_t length, Py_ssize_t* places
    ) noexcept nogil:
        """Read a block of places, and return whether all of them lie within `length`."""
        cdef double values[BLOCK_ROWS]
        cdef double limit = length
        cdef row_t row, n_strays = 0
        self.places.read(column, start, n_rows, values)
        for row in range(n_rows):
            n_strays += (values[row] < -limit) | (values[row] >= limit)
        if n_strays:
            atomic_store(&self.has_strayed, True)
            return False
        for row in range(n_rows):
            places[row] = <Py_ssize_t>(values[row] + (limit if values[row] < 0 else 0))
        return True


cdef class Taking(PlacesJob):
    cdef NumericReader sources, targets

    cdef void run_block(self, row_t start, row_t n_rows, int thread) noexcept nogil:
        cdef Py_ssize_t places[BLOCK_ROWS]
        cdef Py_ssize_t column, size
        cdef ColumnView source
        cdef char* target
        if not self.read(0, start, n_rows, self.length, places):
            return
        for column in range(self.sources.n_columns):
            source, size = self.sources.columns[column], self.targets.columns[column].stride
            target = <char*>self.targets.columns[column].first + start * size
            if size == 1:
                copy_items(source, places, n_rows, <uint8_t*>target)
            elif size == 2:
                copy_items(source, places, n_rows, <uint16_t*>target)
            elif size == 4:
                copy_items(source, places, n_rows, <uint32_t*>target)
            else:
                copy_items(source, places, n_rows, <uint64_t*>target)


cdef inline void copy_items(ColumnView source, const Py_ssize_t* places, row_t n_rows, item_t* target) noexcept nogil:
    # memcpy, because a field of a structured array need not be aligned.
    cdef row_t row
    for row in range(n_rows):
        memcpy(&target[row], source.first + places[row] * source.stride, sizeof(item_t))


cdef class Summing(PlacesJob):
    cdef int64_t[::1] totals
    cdef const int64_t[::1] tables
    cdef const Py_ssize_t[::1] table_starts

    cdef void run_block(self, row_t start, row_t n_rows, int thread) noexcept nogil:
        cdef Py_ssize_t places[BLOCK_ROWS]
        cdef Py_ssize_t column, first
        cdef row_t row
        cdef int64_t* totals = &self.totals[start]
        cdef const int64_t* table
        memset(totals, 0, n_rows * sizeof(int64_t))
        for column in range(self.places.n_columns):
            first = self.table_starts[column]
            if self.read(column, start, n_rows, self.table_starts[column + 1] - first, places):
                table = &self.tables[first]
                for row in range(n_rows):
                    totals[row] += table[places[row]]


cdef class Counting(PlacesJob):
    cdef int64_t[:, ::1] counts    # by thread, padded so that no two threads write to one cache line

    cdef void run_block(self, row_t start, row_t n_rows, int thread) noexcept nogil:
        cdef Py_ssize_t places[BLOCK_ROWS]
        cdef int64_t* counts = &self.counts[thread, 0]
        cdef row_t row
        if self.read(0, start, n_rows, self.length, places):
            for row in range(n_rows):
                counts[places[row]] += 1
