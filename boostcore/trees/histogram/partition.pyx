"""Keeps each leaf's rows together within every page of the sample, in one *span* of its places.

The rows' packed gradients move with them, so that a histogram reads those in order.
"""

import numpy as np

from boostcore.runtime.memory import aligned_empty

from libc.string cimport memcpy, memset

from boostcore.model.predict.routing cimport bins_from
from boostcore.runtime.machine cimport prefetch
from boostcore.runtime.pool cimport parallel_for, threads_worth_using
from boostcore.runtime.vectors cimport separate_both, separate_words, test_bits
from boostcore.runtime.widths cimport BLOCK_ROWS, MISSING_BIN, divide_up
from boostcore.trees.histogram.binned_matrix cimport gather
from boostcore.trees.histogram.split_sample cimport sum_squares

cdef enum:
    WORDS_PER_LINE = 8
    # So that a thread that is held up leaves some for the others.
    TASKS_PER_THREAD = 4


cdef class Partition(Job):
    def __init__(self, Sample sample, node_t max_leaves, int n_threads):
        self.sample, self.n_threads = sample, min(n_threads, sample.bins.n_pages)
        self.spans = np.empty((max_leaves, sample.bins.n_pages), [("start", np.int32), ("stop", np.int32)])
        self.squares = np.zeros((max_leaves, sample.bins.n_pages), np.int64)
        self.spare_bins = aligned_empty((self.n_threads, sample.bins.page_rows), np.uint8)
        self.spare_rows = aligned_empty((self.n_threads, sample.bins.page_rows), np.uint16)
        # The low plane is often never touched, and then takes no memory.
        self.spare_planes = aligned_empty((2, self.n_threads, sample.bins.page_rows), np.uint64)
        self.storage = bytearray(max_leaves * sizeof(Division))
        self.divisions = <Division*><char*>self.storage

    cdef void reset(self) noexcept nogil:
        """Put all of a fresh sample's rows in leaf 0."""
        cdef Py_ssize_t page
        self.n_done = self.n_requested = 0
        for page in range(self.spans.shape[1]):
            self.spans[0, page] = Span(0, self.sample.page_sizes[page])
            self.squares[0, page] = self.sample.page_sums[page, 0]

    cdef row_t size_of(self, node_t leaf) noexcept nogil:
        cdef row_t page, n_rows = 0
        for page in range(self.spans.shape[1]):
            n_rows += self.spans[leaf, page].stop - self.spans[leaf, page].start
        return n_rows

    cdef int64_t squares_of(self, node_t leaf) noexcept nogil:
        cdef int64_t page, squares = 0
        for page in range(self.spans.shape[1] if self.sample.measures_chance_gain else 0):
            squares += self.squares[leaf, page]
        return squares

    cdef void request_split(self, const BinnedNode* rule, node_t leaf, node_t new_leaf, row_t n_rows) noexcept nogil:
        """Ask that those of the leaf's `n_rows` that do not go left be moved to `new_leaf`."""
        cdef Division* division = &self.divisions[self.n_requested]
        division.leaf, division.new_leaf, division.column = leaf, new_leaf, rule.column
        list_left_bins(rule, division.staying_bins)
        self.n_requested += 1
        self.requested_rows += n_rows

    cdef void split_requested(self) noexcept nogil:
        cdef Py_ssize_t n_pages = self.spans.shape[1]
        cdef int n_threads = threads_worth_using(2.0 * self.requested_rows, self.n_threads)
        if self.n_requested > self.n_done:
            self.n_parts = min(self.n_requested - self.n_done, divide_up(TASKS_PER_THREAD * n_threads, n_pages))
            parallel_for(self, n_pages * self.n_parts, n_threads)
        self.n_done, self.requested_rows = self.n_requested, 0

    cdef int keep_only(self, const node_t[::1] leaves) except -1:
        """Undo the splits that made any other leaves, and number these from 0 in the order given."""
        cdef uint8_t[::1] is_kept = np.zeros(self.spans.shape[0], np.uint8)
        cdef const Division* division
        cdef Py_ssize_t i, page
        for i in range(leaves.shape[0]):
            is_kept[leaves[i]] = True
        for i in reversed(range(self.n_done)):
            division = &self.divisions[i]
            if not is_kept[division.new_leaf]:
                for page in range(self.spans.shape[1]):
                    self.spans[division.leaf, page].stop = self.spans[division.new_leaf, page].stop
        words = self.spans.base.view(np.int64)  # NumPy copies records far more slowly
        words[:leaves.shape[0]] = words.take(leaves, axis=0)
        return 0

    cdef void run(self, Py_ssize_t task, int thread) noexcept nogil:
        cdef Py_ssize_t i, part = task % self.n_parts, n_divisions = self.n_requested - self.n_done
        for i in range(n_divisions * part // self.n_parts, n_divisions * (part + 1) // self.n_parts):
            self.divide(&self.divisions[self.n_done + i], task // self.n_parts, thread)

    cdef void divide(self, const Division* division, Py_ssize_t page, int thread) noexcept nogil:
        cdef Span span = self.spans[division.leaf, page]
        cdef row_t page_rows = self.sample.bins.page_rows, page_start = page * page_rows
        cdef const bin_t* bins = bins_from(
            &self.sample.bins.columns[division.column], page_start, page_rows, &self.spare_bins[thread, 0]
        )
        cdef page_row_t* rows = &self.sample.rows[page_start]
        cdef page_row_t* spare_rows = &self.spare_rows[thread, 0]
        cdef packed_t* high = &self.sample.packed_gradients[0, page_start]
        cdef packed_t* low = &self.sample.packed_gradients[1, page_start]
        cdef bin_t own_bins[BLOCK_ROWS]
        cdef uint8_t stays[BLOCK_ROWS]
        cdef row_t count, n_moved, start = span.start, middle = span.start
        # Rows that stay close up in place. Those that move wait in the spare lists, and then follow them.
        while start < span.stop:
            count = min(<row_t>BLOCK_ROWS, span.stop - start)
            gather_and_fetch(bins, rows + start, count, own_bins, high + start)
            test_bits(division.staying_bins, own_bins, count, stays)
            n_moved = start - middle
            if not self.sample.is_64_bit:
                separate_words(low + start, stays, count, low + middle, &self.spare_planes[1, thread, n_moved])
            middle += separate_both(
                rows + start, high + start, stays, count,
                rows + middle, high + middle, spare_rows + n_moved, &self.spare_planes[0, thread, n_moved],
            )
            start += count
        n_moved = span.stop - middle
        memcpy(rows + middle, spare_rows, n_moved * sizeof(page_row_t))
        memcpy(high + middle, &self.spare_planes[0, thread, 0], n_moved * sizeof(packed_t))
        if not self.sample.is_64_bit:
            memcpy(low + middle, &self.spare_planes[1, thread, 0], n_moved * sizeof(packed_t))
        self.spans[division.leaf, page] = Span(span.start, middle)
        self.spans[division.new_leaf, page] = Span(middle, span.stop)
        if self.sample.measures_chance_gain:
            self.squares[division.new_leaf, page] = sum_squares(self.sample, high + middle, n_moved)
            self.squares[division.leaf, page] -= self.squares[division.new_leaf, page]


cdef inline void gather_and_fetch(
    const bin_t* bins, const page_row_t* rows, row_t count, bin_t* gathered, const packed_t* words
) noexcept nogil:
    """Gather the rows' bins, and meanwhile ask for their `words`. Asked for all at once, those would stall the core."""
    cdef row_t line, n_whole = count - count % WORDS_PER_LINE
    for line in range(count // WORDS_PER_LINE):
        prefetch(words + line * WORDS_PER_LINE)
        gather(bins, rows + line * WORDS_PER_LINE, WORDS_PER_LINE, gathered + line * WORDS_PER_LINE)
    gather(bins, rows + n_whole, count - n_whole, gathered + n_whole)


cdef void list_left_bins(const BinnedNode* rule, uint8_t* bins) noexcept nogil:
    if rule.is_set:
        memcpy(bins, rule.left_categories, SET_BYTES)
        return
    memset(bins, 0, SET_BYTES)
    memset(bins, 0xFF, rule.bin // 8)
    bins[rule.bin // 8] = (2 << rule.bin % 8) - 1
    if not rule.missing_left:
        bins[0] &= ~(1 << MISSING_BIN)
