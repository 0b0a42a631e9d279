"""Builds the *histograms* of some leaves together: for each feature group, the sums of a leaf's rows up to each bin.

The rows of every leaf and tile are laid end to end, and cut into one task for each thread. Where a cut falls within
a leaf, the *row ranges* on either side are summed apart and then merged. A range is taken in *chunks*, so that a thread
that has finished its own can help with the others: cores seldom run equally fast.
"""

import numpy as np

from boostcore.runtime.memory import aligned_empty

from libc.string cimport memcpy, memset

from boostcore.runtime.machine cimport atomic_increment, atomic_load
from boostcore.runtime.pool cimport parallel_for, threads_worth_using
from boostcore.runtime.widths cimport BIN_LIMIT, TILE_GROUPS, divide_up
from boostcore.trees.histogram.accumulator cimport group_sums
from boostcore.trees.histogram.column_sums cimport ColumnSums, make_cumulative, sums_at
from boostcore.trees.histogram.partition cimport Partition

cdef enum:
    # To turn a tile's cells into sums takes about as long as to add this many rows.
    FINISH_ROWS = 1024
    # And to start on another page, with nothing fetched yet, as long as to add this many.
    PAGE_START_ROWS = 16
    MIN_TASK_ROWS = 2 * FINISH_ROWS
    MIN_CHUNK_ROWS = 512
    MAX_CHUNKS = 64
    WHOLE = -1


cdef class HistogramBuilder(Job):
    """Takes up to `max_requests` leaves at a time."""

    def __init__(self, Partition partition, int n_threads, int max_requests=1):
        self.bins, self.n_threads = partition.sample.bins, n_threads
        self.length = 3 * self.bins.bin_starts[self.bins.n_groups]
        self.max_tasks = max(1, min(n_threads, self.bins.n_tiles * (self.bins.n_rows // MIN_TASK_ROWS + 1)))
        # A slot for each thread, and one for each side of every cut.
        self.adder = RowAdder(partition, n_threads + 2 * (self.max_tasks - 1), n_threads)
        self.request_storage = bytearray(max_requests * sizeof(Request))
        self.range_storage = bytearray((max_requests * self.bins.n_tiles + self.max_tasks) * sizeof(RowRange))
        self.requests, self.ranges = <Request*><char*>self.request_storage, <RowRange*><char*>self.range_storage
        self.first_ranges = np.zeros(self.max_tasks + 1, np.intp)
        lengths = [length_of(self.bins, self.bins.tile(number, 0, 1)) for number in range(self.bins.n_tiles)]
        self.spare_sums = aligned_empty((self.max_tasks - 1, max(lengths, default=0)), np.float64)
        self.merger = RangeMerger()
        self.merger.adder, self.merger.ranges = self.adder, self.ranges
        self.merger.first_ranges = np.zeros(self.max_tasks, np.intp)

    cdef void build(self, node_t leaf, row_t n_rows, double* histogram) noexcept nogil:
        self.request(leaf, n_rows, histogram)
        self.build_requested()

    cdef void request(self, node_t leaf, row_t n_rows, double* histogram) noexcept nogil:
        self.requests[self.n_requests] = Request(leaf, n_rows, histogram)
        self.n_requests += 1

    cdef void build_requested(self) noexcept nogil:
        cdef int n_tasks = self.cut_into_tasks()
        cdef Py_ssize_t number
        self.n_requests = 0
        if self.n_ranges:
            parallel_for(self, n_tasks, n_tasks)
        if self.n_slots == self.n_threads:  # no leaf was cut between tasks
            return
        self.merger.n_ranges, self.merger.n_cut = self.n_ranges, 0
        for number in range(self.n_ranges):
            if self.ranges[number].slot != WHOLE and self.ranges[number].start == 0:
                self.merger.first_ranges[self.merger.n_cut] = number
                self.merger.n_cut += 1
        cdef double nanoseconds = 0.5 * (self.n_slots - self.n_threads) * self.spare_sums.shape[1]
        parallel_for(self.merger, self.merger.n_cut * TILE_GROUPS, threads_worth_using(nanoseconds, n_tasks))

    cdef int cut_into_tasks(self) noexcept nogil:
        """List the row ranges of tasks that are about equally long, and return how many tasks there are."""
        cdef Request request
        cdef Tile tile
        cdef double rows_per_work
        cdef Py_ssize_t i, number
        cdef row_t start, stop, passed = 0, work = 0, page_work = PAGE_START_ROWS * self.bins.n_pages
        for i in range(self.n_requests):
            work += self.bins.n_tiles * (FINISH_ROWS + page_work + self.requests[i].n_rows)
        cdef int task = 0, n_tasks = max(1, min(<row_t>self.max_tasks, work // MIN_TASK_ROWS))
        self.n_ranges, self.n_slots = 0, self.n_threads
        for i in range(self.n_requests):
            request = self.requests[i]
            rows_per_work = request.n_rows / <double>(request.n_rows + page_work)
            for number in range(self.bins.n_tiles):
                tile, start = self.bins.tile(number, 0, 1), 0
                passed += FINISH_ROWS
                while True:
                    # The row at which the task's share ends. A cut is moved rather than leave less than a chunk.
                    stop = <row_t>((work * (task + 1) // n_tasks - passed) * rows_per_work)
                    if task == n_tasks - 1 or stop > request.n_rows - MIN_CHUNK_ROWS:
                        break
                    if stop >= start + MIN_CHUNK_ROWS:
                        self.add_range(request, tile, start, stop)
                        start = stop
                    task += 1
                    self.first_ranges[task] = self.n_ranges
                self.add_range(request, tile, start, request.n_rows)
                passed += page_work + request.n_rows
        self.first_ranges[task + 1] = self.n_ranges
        return task + 1

    cdef void add_range(self, Request request, Tile tile, row_t start, row_t stop) noexcept nogil:
        cdef RowRange* rows = &self.ranges[self.n_ranges]
        rows.leaf, rows.start, rows.stop, rows.tile, rows.chunks_taken = request.leaf, start, stop, tile, 0
        rows.histogram, rows.slot = request.histogram, WHOLE
        if stop - start < request.n_rows:
            rows.slot = self.n_slots
            self.n_slots += 1
        self.n_ranges += 1

    cdef void run(self, Py_ssize_t task, int thread) noexcept nogil:
        cdef Accumulator partial
        cdef RowRange* rows
        cdef double* sums
        cdef Py_ssize_t number, group, last = self.first_ranges[task + 1] - 1
        for number in range(self.first_ranges[task], last + 1):
            rows = &self.ranges[number]
            if rows.start:
                sums = &self.spare_sums[task - 1, 0]
            else:
                sums = group_sums(self.bins, rows.histogram, rows.tile.first_group).gradients
            partial = self.adder.start(rows.tile, sums, thread if rows.slot == WHOLE else rows.slot)
            for group in range(rows.tile.width):
                self.adder.fetch_group(&partial, group)
            self.add_chunks(rows, &partial)
            if number == last:
                self.help_neighbours(number, 1, &partial)
                self.help_neighbours(number, -1, &partial)
            if rows.slot == WHOLE:
                self.adder.finish(&partial)
            else:
                rows.unfinished = partial

    cdef void add_chunks(self, RowRange* rows, Accumulator* partial) noexcept nogil:
        """Add those of a range's chunks that no other thread takes first."""
        cdef row_t chunk_rows = max(<row_t>MIN_CHUNK_ROWS, divide_up(rows.stop - rows.start, MAX_CHUNKS))
        cdef row_t start = rows.start + chunk_rows * atomic_increment(&rows.chunks_taken)
        while start < rows.stop:
            self.adder.add_rows(rows.leaf, start, min(start + chunk_rows, rows.stop), partial)
            start = rows.start + chunk_rows * atomic_increment(&rows.chunks_taken)

    cdef void help_neighbours(self, Py_ssize_t own, Py_ssize_t step, Accumulator* partial) noexcept nogil:
        """Help with the ranges of the same leaf and tile, on one side. The pool hands out those not yet begun."""
        cdef Py_ssize_t other = own + step
        while 0 <= other < self.n_ranges and share_sums(&self.ranges[other], &self.ranges[own]):
            if atomic_load(&self.ranges[other].chunks_taken):
                self.add_chunks(&self.ranges[other], partial)
            other += step


cdef inline bint share_sums(const RowRange* one, const RowRange* other) noexcept nogil:
    return one.leaf == other.leaf and one.tile.first_group == other.tile.first_group


cdef inline Py_ssize_t length_of(BinnedMatrix bins, Tile tile) noexcept nogil:
    return 3 * (bins.bin_starts[tile.first_group + tile.width] - bins.bin_starts[tile.first_group])


cdef class RangeMerger(Job):
    """Makes histograms of the row ranges that were left unfinished. A task is one feature group of one leaf."""

    cdef void run(self, Py_ssize_t task, int thread) noexcept nogil:
        cdef Py_ssize_t number = self.first_ranges[task // TILE_GROUPS], group = task % TILE_GROUPS
        cdef const RowRange* first = &self.ranges[number]
        if group >= first.tile.width:
            return
        cdef double room[3 * BIN_LIMIT]
        cdef ColumnSums sums = group_sums(self.adder.bins, first.histogram, first.tile.first_group + group)
        cdef ColumnSums total = sums_at(room, sums.length)
        memset(room, 0, 3 * sums.length * sizeof(double))
        while number < self.n_ranges and share_sums(&self.ranges[number], first):
            if number + 1 < self.n_ranges and share_sums(&self.ranges[number + 1], first):
                self.adder.fetch_group(&self.ranges[number + 1].unfinished, group)
            self.adder.drain_group(&self.ranges[number].unfinished, group, total)
            number += 1
        make_cumulative(total)
        memcpy(sums.gradients, room, 3 * sums.length * sizeof(double))
