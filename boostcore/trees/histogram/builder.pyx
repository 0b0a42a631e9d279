"""Builds the *histograms* of some leaves together: for each feature group, the sums of a leaf's rows up to each bin.

The rows of every leaf and tile are laid end to end, and cut into one task for each thread. Where a cut falls within
a leaf, the *row ranges* on either side are summed apart and then merged. A range is taken in *chunks*, so that a thread
that has finished its own can help with the others: cores seldom run equally fast.
"""

import numpy as np

from boostcore.runtime.memory import aligned_zeros

from boostcore.runtime.machine cimport atomic_increment, atomic_load
from boostcore.runtime.pool cimport parallel_for, threads_worth_using
from boostcore.runtime.widths cimport VECTOR_BINS, divide_up
from boostcore.trees.histogram.partition cimport Partition

cdef enum:
    # To turn a tile's cells into sums takes about as long as to add this many rows.
    FINISH_ROWS = 1024
    MIN_TASK_ROWS = 2 * FINISH_ROWS
    MIN_CHUNK_ROWS = 512
    MAX_CHUNKS = 64


cdef class HistogramBuilder(Job):
    """Takes up to `max_requests` leaves at a time."""

    def __init__(self, Partition partition, int n_threads, int max_requests=1):
        self.bins, self.adder, self.merger = partition.sample.bins, RowAdder(partition, n_threads), RangeMerger()
        self.length = 3 * self.bins.bin_starts[self.bins.n_groups]
        self.max_tasks = max(1, min(n_threads, self.bins.n_tiles * (self.bins.n_rows // MIN_TASK_ROWS + 1)))
        self.request_storage = bytearray(max_requests * sizeof(Request))
        self.range_storage = bytearray((max_requests * self.bins.n_tiles + self.max_tasks) * sizeof(RowRange))
        self.requests, self.ranges = <Request*><char*>self.request_storage, <RowRange*><char*>self.range_storage
        self.first_ranges = np.zeros(self.max_tasks + 1, np.intp)
        lengths = [length_of(self.bins, self.bins.tile(number, 0, 1)) for number in range(self.bins.n_tiles)]
        self.spare_sums = aligned_zeros((self.max_tasks - 1, max(lengths, default=0)), np.float64)

    cdef void build(self, node_t leaf, row_t n_rows, double* histogram) noexcept nogil:
        self.request(leaf, n_rows, histogram)
        self.build_requested()

    cdef void request(self, node_t leaf, row_t n_rows, double* histogram) noexcept nogil:
        self.requests[self.n_requests] = Request(leaf, n_rows, histogram)
        self.n_requests += 1

    cdef void build_requested(self) noexcept nogil:
        cdef int n_tasks = self.cut_into_tasks()
        cdef Py_ssize_t n_spares = self.n_ranges - self.n_requests * self.bins.n_tiles
        self.n_requests = 0
        if self.n_ranges:
            parallel_for(self, n_tasks, n_tasks)
        if n_spares:
            self.merger.ranges, self.merger.n_ranges = self.ranges, self.n_ranges
            self.merger.n_slices = threads_worth_using(0.5 * n_spares * self.spare_sums.shape[1], n_tasks)
            parallel_for(self.merger, self.merger.n_slices, self.merger.n_slices)

    cdef int cut_into_tasks(self) noexcept nogil:
        """List the row ranges of tasks that are about equally long, and return how many tasks there are."""
        cdef Request request
        cdef Tile tile
        cdef Py_ssize_t i, number
        cdef row_t start, stop, passed = 0, work = 0
        for i in range(self.n_requests):
            work += self.bins.n_tiles * (FINISH_ROWS + self.requests[i].n_rows)
        cdef int task = 0, n_tasks = max(1, min(<row_t>self.max_tasks, work // MIN_TASK_ROWS))
        self.n_ranges = 0
        for i in range(self.n_requests):
            request = self.requests[i]
            for number in range(self.bins.n_tiles):
                tile, start = self.bins.tile(number, 0, 1), 0
                passed += FINISH_ROWS
                while True:
                    # The row at which the task's share ends. A cut is moved rather than leave less than a chunk.
                    stop = work * (task + 1) // n_tasks - passed
                    if stop > request.n_rows - MIN_CHUNK_ROWS:
                        break
                    if stop >= start + MIN_CHUNK_ROWS:
                        self.add_range(request, tile, start, stop, task)
                        start = stop
                    task += 1
                    self.first_ranges[task] = self.n_ranges
                self.add_range(request, tile, start, request.n_rows, task)
                passed += request.n_rows
        self.first_ranges[task + 1] = self.n_ranges
        return task + 1

    cdef void add_range(self, Request request, Tile tile, row_t start, row_t stop, int task) noexcept nogil:
        cdef RowRange* rows = &self.ranges[self.n_ranges]
        rows.leaf, rows.start, rows.stop, rows.tile, rows.chunks_taken = request.leaf, start, stop, tile, 0
        rows.total = request.histogram + 3 * self.bins.bin_starts[tile.first_group]
        rows.sums, rows.length = &self.spare_sums[task - 1, 0] if start else rows.total, length_of(self.bins, tile)
        self.n_ranges += 1

    cdef void run(self, Py_ssize_t task, int thread) noexcept nogil:
        cdef Accumulator partial
        cdef Py_ssize_t number, last = self.first_ranges[task + 1] - 1
        for number in range(self.first_ranges[task], last + 1):
            partial = self.adder.start(self.ranges[number].tile, self.ranges[number].sums, thread)
            self.add_chunks(&self.ranges[number], &partial)
            if number == last:
                self.help_neighbours(number, 1, &partial)
                self.help_neighbours(number, -1, &partial)
            self.adder.finish(&partial)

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
        while 0 <= other < self.n_ranges and self.ranges[other].total == self.ranges[own].total:
            if atomic_load(&self.ranges[other].chunks_taken):
                self.add_chunks(&self.ranges[other], partial)
            other += step


cdef inline Py_ssize_t length_of(BinnedMatrix bins, Tile tile) noexcept nogil:
    return 3 * (bins.bin_starts[tile.first_group + tile.width] - bins.bin_starts[tile.first_group])


cdef class RangeMerger(Job):
    """Adds the spare sums of row ranges to their leaves' histograms. A task takes the same slice of each."""

    cdef void run(self, Py_ssize_t task, int thread) noexcept nogil:
        cdef const RowRange* rows
        cdef Py_ssize_t number, i, n_vectors, start, stop
        for number in range(self.n_ranges):
            rows = &self.ranges[number]
            if rows.sums == rows.total:
                continue
            n_vectors = rows.length // VECTOR_BINS
            start, stop = n_vectors * task // self.n_slices, n_vectors * (task + 1) // self.n_slices
            for i in range(start * VECTOR_BINS, stop * VECTOR_BINS):
                rows.total[i] += rows.sums[i]
