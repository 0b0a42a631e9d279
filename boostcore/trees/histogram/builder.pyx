"""Builds a leaf's *histogram*: for each feature group, the sums of gradients, hessians and rows up to each bin.

Each row's packed gradient is added to an integer *cell*, one for each bin, and the cells are *flushed* to the
histogram before they can overflow. Threads divide the work by *column slices* of a tile, and on tall data also by *row
ranges*, whose sums meet in the reducer. A range is taken in *chunks*, so that a thread that has finished its own can
help with the others: cores seldom run equally fast.
"""

import numpy as np

from boostcore.runtime.memory import aligned_zeros

from boostcore.numerics.elementary cimport exact_double
from boostcore.runtime.machine cimport atomic_increment, prefetch, prefetch_far
from boostcore.runtime.pool cimport parallel_for
from boostcore.runtime.vectors cimport add_pair, drain_pairs, running_words
from boostcore.runtime.widths cimport BIN_LIMIT, TILE_GROUPS, divide_up
from boostcore.trees.histogram.partition cimport Span
from boostcore.trees.histogram.split_sample cimport COUNT_BITS, FIELD_BITS, FLUSH_ROWS, LOOK_AHEAD

cdef enum:
    # One cache line more than needed, or the low bins of all groups would compete for the same cache sets.
    GROUP_CELLS = BIN_LIMIT + 8
    # Fewer rows than this do not repay the reduction of a row range's sums.
    MIN_RANGE_ROWS = 2048
    CHUNK_ROWS = 512
    MAX_CHUNKS = 64
    UNROLLED = 16
    # A group is flushed once a cell has this many rows, a power of two. With even bins that is seldom.
    CROWDED = 512
    # 32 kB, the first-level cache of most processors.
    CACHED_WORDS = 4096
    GRADIENT_SHIFT = FIELD_BITS + COUNT_BITS

ctypedef char bits64_t
ctypedef short bits128_t

ctypedef fused bits_t:
    bits64_t
    bits128_t


cdef class HistogramBuilder(Job):
    def __init__(self, Partition partition, int n_threads):
        self.bins, self.partition, self.n_threads = partition.sample.bins, partition, n_threads
        self.bins.store_by_row(n_threads)
        self.length = 3 * self.bins.bin_starts[self.bins.n_groups]
        self.reducer = Reducer(self.count_row_ranges(self.bins.n_rows) - 1, self.length)
        self.cells = aligned_zeros((n_threads, TILE_GROUPS * GROUP_CELLS * 2), np.uint64)
        self.chunks_taken = np.zeros((n_threads + self.bins.n_tiles, 16), np.int64)

    cdef int count_row_ranges(self, row_t n_rows) noexcept nogil:
        if not self.length:
            return 1
        return max(1, min(divide_up(self.n_threads, self.bins.n_tiles), n_rows // MIN_RANGE_ROWS))

    cdef void build(self, node_t leaf, row_t n_rows, double* histogram) noexcept nogil:
        self.leaf, self.n_rows, self.histogram, self.n_ranges = leaf, n_rows, histogram, self.count_row_ranges(n_rows)
        self.n_slices = divide_up(self.n_threads, self.bins.n_tiles) // self.n_ranges
        self.n_chunks = min(n_rows // (self.n_ranges * CHUNK_ROWS) + 1, <row_t>MAX_CHUNKS)
        self.chunks_taken[:, 0] = 0
        parallel_for(self, self.n_ranges * self.bins.n_tiles * self.n_slices, self.n_threads)
        self.reducer.reduce(histogram, self.n_ranges - 1, self.n_threads)

    cdef void run(self, Py_ssize_t task, int thread) noexcept nogil:
        """Add one row range of the leaf, and what is left of the others, for one column slice of one tile."""
        cdef Py_ssize_t n_parts = self.bins.n_tiles * self.n_slices, part = task % n_parts, own_range = task // n_parts
        cdef Py_ssize_t turn, row_range, chunk, n_chunks = self.n_ranges * self.n_chunks
        cdef row_t start, stop
        cdef Tile tile = self.bins.tile(part // self.n_slices, part % self.n_slices, self.n_slices)
        cdef double* sums = &self.reducer.parts[own_range - 1, 0] if own_range else self.histogram
        cdef Accumulator partial = Accumulator(tile, &self.cells[thread, 0], sums, 0, FLUSH_ROWS, 0)
        for turn in range(self.n_ranges):
            row_range = (own_range + turn) % self.n_ranges
            while True:
                chunk = row_range * self.n_chunks + atomic_increment(&self.chunks_taken[row_range * n_parts + part, 0])
                if chunk >= (row_range + 1) * self.n_chunks:
                    break
                start, stop = self.n_rows * chunk // n_chunks, self.n_rows * (chunk + 1) // n_chunks
                self.add_rows(self.leaf, start, stop, &partial)
        self.finish(&partial)

    cdef Accumulator accumulate_tile(self, const Leaf* leaf, Tile tile, int thread) noexcept nogil:
        """Add up a tile on this thread, which must finish all of its feature groups before it starts on another."""
        cdef Accumulator partial = Accumulator(tile, &self.cells[thread, 0], leaf.histogram, 0, FLUSH_ROWS, 0)
        self.add_rows(leaf.number, 0, leaf.n_rows, &partial)
        return partial

    cdef void add_rows(self, node_t leaf, row_t first, row_t stop, Accumulator* partial) noexcept nogil:
        """Add the leaf's rows `first` to `stop`, counted through the pages."""
        cdef Span span
        cdef PageRows rows
        cdef row_t page, page_start, place, place_stop, count, passed = 0
        for page in range(self.bins.n_pages):
            span, page_start = self.partition.spans[leaf, page], page * self.bins.page_rows
            place = page_start + span.start + max(first - passed, 0)
            place_stop = page_start + min(<row_t>span.stop, span.start + stop - passed)
            passed += span.stop - span.start
            while place < place_stop:
                if partial.rows_before_overflow == 0:
                    self.flush_crowded_groups(partial)
                count = min(place_stop - place, partial.rows_before_overflow)
                rows = self.rows_at(page, place, count, partial.tile)
                self.add_to_cells(rows, self.rows_after(leaf, page, place + count, partial.tile), partial)
                place += count

    cdef PageRows rows_at(self, row_t page, row_t place, row_t count, Tile tile) noexcept nogil:
        return PageRows(
            tile.bins + page * self.bins.page_rows * tile.stride, tile.stride, &self.partition.sample.rows[place],
            &self.partition.sample.packed_gradients[0, place], &self.partition.sample.packed_gradients[1, place],
            count,
        )

    cdef PageRows rows_after(self, node_t leaf, row_t page, row_t place, Tile tile) noexcept nogil:
        """The leaf's rows from `place` to the end of their page, or else those of the next page."""
        cdef row_t stop = page * self.bins.page_rows + self.partition.spans[leaf, page].stop
        if place == stop and page + 1 < self.bins.n_pages:
            page += 1
            place = page * self.bins.page_rows + self.partition.spans[leaf, page].start
            stop = page * self.bins.page_rows + self.partition.spans[leaf, page].stop
        return self.rows_at(page, place if place < stop else 0, stop - place, tile)

    cdef void add_to_cells(self, PageRows rows, PageRows coming, Accumulator* partial) noexcept nogil:
        """Add rows of one page. Each pass over them serves as many feature groups as fit in the nearest cache.

        The last pass finds its own rows in the cache, so it asks for the `coming` ones.
        """
        cdef Tile tile = partial.tile
        cdef Py_ssize_t cell_words = 1 if self.partition.sample.is_64_bit else 2, number, group = 0, width
        cdef const Py_ssize_t* bin_starts = &self.bins.bin_starts[tile.first_group]
        cdef Py_ssize_t n_passes = divide_up((bin_starts[tile.width] - bin_starts[0]) * cell_words, CACHED_WORDS)
        cdef row_t n_coming = coming.count
        for number in range(n_passes):
            width = tile.width * (number + 1) // n_passes - group
            coming.count = n_coming if number == n_passes - 1 else 0
            if self.partition.sample.is_64_bit:
                accumulate(<bits64_t>0, rows, coming, width, partial.cells + group * GROUP_CELLS)
            else:
                accumulate(<bits128_t>0, rows, coming, width, partial.cells + 2 * group * GROUP_CELLS)
            rows.bins += width
            group += width
        partial.n_rows += rows.count
        partial.rows_before_overflow -= rows.count

    cdef void flush_crowded_groups(self, Accumulator* partial) noexcept nogil:
        """Flush the feature groups that have a crowded cell. No cell then holds as many as CROWDED rows."""
        cdef Py_ssize_t group, n_bins
        for group in range(partial.tile.width):
            n_bins = group_sums(self.bins, partial.sums, partial.tile.first_group + group).length
            if self.partition.sample.is_64_bit:
                if is_crowded(<bits64_t>0, partial.cells + group * GROUP_CELLS, n_bins):
                    self.flush(partial, group)
            elif is_crowded(<bits128_t>0, partial.cells + 2 * group * GROUP_CELLS, n_bins):
                self.flush(partial, group)
        partial.rows_before_overflow = FLUSH_ROWS - (CROWDED - 1)

    cdef void finish(self, Accumulator* partial) noexcept nogil:
        cdef Py_ssize_t group
        for group in range(partial.tile.width):
            self.finish_group(partial, group)

    cdef void finish_group(self, Accumulator* partial, Py_ssize_t group) noexcept nogil:
        """Empty a group's cells, and leave its sums cumulative."""
        cdef ColumnSums sums = group_sums(self.bins, partial.sums, partial.tile.first_group + group)
        cdef packed_t* cells = partial.cells + group * GROUP_CELLS * (1 if self.partition.sample.is_64_bit else 2)
        if partial.n_rows > FLUSH_ROWS:
            self.flush(partial, group)
            make_cumulative(sums)
        # All the rows together fit in one cell, and running sums are several times faster on packed integers.
        elif self.partition.sample.is_64_bit:
            running_words(cells, sums.length)
            self.flush(partial, group)
        else:
            drain_pairs(cells, sums.length, COUNT_BITS, sums.gradients, sums.hessians, sums.counts)

    cdef void flush(self, Accumulator* partial, Py_ssize_t group) noexcept nogil:
        cdef ColumnSums sums = group_sums(self.bins, partial.sums, partial.tile.first_group + group)
        cdef bint fresh = not (partial.flushed >> group) & 1
        if self.partition.sample.is_64_bit:
            empty_cells(<bits64_t>0, partial.cells + group * GROUP_CELLS, sums, fresh)
        else:
            empty_cells(<bits128_t>0, partial.cells + 2 * group * GROUP_CELLS, sums, fresh)
        partial.flushed |= 1U << group


cdef void accumulate(bits_t bits, PageRows rows, PageRows coming, Py_ssize_t width, packed_t* cells) noexcept nogil:
    """Add each row's packed gradient to the cell of its bin, in every feature group. `bits` only names the type."""
    cdef const bin_t* bins
    cdef const bin_t* next_bins = rows.bins + rows.rows[0] * rows.stride
    cdef packed_t high, low = 0
    cdef row_t i
    for i in range(min(<row_t>LOOK_AHEAD, rows.count)):
        fetch_row(&rows, i, width)
    for i in range(rows.count):
        # Found a row early, since some processors start no load until they know where every earlier store goes.
        bins, next_bins = next_bins, rows.bins + rows.rows[i + 1] * rows.stride
        if i + LOOK_AHEAD < rows.count:
            fetch_row(&rows, i + LOOK_AHEAD, width)
        if i < coming.count:
            prefetch_far(coming.bins + coming.rows[i] * rows.stride)
        high = rows.high[i]
        if bits_t is bits128_t:
            low = rows.low[i]
        add_row(bits, bins, 0, width, high, low, cells)
        if width > UNROLLED:
            add_row(bits, bins, UNROLLED, width, high, low, cells)


cdef inline void fetch_row(const PageRows* rows, row_t i, Py_ssize_t width) noexcept nogil:
    prefetch(rows.bins + rows.rows[i] * rows.stride)
    prefetch(rows.bins + rows.rows[i] * rows.stride + width - 1)


cdef inline void add_row(
    bits_t bits, const bin_t* bins, Py_ssize_t start, Py_ssize_t width, packed_t high, packed_t low, packed_t* cells
) noexcept nogil:
    # A fixed count with an early exit is unrolled, and a third faster than a loop up to `width`.
    cdef Py_ssize_t group
    for group in range(start, start + UNROLLED):
        if group == width:
            break
        if bits_t is bits64_t:
            (cells + group * GROUP_CELLS)[bins[group]] += high
        else:
            add_pair(cells + 2 * group * GROUP_CELLS + 2 * <Py_ssize_t>bins[group], high, low)


cdef inline bint is_crowded(bits_t bits, const packed_t* cells, Py_ssize_t n_bins) noexcept nogil:
    cdef packed_t counts = 0
    cdef Py_ssize_t bin
    for bin in range(n_bins):
        counts |= cells[bin] if bits_t is bits64_t else cells[2 * bin + 1]
    return counts & FLUSH_ROWS >= CROWDED


cdef inline void empty_cells(bits_t bits, packed_t* cells, ColumnSums sums, bint fresh) noexcept nogil:
    """Move one group's cells into its sums, which they replace if `fresh`."""
    cdef packed_t low
    cdef int64_t gradient, hessian
    cdef Py_ssize_t bin
    for bin in range(sums.length):
        if bits_t is bits64_t:
            low = cells[bin]
            gradient = <int64_t>low >> GRADIENT_SHIFT
            hessian = (low >> COUNT_BITS) & ((1 << FIELD_BITS) - 1)
            cells[bin] = 0
        else:
            gradient, low = cells[2 * bin], cells[2 * bin + 1]
            hessian = low >> COUNT_BITS
            cells[2 * bin] = cells[2 * bin + 1] = 0
        sums.gradients[bin] = exact_double(gradient) + (0.0 if fresh else sums.gradients[bin])
        sums.hessians[bin] = exact_double(hessian) + (0.0 if fresh else sums.hessians[bin])
        sums.counts[bin] = exact_double(low & FLUSH_ROWS) + (0.0 if fresh else sums.counts[bin])
