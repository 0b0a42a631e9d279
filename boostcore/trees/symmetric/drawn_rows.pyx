"""A tree's split sample, with its rows side by side, so that each level reads them without a gap.

A drawn row's *place* is its number among the drawn ones. Nothing is partitioned: a place keeps its leaf's number.
"""

import numpy as np

from boostcore.runtime.memory import aligned_zeros

cimport cython
from libc.string cimport memcpy, memset

from boostcore.model.predict.routing cimport BinColumn, goes_left
from boostcore.runtime.pool cimport parallel_for, threads_worth_using
from boostcore.runtime.widths cimport BLOCK_ROWS, divide_up, page_row_t
from boostcore.trees.histogram.binned_matrix cimport gather
from boostcore.trees.histogram.split_sample cimport COUNT_BITS, FIELD_BITS, gradient_at, hessian_at

cdef enum:
    # Sums of 128-bit packed gradients stay below 2**51.
    SUM_BITS = 51
    NOT_DRAWN = -1
    SPARSE_COLUMNS_PER_TASK = 16


@cython.final
cdef class DrawnRows(Job):
    def __init__(self, Sample sample, int n_threads):
        bins, n_rows = sample.bins, sample.bins.n_rows
        self.sample, self.n_threads = sample, n_threads
        self.pairs, self.leaves = aligned_zeros((n_rows + 1, 2), np.uint64), aligned_zeros((n_rows + 1,), np.uint16)
        self.first_places, self.page_totals = np.zeros(bins.n_pages, np.intp), np.zeros((bins.n_pages, 2), np.uint64)

        is_sparse = np.array([sample.bins.columns[each].is_sparse for each in range(bins.n_columns)], bool)
        n_stored = np.array([sample.bins.columns[each].n_stored for each in range(bins.n_columns)], np.intp)
        self.dense_columns, self.sparse_columns = np.flatnonzero(~is_sparse), np.flatnonzero(is_sparse)
        self.place_of_row = np.empty(n_rows * is_sparse.any(), np.int32)
        self.written_out = np.empty(n_rows * is_sparse.any() + 1, np.uint8)
        cdef bin_t[::1] all_bins = np.empty(n_rows * len(self.dense_columns) + n_stored.sum() + 1, np.uint8)
        cdef int32_t[::1] all_places = np.empty(n_stored.sum() + 1, np.int32)
        cdef bytearray storage = bytearray(bins.n_columns * sizeof(DrawnColumn))
        self.buffers, self.columns = [all_bins, all_places, storage], <DrawnColumn*><char*>storage
        cdef DrawnColumn unused = DrawnColumn(&all_bins[0], &all_places[0], 0)
        cdef const BinColumn* column
        cdef Py_ssize_t number
        for number in range(bins.n_columns):
            column, self.columns[number] = &sample.bins.columns[number], unused
            unused.bins += column.n_stored if column.is_sparse else sample.bins.n_rows
            unused.places += column.n_stored

    cdef void take(self) noexcept nogil:
        """Put the sample, as it was last drawn, in leaf 0. Hessians lose their low bits, so that no sum overflows."""
        # In 64 bits a row's hessian is below 2**14, so their sum is below this.
        cdef packed_t packed_sum = <packed_t>self.sample.n_rows << (FIELD_BITS - COUNT_BITS)
        self.hessian_shift = 0 if self.sample.is_64_bit else SUM_BITS - PAIR_COUNT_BITS
        while self.sample.is_64_bit and packed_sum >> self.hessian_shift > 1ULL << (PAIR_COUNT_BITS - 1):
            self.hessian_shift += 1
        self.hessian_unit, self.n_rows = 1ULL << self.hessian_shift, 0
        cdef Py_ssize_t page, n_pages = self.sample.bins.n_pages
        for page in range(n_pages):
            self.first_places[page] = self.n_rows
            self.n_rows += self.sample.page_sizes[page]

        cdef int n_threads = threads_worth_using(self.n_rows * (2 + 0.5 * self.dense_columns.shape[0]), self.n_threads)
        self.step, self.n_parts = GATHER, divide_up(n_threads, n_pages)
        parallel_for(self, n_pages * self.n_parts, n_threads)
        if self.sparse_columns.shape[0]:
            self.step = FILTER
            parallel_for(self, divide_up(self.sparse_columns.shape[0], SPARSE_COLUMNS_PER_TASK), self.n_threads)

        cdef packed_t total[2]
        total[0] = total[1] = 0
        for page in range(n_pages):
            total[0] += self.page_totals[page, 0]
            total[1] += self.page_totals[page, 1]
        self.total = sums_of(total, self.hessian_unit)

    cdef void move(self, const BinnedNode* rule, const uint16_t* child_of) noexcept nogil:
        """Send the rows of each leaf to `child_of[2 * leaf]`, or to the next entry if the rule sends them right."""
        cdef const DrawnColumn* column = &self.columns[rule.column]
        cdef row_t i
        self.child_of, self.split_bins = child_of, column.bins
        if self.sample.bins.columns[rule.column].is_sparse:
            self.split_bins = &self.written_out[0]
            memset(&self.written_out[0], self.sample.bins.columns[rule.column].zero_bin, self.n_rows)
            for i in range(column.n_stored):
                self.written_out[column.places[i]] = column.bins[i]
        for i in range(self.sample.bins.n_bins[rule.column]):
            self.goes_right[i] = not goes_left(rule, i)
        self.step, self.n_parts = MOVE, threads_worth_using(0.7 * self.n_rows, self.n_threads)
        parallel_for(self, self.n_parts, self.n_parts)

    cdef void run(self, Py_ssize_t task, int thread) noexcept nogil:
        cdef Py_ssize_t i, first = task * SPARSE_COLUMNS_PER_TASK
        if self.step == GATHER:
            if task % self.n_parts == 0:
                self.gather_pairs(task // self.n_parts)
            self.gather_bins(task // self.n_parts, task % self.n_parts)
        elif self.step == FILTER:
            for i in range(first, min(first + SPARSE_COLUMNS_PER_TASK, self.sparse_columns.shape[0])):
                self.filter_stored(self.sparse_columns[i])
        else:
            self.move_part(task)

    cdef void gather_pairs(self, Py_ssize_t page) noexcept nogil:
        cdef row_t i, first = self.first_places[page], n_drawn = self.sample.page_sizes[page]
        cdef row_t page_start = page * self.sample.bins.page_rows
        cdef packed_t* pairs = &self.pairs[first, 0]
        cdef packed_t gradient, hessian, total_gradient = 0, total_hessian = 0
        cdef int shift = self.hessian_shift
        for i in range(n_drawn):
            gradient = gradient_at(self.sample, page_start + i)
            hessian = ((((hessian_at(self.sample, page_start + i) - 1) >> shift) + 1) << PAIR_COUNT_BITS) + 1
            pairs[2 * i], pairs[2 * i + 1] = gradient, hessian
            total_gradient += gradient
            total_hessian += hessian
        self.page_totals[page, 0], self.page_totals[page, 1] = total_gradient, total_hessian
        memset(&self.leaves[first], 0, n_drawn * sizeof(uint16_t))
        if self.sparse_columns.shape[0]:
            self.place_of_row[page_start:page_start + self.sample.bins.page_rows] = NOT_DRAWN
            for i in range(n_drawn):
                self.place_of_row[page_start + self.sample.rows[page_start + i]] = first + i

    cdef void gather_bins(self, Py_ssize_t page, Py_ssize_t part) noexcept nogil:
        """Copy a page's bins for one part of the dense columns."""
        cdef row_t page_start = page * self.sample.bins.page_rows
        cdef const page_row_t* rows = &self.sample.rows[page_start]
        cdef Py_ssize_t i, column, n_dense = self.dense_columns.shape[0]
        for i in range(n_dense * part // self.n_parts, n_dense * (part + 1) // self.n_parts):
            column = self.dense_columns[i]
            gather(
                self.sample.bins.columns[column].bins + page_start, rows, self.sample.page_sizes[page],
                self.columns[column].bins + self.first_places[page],
            )

    cdef void filter_stored(self, Py_ssize_t column) noexcept nogil:
        """Keep those of a sparse column's stored bins whose rows were drawn."""
        cdef BinColumn stored = self.sample.bins.columns[column]
        cdef DrawnColumn drawn = self.columns[column]
        cdef row_t i, n_kept = 0
        cdef int32_t place
        for i in range(stored.n_stored):
            place = self.place_of_row[stored.rows[i]]
            drawn.places[n_kept], drawn.bins[n_kept] = place, stored.bins[i]
            n_kept += place != NOT_DRAWN
        self.columns[column].n_stored = n_kept

    cdef void move_part(self, Py_ssize_t part) noexcept nogil:
        cdef row_t i, count, start = self.n_rows * part // self.n_parts, stop = self.n_rows * (part + 1) // self.n_parts
        cdef const uint16_t* child_of = self.child_of
        cdef const bin_t* bins = self.split_bins
        cdef uint16_t* leaves = &self.leaves[0]
        # Other threads have read the leaves, and a whole block wins its cache lines back far faster than single rows.
        cdef uint16_t moved[BLOCK_ROWS]
        while start < stop:
            count = min(<row_t>BLOCK_ROWS, stop - start)
            for i in range(count):
                moved[i] = child_of[2 * leaves[start + i] + self.goes_right[bins[start + i]]]
            memcpy(leaves + start, moved, count * sizeof(uint16_t))
            start += count
