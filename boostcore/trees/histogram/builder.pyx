"""Sums a leaf's gradients, hessians and rows by lane, up to each bin.

Rows are added to integer cells, one word or one pair a bin, which are flushed to the histogram before they overflow.
Threads share the work by lanes, or on tall data by bands of rows, whose sums then meet in the reducer.
A thread that has finished its own band takes over strips of the others, since cores seldom run equally fast.
"""

import numpy as np

from boostcore.runtime.memory import aligned_zeros

from libc.stdint cimport int64_t

from boostcore.numerics.elementary cimport exact_double
from boostcore.runtime.machine cimport atomic_increment, prefetch, prefetch_far
from boostcore.runtime.pool cimport Job, parallel_for
from boostcore.numerics.exact_sums cimport Reducer
from boostcore.runtime.vectors cimport add_pair, drain_pairs, running_words
from boostcore.runtime.widths cimport BIN_LIMIT, TILE_LANES, bin_t, divide_up, node_t, row_t, word_t
from boostcore.trees.histogram.binned_matrix cimport Tile
from boostcore.trees.histogram.partition cimport Partition, Span
from boostcore.trees.histogram.split_sample cimport COUNT_BITS, FIELD_BITS, FLUSH_ROWS, LOOK_AHEAD

cdef enum:
    # One cache line more than needed, or the low bins of all lanes would compete for the same cache sets.
    LANE_CELLS = BIN_LIMIT + 8
    # Fewer rows than this do not repay the reduction of a band's sums.
    BAND_ROWS = 2048
    STRIP_ROWS = 512
    MAX_STRIPS = 64
    UNROLLED = 16
    # A lane is flushed once a cell has this many rows, a power of two. With even bins that is seldom.
    CROWDED = 512
    # 32 kB, the first-level cache of most processors.
    CACHED_WORDS = 4096
    GRADIENT_SHIFT = FIELD_BITS + COUNT_BITS

ctypedef char packed_t
ctypedef short wide_t

ctypedef fused layout_t:
    packed_t
    wide_t


cdef class HistogramBuilder(Job):
    def __init__(self, Partition partition, int n_threads):
        self.bins, self.partition, self.n_threads = partition.sample.bins, partition, n_threads
        self.length = 3 * self.bins.bin_starts[self.bins.n_lanes]
        self.reducer = Reducer(self.count_bands(self.bins.n_rows) - 1, self.length)
        self.cells = aligned_zeros((n_threads, TILE_LANES * LANE_CELLS * 2), np.uint64)
        self.strips_taken = np.zeros((n_threads + self.bins.n_tiles, 16), np.int64)

    cdef int count_bands(self, row_t n_rows) noexcept nogil:
        return max(1, min(divide_up(self.n_threads, self.bins.n_tiles), n_rows // BAND_ROWS)) if self.length else 1

    cdef void build(self, node_t leaf, row_t n_rows, double* histogram) noexcept nogil:
        self.leaf, self.n_rows, self.histogram, self.n_bands = leaf, n_rows, histogram, self.count_bands(n_rows)
        self.n_slices = divide_up(self.n_threads, self.bins.n_tiles) // self.n_bands
        self.n_strips = min(n_rows // (self.n_bands * STRIP_ROWS) + 1, <row_t>MAX_STRIPS)
        self.strips_taken[:, 0] = 0
        parallel_for(self, self.n_bands * self.bins.n_tiles * self.n_slices, self.n_threads)
        self.reducer.reduce(histogram, self.n_bands - 1, self.n_threads)

    cdef void run(self, Py_ssize_t task, int thread) noexcept nogil:
        """Add one band of the leaf's rows, and what is left of the others, for one slice of one tile."""
        cdef Py_ssize_t n_parts = self.bins.n_tiles * self.n_slices, part = task % n_parts, own_band = task // n_parts
        cdef Py_ssize_t turn, band, strip, n_strips = self.n_bands * self.n_strips
        cdef Tile tile = self.bins.tile(part // self.n_slices, part % self.n_slices, self.n_slices)
        cdef double* sums = &self.reducer.parts[own_band - 1, 0] if own_band else self.histogram
        cdef Tally tally = Tally(tile, &self.cells[thread, 0], sums, 0, FLUSH_ROWS, 0)
        for turn in range(self.n_bands):
            band = (own_band + turn) % self.n_bands
            while True:
                strip = band * self.n_strips + atomic_increment(&self.strips_taken[band * n_parts + part, 0])
                if strip >= (band + 1) * self.n_strips:
                    break
                self.add_rows(self.leaf, self.n_rows * strip // n_strips, self.n_rows * (strip + 1) // n_strips, &tally)
        self.finish(&tally)

    cdef Tally tally_tile(self, node_t leaf, row_t n_rows, Tile tile, int thread, double* histogram) noexcept nogil:
        """Add up one tile's lanes on this thread, which must finish them all before it starts another tally."""
        cdef Tally tally = Tally(tile, &self.cells[thread, 0], histogram, 0, FLUSH_ROWS, 0)
        self.add_rows(leaf, 0, n_rows, &tally)
        return tally

    cdef void add_rows(self, node_t leaf, row_t first, row_t stop, Tally* tally) noexcept nogil:
        """Add the leaf's rows `first` to `stop`, counted through the pages."""
        cdef Span span
        cdef Rows rows
        cdef row_t page, page_start, place, place_stop, count, passed = 0
        for page in range(self.bins.n_pages):
            span, page_start = self.partition.spans[leaf, page], page * self.bins.page_rows
            place = page_start + span.start + max(first - passed, 0)
            place_stop = page_start + min(<row_t>span.stop, span.start + stop - passed)
            passed += span.stop - span.start
            while place < place_stop:
                if tally.room == 0:
                    self.make_room(tally)
                count = min(place_stop - place, tally.room)
                rows = self.rows_at(page, place, count, tally.tile)
                self.add_to_cells(rows, self.rows_after(leaf, page, place + count, tally.tile), tally)
                place += count

    cdef Rows rows_at(self, row_t page, row_t place, row_t count, Tile tile) noexcept nogil:
        return Rows(
            tile.bins + page * self.bins.page_rows * tile.stride, tile.stride, &self.partition.sample.rows[place],
            &self.partition.sample.words[0, place], &self.partition.sample.words[1, place], count,
        )

    cdef Rows rows_after(self, node_t leaf, row_t page, row_t place, Tile tile) noexcept nogil:
        """The leaf's rows from `place` to the end of their page, or else those of the next page."""
        cdef row_t stop = page * self.bins.page_rows + self.partition.spans[leaf, page].stop
        if place == stop and page + 1 < self.bins.n_pages:
            page += 1
            place = page * self.bins.page_rows + self.partition.spans[leaf, page].start
            stop = page * self.bins.page_rows + self.partition.spans[leaf, page].stop
        return self.rows_at(page, place if place < stop else 0, stop - place, tile)

    cdef void add_to_cells(self, Rows rows, Rows coming, Tally* tally) noexcept nogil:
        """Add rows of one page. Each pass over them serves as many lanes as have room in the nearest cache.

        The last pass finds its own rows in the cache, so it asks for the `coming` ones.
        """
        cdef Tile tile = tally.tile
        cdef Py_ssize_t cell_words = 1 if self.partition.sample.packed else 2, number, lane = 0, width
        cdef const Py_ssize_t* bin_starts = &self.bins.bin_starts[tile.first_lane]
        cdef Py_ssize_t n_passes = divide_up((bin_starts[tile.width] - bin_starts[0]) * cell_words, CACHED_WORDS)
        cdef row_t n_coming = coming.count
        for number in range(n_passes):
            width = tile.width * (number + 1) // n_passes - lane
            coming.count = n_coming if number == n_passes - 1 else 0
            if self.partition.sample.packed:
                accumulate(<packed_t>0, rows, coming, width, tally.cells + lane * LANE_CELLS)
            else:
                accumulate(<wide_t>0, rows, coming, width, tally.cells + 2 * lane * LANE_CELLS)
            rows.bins += width
            lane += width
        tally.n_rows += rows.count
        tally.room -= rows.count

    cdef void make_room(self, Tally* tally) noexcept nogil:
        cdef Py_ssize_t lane, n_bins
        for lane in range(tally.tile.width):
            n_bins = lane_sums(self.bins, tally.sums, tally.tile.first_lane + lane).length
            if self.partition.sample.packed:
                if is_crowded(<packed_t>0, tally.cells + lane * LANE_CELLS, n_bins):
                    self.flush(tally, lane)
            elif is_crowded(<wide_t>0, tally.cells + 2 * lane * LANE_CELLS, n_bins):
                self.flush(tally, lane)
        tally.room = FLUSH_ROWS - (CROWDED - 1)

    cdef void finish(self, Tally* tally) noexcept nogil:
        cdef Py_ssize_t lane
        for lane in range(tally.tile.width):
            self.finish_lane(tally, lane)

    cdef void finish_lane(self, Tally* tally, Py_ssize_t lane) noexcept nogil:
        """Empty a lane's cells, and leave its sums cumulative."""
        cdef ColumnSums sums = lane_sums(self.bins, tally.sums, tally.tile.first_lane + lane)
        if tally.n_rows > FLUSH_ROWS:
            self.flush(tally, lane)
            make_cumulative(sums)
        # One word can hold all the rows, and running sums are several times faster on words.
        elif self.partition.sample.packed:
            running_words(tally.cells + lane * LANE_CELLS, sums.length)
            self.flush(tally, lane)
        else:
            drain_pairs(
                tally.cells + 2 * lane * LANE_CELLS, sums.length, COUNT_BITS, sums.gradients, sums.hessians, sums.counts
            )

    cdef void flush(self, Tally* tally, Py_ssize_t lane) noexcept nogil:
        cdef ColumnSums sums = lane_sums(self.bins, tally.sums, tally.tile.first_lane + lane)
        cdef bint fresh = not (tally.flushed >> lane) & 1
        if self.partition.sample.packed:
            empty_cells(<packed_t>0, tally.cells + lane * LANE_CELLS, sums, fresh)
        else:
            empty_cells(<wide_t>0, tally.cells + 2 * lane * LANE_CELLS, sums, fresh)
        tally.flushed |= 1U << lane

    def build_leaf(self, node_t leaf, row_t n_rows):
        """Return a leaf's histogram, for tests and benchmarks: for each lane, three rows of cumulative sums."""
        cdef double[::1] histogram = np.empty(self.length)
        self.build(leaf, n_rows, &histogram[0])
        lanes = np.split(np.asarray(histogram), 3 * np.asarray(self.bins.bin_starts[1:self.bins.n_lanes]))
        return [sums.reshape(3, -1) for sums in lanes]


cdef void accumulate(layout_t layout, Rows rows, Rows coming, Py_ssize_t width, word_t* cells) noexcept nogil:
    """Add each row's words to the cell of its bin, in every lane. `layout` only names the type."""
    cdef const bin_t* bins
    cdef const bin_t* next_bins = rows.bins + rows.rows[0] * rows.stride
    cdef word_t first, second = 0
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
        first = rows.first_words[i]
        if layout_t is wide_t:
            second = rows.second_words[i]
        add_row(layout, bins, 0, width, first, second, cells)
        if width > UNROLLED:
            add_row(layout, bins, UNROLLED, width, first, second, cells)


cdef inline void fetch_row(const Rows* rows, row_t i, Py_ssize_t width) noexcept nogil:
    prefetch(rows.bins + rows.rows[i] * rows.stride)
    prefetch(rows.bins + rows.rows[i] * rows.stride + width - 1)


cdef inline void add_row(
    layout_t layout, const bin_t* bins, Py_ssize_t start, Py_ssize_t width, word_t first, word_t second, word_t* cells
) noexcept nogil:
    # A fixed count with an early exit is unrolled, and a third faster than a loop up to `width`.
    cdef Py_ssize_t lane
    for lane in range(start, start + UNROLLED):
        if lane == width:
            break
        if layout_t is packed_t:
            (cells + lane * LANE_CELLS)[bins[lane]] += first
        else:
            add_pair(cells + 2 * lane * LANE_CELLS + 2 * <Py_ssize_t>bins[lane], first, second)


cdef inline bint is_crowded(layout_t layout, const word_t* cells, Py_ssize_t n_bins) noexcept nogil:
    cdef word_t counts = 0
    cdef Py_ssize_t bin
    for bin in range(n_bins):
        counts |= cells[bin] if layout_t is packed_t else cells[2 * bin + 1]
    return counts & FLUSH_ROWS >= CROWDED


cdef inline void empty_cells(layout_t layout, word_t* cells, ColumnSums sums, bint fresh) noexcept nogil:
    """Move one lane's cells into its sums, which they replace if `fresh`."""
    cdef word_t low_word
    cdef int64_t gradient, hessian
    cdef Py_ssize_t bin
    for bin in range(sums.length):
        if layout_t is packed_t:
            low_word = cells[bin]
            gradient = <int64_t>low_word >> GRADIENT_SHIFT
            hessian = (low_word >> COUNT_BITS) & ((1 << FIELD_BITS) - 1)
            cells[bin] = 0
        else:
            gradient, low_word = cells[2 * bin], cells[2 * bin + 1]
            hessian = low_word >> COUNT_BITS
            cells[2 * bin] = cells[2 * bin + 1] = 0
        sums.gradients[bin] = exact_double(gradient) + (0.0 if fresh else sums.gradients[bin])
        sums.hessians[bin] = exact_double(hessian) + (0.0 if fresh else sums.hessians[bin])
        sums.counts[bin] = exact_double(low_word & FLUSH_ROWS) + (0.0 if fresh else sums.counts[bin])
